/** Apart from test/integration, whose files share a process: any open socket changes what the kit waits for. */
import { once } from "node:events";
import { readFile } from "node:fs/promises";
import { createServer } from "node:http";
import { setTimeout as delay } from "node:timers/promises";
import { defineApp, defineTrigger, github, hmacJson, stripe, workflow } from "belay-workflows";
import { testApp } from "belay-workflows/testing";
import { describe, expect, it, vi } from "vitest";
import { z } from "zod";

const gh = github("github");
const LABELED = [gh.on("pull_request", { action: "labeled" })];
const CLOSED = [gh.on("pull_request", { action: "closed" })];

/** Far longer than a test may take, so a test that passes cannot have waited it out. */
const PATIENT = { patience: "1h" } as const;

function appOf(define, options = {}) {
  const flow = workflow("flow", { on: LABELED, cancelOn: CLOSED, inputKey: "my-org/web#{pr}", ...options });
  define(flow);
  return defineApp({ webhooks: [gh], workflows: [flow], secrets: ["TOKEN"] });
}

const untilAborted = ({ signal }) => new Promise((resolve) => signal.addEventListener("abort", () => resolve(null)));

describe("deliveries", () => {
  const app = appOf((flow) => {
    const up = flow.task("up", {
      run: ({ key, event }) => ({ key, title: event?.payload.pull_request.title ?? null }),
    });
    flow.sleep("serve", { after: [up], for: "7d" });
    flow.task("down", { teardownOf: up, run: ({ maybeOutput }) => maybeOutput(up) });
  });

  it("start a run from the sample with its changes", async () => {
    const belay = testApp(app);
    const delivery = await belay.deliver(gh, "pull_request.labeled", { number: 57, "pull_request.title": "1.10" });
    const run = await belay.run();
    expect(delivery).toMatchObject({ outcome: "accepted", runs: [run.id] });
    expect(run.states).toEqual({ up: "success", serve: "waiting", down: "pending" });
    expect(run.task("up").output).toEqual({ key: "my-org/web#57", title: "1.10" });
  });

  it("cancel the runs about their key, manual ones too, and no other", async () => {
    const belay = testApp(app);
    await belay.deliver("github", "pull_request.labeled", { number: 57 });
    const manual = await belay.start("flow", { pr: 42 });
    const { cancelRequests } = await belay.deliver("github", "pull_request.closed");
    expect(cancelRequests[0].result.runs).toEqual([manual.id]);
    expect((await belay.runs()).map((run) => run.state)).toEqual(["running", "cancelled"]);
    expect((await belay.run({ key: "my-org/web#42" })).task("down").output).toMatchObject({ key: "my-org/web#42" });
  });

  it("keep their order within one second, and yield to the sender's time", async () => {
    const belay = testApp(app);
    await belay.deliver(gh, "pull_request.closed");
    await belay.deliver(gh, "pull_request.labeled", { "pull_request.updated_at": "2030-01-01T12:00:00Z" });
    await belay.deliver(gh, "pull_request.labeled");
    const [overtaken, later] = await belay.runs();
    expect(overtaken.states).toEqual({ up: "skipped", serve: "skipped", down: "skipped" });
    expect(later.state).toBe("running");
  });

  it("start one run when an id is given twice", async () => {
    const belay = testApp(app);
    for (const _ of [1, 2]) await belay.deliver(gh, "pull_request.labeled", {}, { id: "same" });
    expect(await belay.runs()).toHaveLength(1);
  });

  it("resume a wait, from any source and from the test's own payload", async () => {
    const [billing, shop] = [stripe("stripe"), hmacJson("shop", { keyField: "invoice" })];
    const flow = workflow("ship", { on: [billing.on("invoice.paid")] });
    flow.wait("packed", { for: [shop.on("packed")], timeout: "1d" });
    const belay = testApp(defineApp({ webhooks: [billing, shop], workflows: [flow] }));
    await belay.deliver(billing, "invoice.paid", { "data.object.id": "in_1" });
    const { outcome } = await belay.deliver(shop, "packed", {}, { payload: { invoice: "in_1", box: 3 } });
    expect(outcome).toBe("resumed_wait");
    expect((await belay.run()).task("packed").output).toMatchObject({ payload: { type: "packed", box: 3 } });
  });

  it("leave a sleep asleep until the very end of its seven days", async () => {
    const belay = testApp(app);
    const { id } = await belay.start("flow", { pr: 1 });
    await belay.advance(`${7 * 86_400_000 - 1}ms`);
    expect((await belay.run(id)).state).toBe("running");
    await belay.advance("1ms");
    expect((await belay.run(id)).state).toBe("success");
    await belay.advance("1y");
    expect((await belay.run(id)).task("down").output).toEqual({ key: "my-org/web#1", title: null });
  });
});

describe("code that takes real time", () => {
  it("is waited for while the clock stands still", async () => {
    const run = async ({ signal }) => {
      await delay(30, undefined, { signal });
      return (await readFile(import.meta.filename)).length > 0;
    };
    const belay = testApp(
      appOf((flow) => flow.task("work", { run, timeout: "1s" })),
      PATIENT,
    );
    expect((await belay.start("flow", { pr: 42 })).task("work").output).toBe(true);
  });

  it("is waited for when it uses a connection again", async ({ onTestFinished }) => {
    const server = createServer((_, response) => response.end("ok")).listen(0, "127.0.0.1");
    await once(server, "listening");
    onTestFinished(async () => {
      server.close().closeAllConnections();
      await vi.waitUntil(() => !process.getActiveResourcesInfo().includes("TCPSocketWrap"), 10_000);
    });
    const run = async ({ signal }) => (await fetch(`http://127.0.0.1:${server.address().port}`, { signal })).text();
    const belay = testApp(
      appOf((flow) => flow.task("get", { run })),
      PATIENT,
    );
    for (const _ of [1, 2, 3, 4]) {
      expect((await belay.start("flow", { pr: 42 })).task("get").output).toBe("ok");
      await delay(5);
    }
  });

  it.each([
    ["its signal", untilAborted],
    ["a long timer", ({ signal }) => delay(2 ** 30, undefined, { signal })],
  ])("is left running while it waits on %s, and cleans up before its teardown", async (_, waits) => {
    const order: string[] = [];
    const app = appOf((flow) => {
      const up = flow.task("up", {
        async run(context) {
          await waits(context).catch(() => {});
          await delay(10);
          order.push("cleaned up");
        },
      });
      flow.task("down", { teardownOf: up, run: () => void order.push("torn down") });
    });
    const belay = testApp(app, PATIENT);
    const run = await belay.start("flow", { pr: 42 });
    expect(run.states.up).toBe("running");
    expect((await belay.cancel(run)).states).toEqual({ up: "cancelled", down: "success" });
    expect(order).toEqual(["cleaned up", "torn down"]);
  });

  it("is abandoned after its stopGrace if it ignores its signal", async () => {
    const belay = testApp(
      appOf((flow) => flow.task("stuck", { run: () => new Promise(() => {}) })),
      { patience: "20ms" },
    );
    expect((await belay.cancel(await belay.start("flow", { pr: 42 }))).state).toBe("cancelling");
    await belay.advance("5s");
    expect((await belay.run()).state).toBe("cancelled");
  });

  it("times out and is retried as the clock moves, under fake timers too", async ({ onTestFinished }) => {
    vi.useFakeTimers();
    onTestFinished(() => void vi.useRealTimers());
    const run = (context) => (context.attempt === 1 ? untilAborted(context) : "done");
    const belay = testApp(
      appOf((flow) => flow.task("slow", { run, timeout: "1m", retries: 1 })),
      PATIENT,
    );
    await belay.start("flow", { pr: 42 });
    await belay.advance("2m");
    expect((await belay.run()).task("slow").attempts).toMatchObject([{ reason: "timed_out" }, { state: "success" }]);
  });
});

describe("replacements", () => {
  const real = vi.fn(() => Promise.reject(new Error("real code ran")));
  const trigger = defineTrigger("job", { start: real, poll: real, onKill: real, find: real, cleanup: real });
  const app = appOf((flow) => {
    const build = flow.task("build", { run: real });
    const env = ({ output }) => ({ URL: output(build).url });
    const output = z.object({ passed: z.number() });
    flow.container("e2e", { after: [build], image: "e2e", env, secrets: ["TOKEN"], output });
    flow.defer("batch", { trigger, args: ({ key }) => ({ key }) });
  });
  const replaced = () =>
    testApp(app, { ...PATIENT, secrets: { TOKEN: "sesame" } })
      .replaceTask("build", () => ({ url: "http://preview" }))
      .replaceTrigger("flow/batch");

  it("stand in for a task, a container and a trigger", async () => {
    const start = vi.fn(() => "job-1");
    const belay = replaced()
      .replaceContainer("e2e", ({ env, log }) => {
        log(env.URL, env.TOKEN.length, env.BELAY_TASK_ID);
        return { passed: 3 };
      })
      .replaceTrigger("batch", { start, poll: ({ handle }) => ({ status: "success", output: handle }) });
    const run = await belay.start("flow", { pr: 1 });
    expect(run.states).toEqual({ build: "success", e2e: "success", batch: "deferred" });
    await belay.advance("30s");
    expect((await belay.run()).tasks.map((task) => task.output).slice(1)).toEqual([{ passed: 3 }, "job-1"]);
    expect(await belay.logs(run, "e2e")).toEqual(["http://preview 6 e2e"]);
    expect(start).toHaveBeenCalledExactlyOnceWith(expect.objectContaining({ args: { key: "my-org/web#1" } }));
    expect(real).not.toHaveBeenCalled();
  });

  it("are stopped by a cancel", async () => {
    const onKill = vi.fn();
    const belay = replaced().replaceContainer("e2e", untilAborted).replaceTrigger("batch", { onKill });
    await belay.deliver(gh, "pull_request.labeled");
    await belay.deliver(gh, "pull_request.closed");
    expect((await belay.run()).states).toEqual({ build: "success", e2e: "cancelled", batch: "cancelled" });
    expect(onKill).toHaveBeenCalledExactlyOnceWith(expect.objectContaining({ cause: "cancel" }));
    expect(await belay.leaks()).toEqual([]);
  });

  it("let a test mark one task and clear another", async () => {
    const belay = replaced().replaceContainer("e2e", () => Promise.reject(new Error("two tests failed")));
    const run = await belay.mark(await belay.start("flow", { pr: 1 }), "batch", "success");
    expect(run).toMatchObject({ state: "failed", states: { batch: "success" } });
    expect(run.task("e2e").error).toMatch(/code 1.*two tests failed/);
    belay.replaceContainer("e2e", () => ({ passed: 2 }));
    expect((await belay.clear(run, "e2e")).state).toBe("success");
  });

  it("are needed for a container, which otherwise fails and says so", async () => {
    expect((await replaced().start("flow", { pr: 1 })).task("e2e").error).toContain('replaceContainer("e2e", …)');
  });

  it("name the fix for a wrong task, kind, duration or run", async () => {
    const belay = testApp(app);
    expect(() => belay.replaceTask("biuld", () => 1)).toThrow("no task biuld. Name one of: flow/build, flow/e2e");
    expect(() => belay.replaceTask("e2e", () => 1)).toThrow("Use replaceContainer.");
    await expect(belay.advance("7" as never)).rejects.toThrow('"7" is not a duration');
    await expect(belay.run()).rejects.toThrow("No run has started.");
    await expect(belay.deliver("gihtub", "push")).rejects.toThrow("no webhook gihtub");
  });
});

it("gives code its secrets, masks them in logs, and says how to set a missing one", async () => {
  const app = appOf((flow) => flow.task("call", { run: ({ secret, log }) => log("token", secret("TOKEN")) }));
  const belay = testApp(app, { secrets: { TOKEN: "sesame" } });
  expect(await belay.logs(await belay.start("flow", { pr: 42 }), "call")).toEqual(["token ***"]);
  expect((await testApp(app).start("flow", { pr: 42 })).task("call").error).toContain(
    "testApp(app, { secrets: { TOKEN:",
  );
});

it("starts one run at each tick of a schedule, and shows a fan-out's items", async () => {
  const nightly = workflow("nightly", { cron: { schedule: "0 2 * * *", timezone: "Europe/Paris" } });
  nightly.task("double", { each: () => [1, 2, 3], run: ({ item }) => item * 2 });
  const belay = testApp(defineApp({ workflows: [nightly] }), { now: "2030-06-01T12:00:00Z" });
  await belay.advance("2d");
  const runs = await belay.runs();
  expect(runs.map((run) => run.scheduledAt)).toEqual(["2030-06-02T00:00:00.000Z", "2030-06-03T00:00:00.000Z"]);
  expect((await belay.items(runs[1], "double")).map((item) => item.output)).toEqual([2, 4, 6]);
});

it("fails a task that reads an output which is not upstream, even one that is ready", async () => {
  const app = appOf((flow) => {
    const build = flow.task("build", { run: () => 1 });
    const pause = flow.sleep("pause", { for: "1m" });
    const between = flow.task("between", { after: [build], run: () => 2 });
    flow.task("far", { after: [between], run: ({ output }) => output(build) });
    flow.task("beside", { after: [pause], run: ({ output }) => output(build) });
    flow.task("maybe", { after: [pause], run: ({ maybeOutput }) => maybeOutput(build) });
  });
  const belay = testApp(app);
  await belay.start("flow", { pr: 42 });
  await belay.advance("2m");
  const run = await belay.run();
  expect(run.task("far").output).toBe(1);
  for (const id of ["beside", "maybe"]) {
    expect(run.task(id).error).toBe(
      `Task ${id} reads the output of build, which is not upstream of it. Add build to its after.`,
    );
  }
});

it("shows a teardown that keeps failing as a leak", async () => {
  const app = appOf((flow) => {
    const up = flow.task("up", { run: () => null });
    flow.task("down", { teardownOf: up, run: () => Promise.reject(new Error("still there")) });
  });
  const belay = testApp(app);
  await belay.start("flow", { pr: 42 });
  await belay.advance("90m");
  expect(await belay.leaks()).toMatchObject([
    { kind: "teardown", task: "down", error: expect.stringContaining("still there") },
  ]);
});
