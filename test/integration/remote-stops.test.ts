/** Deferred tasks, and the stops that they share with containers, as the job itself sees them. */
import { setTimeout as delay } from "node:timers/promises";
import { afterAll, describe, it } from "vitest";
import { readAttempt } from "../../shared/engine/store/attempts.ts";
import { TIMING } from "../../shared/model/timing.ts";
import { startRemoteSystem } from "../support/remote/index.ts";
import { until } from "../support/system.ts";

const { system, begin } = await startRemoteSystem({ timing: { containerPoll: 1_000 } });
afterAll(() => system.stop());

async function running(workflow, script) {
  const run = await begin(workflow, script);
  await run.noted(workflow.startsWith("defer") && workflow !== "defer_parked" ? "poll" : "job");
  return run;
}

describe.concurrent("onKill", () => {
  it("is called again only after onKillTimeout plus 5 s when it hangs", async ({ expect }) => {
    const run = await running("defer_hasty", { kill: "hangs once" });
    const askedAt = Date.now();
    await run.cancel();
    await run.noted("kill");
    await run.cancel();
    expect(await run.ended()).toMatchObject({ state: "cancelled" });
    expect(run.all("kill")).toHaveLength(2);
    expect(run.all("kill")[1].at - askedAt).toBeGreaterThanOrEqual(1_000 + TIMING.killMargin);
  });

  it("runs once, for its full 3 s, while the cancel repeats every 250 ms", async ({ expect }) => {
    const run = await running("defer", { kill: "slow" });
    for (let sent = 0; sent < 100 && run.all("kill returned").length === 0; sent++) {
      await system.request("POST", `/runs/${run.id}/cancel`, {});
      await delay(250);
    }
    expect(await run.ended()).toMatchObject({ state: "cancelled", work: { state: "cancelled" } });
    expect(run.story("kill", "kill returned", "teardown")).toEqual(["kill", "kill returned", "teardown"]);
  });

  it("is retried when it throws", async ({ expect }) => {
    const run = await running("defer", { kill: "throws once" });
    await run.cancel();
    expect(await run.ended()).toMatchObject({ state: "cancelled" });
    expect(run.story("kill", "kill returned")).toEqual(["kill", "kill", "kill returned"]);
    expect(await run.leaks()).toEqual([]);
  });

  it("runs at once for a job that no process is watching", async ({ expect }) => {
    const run = await running("defer_parked");
    const { id } = await run.noted("cleanup");
    expect((await readAttempt(system.ports, id)).value.lease.until).toBe(0);
    expect((await run.work()).state).toBe("deferred");
    await run.cancel();
    expect(await run.noted("kill")).toMatchObject({ cause: "cancel" });
    expect(await run.ended()).toMatchObject({ state: "cancelled" });
  });

  it("follows a start that the cancel overtook", async ({ expect }) => {
    const run = await begin("defer", { start: "held" });
    await run.noted("start");
    await run.cancel();
    system.release(`start-${run.id}`);
    expect(await run.ended()).toMatchObject({ state: "cancelled" });
    expect(run.story("job", "kill", "teardown")).toEqual(["job", "kill", "teardown"]);
  });
});

describe.for(["defer", "container"])("a %s task", (kind) => {
  const END = kind === "defer" ? "seen ended" : "ended";

  /** The job ignores the stop, and nothing moves on until the test ends it. */
  async function expectWaiting(run, expect, cause) {
    const kill = await run.noted("kill");
    if (kind === "defer") expect(kill.cause).toBe(cause);
    const { taskArn } = (await run.work()).attempts[0];
    const isRead = ({ command, input }) => command === "DescribeTasksCommand" && input.tasks.includes(taskArn);
    const polls = () => (kind === "defer" ? run.all("poll") : system.calls.filter(isRead));
    const before = polls().length;
    await until("another poll", () => polls().length > before);
    expect((await run.work()).state).toBe("stopping");
    await run.end();
  }

  it.concurrent("is stopped by a cancel, and its teardown waits", async ({ expect }) => {
    const run = await running(kind, { kill: "ignored" });
    await run.cancel();
    await expectWaiting(run, expect, "cancel");
    expect(await run.ended()).toMatchObject({ state: "cancelled", work: { state: "cancelled", output: null } });
    expect(run.story("job", "kill", END, "teardown")).toEqual(["job", "kill", END, "teardown"]);
  });

  it.concurrent("is stopped by a mark, and its teardown waits", async ({ expect }) => {
    const run = await running(kind, { kill: "ignored" });
    await run.mark("failed");
    await expectWaiting(run, expect, "mark");
    expect(await run.ended()).toMatchObject({ state: "failed", work: { state: "failed", reason: "marked" } });
    expect(run.story("job", "kill", END, "teardown")).toEqual(["job", "kill", END, "teardown"]);
  });

  it.concurrent("is stopped by a clear, and the next attempt waits and can be cancelled in its turn", async ({
    expect,
  }) => {
    const run = await running(kind, { kill: "ignored" });
    await run.clear();
    await expectWaiting(run, expect, "clear");
    const second = await run.noted("job", 2);
    await run.cancel();
    expect(await run.noted("kill", 2)).toMatchObject({ id: second.id });
    await run.end(2);
    const { work } = await run.ended();
    expect(work.attempts.map(({ reason }) => reason)).toEqual(["cleared", "cancelled"]);
    expect(run.story("job", "kill", END, "teardown")).toEqual(["job", "kill", END, "job", "kill", END, "teardown"]);
  });

  it.concurrent("lets a forced cancel go on to the teardown, with a leak", async ({ expect }) => {
    const run = await running(kind, { kill: "ignored" });
    await run.cancel({ force: true });
    expect(await run.ended()).toMatchObject({ state: "cancelled" });
    await run.noted("kill");
    expect(run.story(END, "teardown")).toEqual(["teardown"]);
    await until("the leak", async () => (await run.leaks()).length === 1);
    await run.end();
    await until("the leak to be resolved", async () => (await run.leaks("resolved")).length === 1);
  });

  // The rest take turns, because the job must get a word in before a deadline of a few seconds.
  it("is stopped by its timeout, and the retry waits", async ({ expect }) => {
    const run = await begin(`${kind}_timeout`, { kill: "ignored" });
    await expectWaiting(run, expect, "timeout");
    await run.end(2);
    expect((await run.ended()).work.attempts[0]).toMatchObject({ state: "failed", reason: "timed_out" });
    expect(run.story("job", END)).toEqual(["job", END, "job", END]);
  });

  it("that will not stop is a leak, which a retry closes once the job has ended", async ({ expect }) => {
    const run = await running(`${kind}_leaky`, { kill: "ignored" });
    await run.cancel();
    const { state, work } = await run.ended();
    expect([state, work.attempts.map(({ leaked }) => leaked)]).toEqual(["cancelled", [true]]);
    expect(run.story("kill", END, "teardown")).toEqual(["kill", "teardown"]);

    const leak = await until("the leak", async () => (await run.leaks())[0]);
    const { executorId, handle, taskArn } = work.attempts[0];
    expect(leak).toMatchObject({ kind: "job", task: "work", executorId, handle, taskArn });
    expect(handle ?? taskArn).not.toBeNull();

    await system.post(`/leaks/${leak.id}/retry`);
    if (kind === "defer") await run.noted("kill", 2);
    await run.end();
    await until("the leak to be resolved", async () => (await run.leaks("resolved")).length === 1);
  });
});

describe.concurrent("a deferred task", () => {
  it("gives its job's output, and never calls onKill", async ({ expect }) => {
    const run = await begin("defer", { poll: "done" });
    expect(await run.ended()).toMatchObject({ state: "success", work: { output: { rows: 3 } } });
    expect(run.story("start", "kill")).toEqual(["start"]);
    await run.noted("cleanup");
  });

  it("fails with its job's error", async ({ expect }) => {
    const run = await begin("defer", { poll: "fails" });
    await run.end();
    expect(await run.ended()).toMatchObject({
      state: "failed",
      work: { error: expect.stringContaining("out of disk") },
    });
  });

  it("outlasts polls that throw", async ({ expect }) => {
    const run = await begin("defer", { poll: "throws" });
    await run.noted("poll", 2);
    await run.end();
    expect(await run.ended()).toMatchObject({ state: "success" });
  });

  it("fails without a leak when its start is refused", async ({ expect }) => {
    const run = await begin("defer", { start: "refused" });
    const { work } = await run.ended();
    expect(work).toMatchObject({ reason: "error", error: expect.stringContaining("no such queue") });
    expect(work.attempts).toMatchObject([{ leaked: false }]);
  });

  it.for(["defer_token", "defer_find"])("recovers a start whose reply was lost: %s", async (workflow, { expect }) => {
    const run = await begin(workflow, { start: "lost", poll: "done" });
    expect(await run.ended()).toMatchObject({ state: "success" });
    expect(run.all("job")).toHaveLength(1);
  });

  it.for(["defer_token", "defer_find"])(
    "finds and stops a job whose id was never stored: %s",
    async (workflow, { expect }) => {
      const run = await begin(workflow, { start: "lost" });
      await run.noted("job");
      await run.cancel();
      expect(await run.ended()).toMatchObject({ state: "cancelled" });
      expect(run.story("job", "kill", "seen ended", "teardown")).toEqual(["job", "kill", "seen ended", "teardown"]);
    },
  );

  it("whose start cannot be recovered is not retried, and is a leak that raises the alarm until resolved", async ({
    expect,
  }) => {
    const run = await begin("defer_leaky", { start: "lost" });
    expect(await run.ended()).toMatchObject({ state: "failed", work: { reason: "start_unknown" } });
    expect(run.story("start", "teardown")).toEqual(["start", "teardown"]);
    const leak = await until("the leak", async () => (await run.leaks())[0]);
    expect(leak.kind).toBe("start_unknown");

    await system.sweep();
    expect(system.metrics.findLast(({ name }) => name === "leaks.open").value).toBeGreaterThan(0);
    expect(await system.post(`/leaks/${leak.id}/resolve`)).toMatchObject({ status: "resolved" });
    expect(await run.leaks()).toEqual([]);
  });
});
