/** Each answer of `why`, beside what really happened to the run. */
import { afterAll, describe, expect, it } from "vitest";
import { keyPartition } from "../../../shared/engine/store/keys.ts";
import { intercept, pausePoint, pullRequest, startSystem, statesOf, until } from "../../support/system.ts";

const source = (more = "") => `
import { defineApp, github, workflow } from "belay-workflows";
import { z } from "zod/mini";
const gh = github("github");
const mirror = github("mirror");
const guest = github("guest", { team: "guests" });
const unused = github("unused");
const closed = { action: "closed", "repository.full_name": "my-org/web" } as const;
const wf = workflow("wf", {
  on: [gh.on("pull_request", { action: "labeled" })],
  cancelOn: [gh.on("pull_request", closed), mirror.on("pull_request", closed), guest.on("pull_request", closed), gh.on("star"), ${more}],
  input: z.object({ pr: z.optional(z.int()) }),
  inputKey: "my-org/web#{pr}",
});
wf.sleep("serve", { for: "7d" });
wf.sleep("test", { for: "7d", cancelOn: [gh.on("pull_request", { action: "synchronize" })], cancelState: "skipped" });
export default defineApp({ webhooks: [gh, mirror, guest, unused], workflows: [wf] });`;

const beforeApply = pausePoint();
const heldKeys = new Set<string>();
const brokenKeys = new Set<string>();

const system = await startSystem({
  source: source(),
  timing: { retry: 0 },
  wrap: (name, ports) =>
    name !== "apply"
      ? ports
      : {
          ...ports,
          runs: intercept(ports.runs, {
            async query(real, query) {
              const isForLinks = query.from?.startsWith("link#");
              if (isForLinks && heldKeys.has(query.partition)) await beforeApply.here();
              if (isForLinks && brokenKeys.has(query.partition)) throw new Error("Throttled");
              return real(query);
            },
          }),
        },
});
afterAll(() => system.stop());

async function started(pr, options = {}) {
  const { runs } = await system.sendAndApply("github", "pull_request", pullRequest("labeled", pr, options));
  await system.waitForRun(runs[0], (run) => run.tasks.every(({ state }) => state === "waiting"));
  return runs[0];
}

const send = async (action, pr, { webhook = "github", ...options } = {}) =>
  (await system.sendAndApply(webhook, "pull_request", pullRequest(action, pr, options))).deliveryId;

const why = (run, delivery = "") => system.get(`/runs/${run}/why?delivery=${delivery}`);

async function expectUntouched(run, delivery, code, explanation) {
  expect(await why(run, delivery)).toMatchObject({
    cancelled: false,
    code,
    explanation: expect.stringMatching(explanation),
  });
  expect((await system.run(run)).state).toBe("running");
}

describe.concurrent("why", () => {
  it("cancelled: the delivery stopped the run, even once a clear has reopened it", async () => {
    const run = await started(1);
    const close = await send("closed", 1);
    await system.waitForRun(run, "cancelled");
    expect(await why(run, close)).toMatchObject({ cancelled: true, code: "cancelled" });
    expect(await why(run)).toMatchObject({
      cancelled: true,
      explanation: `Cancelled by webhook github delivery ${close}.`,
      deliveries: [{ deliveryId: close, code: "cancelled" }, { code: "no_match" }],
    });
    await system.post(`/runs/${run}/tasks/serve/clear`, { force: true });
    await system.waitForTask(run, "serve", "waiting");
    expect((await why(run, close)).explanation).toContain("later cleared");
  });

  it("cancelled: the delivery stopped one task, and run_ended for the next that finds it ended", async () => {
    const run = await started(2);
    const commit = await send("synchronize", 2);
    await system.waitForTask(run, "test", "skipped");
    expect(await why(run, commit)).toMatchObject({
      cancelled: true,
      explanation: expect.stringContaining("the task test"),
    });
    await expectUntouched(run, await send("synchronize", 2), "run_ended", /only the task test/);
    expect(statesOf(await system.run(run))).toEqual({ serve: "waiting", test: "skipped" });
  });

  it("cancelled: the delivery overtook the one that started the run", async () => {
    const close = await send("closed", 3);
    const label = pullRequest("labeled", 3, { at: Date.now() - 60_000 });
    const [run] = (await system.sendAndApply("github", "pull_request", label)).runs;
    await system.waitForRun(run, "cancelled");
    expect((await why(run, close)).code).toBe("cancelled");
  });

  it("no_key: the delivery has none, or the run has none", async () => {
    const star = await system.sendAndApply("github", "star", { action: "created" });
    await expectUntouched(await started(4), star.deliveryId, "no_key", /delivery has no key/);
    const { id } = await system.start("wf");
    await system.waitForRun(id, "running");
    await expectUntouched(id, await send("closed", 40), "no_key", /run has no key/);
    await expectUntouched(id, "", "no_key", /run has no key/);
  });

  it("no_match: it names the field that differs", async () => {
    const run = await started(5);
    await expectUntouched(run, await send("edited", 5), "no_match", /action closed.* but its action is "edited"/);
    await expectUntouched(run, "", "no_match", /No delivery about my-org\/web#5 matches/);
  });

  it("other_key: it names both", async () => {
    await expectUntouched(
      await started(6),
      await send("closed", 60),
      "other_key",
      /web#60, and the run is about my-org\/web#6\./,
    );
  });

  it("other_webhook: the run is about its key on the webhook that started it", async () => {
    const run = await started(7);
    await expectUntouched(run, await send("closed", 7, { webhook: "mirror" }), "other_webhook", /came to mirror/);
    await expectUntouched(
      run,
      await send("closed", 7, { webhook: "unused" }),
      "other_webhook",
      /only by github, mirror/,
    );
  });

  it("other_team: the webhook may not cancel this workflow", async () => {
    const { id } = await system.start("wf", { pr: 8 });
    await system.waitForRun(id, "running");
    await expectUntouched(
      id,
      await send("closed", 8, { webhook: "guest" }),
      "other_team",
      /team guests, and wf has no team/,
    );
  });

  it("run_newer: by the sender's time, or by receipt", async () => {
    const run = await started(9);
    const stale = await send("closed", 9, { at: Date.now() - 60_000 });
    await expectUntouched(run, stale, "run_newer", /The sender dated/);
    const { id } = await system.start("wf", { pr: 9 });
    await system.waitForRun(id, "running");
    await expectUntouched(id, stale, "run_newer", /was received at/);
  });

  it("run_ended: the run was over first", async () => {
    const run = await started(10);
    for (const task of ["serve", "test"]) await system.post(`/runs/${run}/tasks/${task}/mark`, { state: "success" });
    await system.waitForRun(run, "success");
    expect(await why(run, await send("closed", 10))).toMatchObject({ cancelled: false, code: "run_ended" });
    expect((await system.run(run)).state).toBe("success");
  });

  it("failed: the request gave up, and a replay makes it good", async () => {
    const run = await started(12);
    brokenKeys.add(keyPartition("my-org/web#12"));
    const { deliveryId } = await system.send("github", "pull_request", pullRequest("closed", 12));
    await until("the request to fail", async () => (await why(run, deliveryId)).code !== "pending");
    await expectUntouched(run, deliveryId, "failed", /Throttled.*Replay/);
    brokenKeys.clear();
    await system.post(`/webhooks/github/deliveries/${deliveryId}/replay`);
    await system.waitForRun(run, "cancelled");
    expect((await why(run, deliveryId)).code).toBe("cancelled");
  });

  it("asks which webhook is meant when two have the delivery's id", async () => {
    const run = await started(13);
    for (const webhook of ["github", "mirror"]) {
      await system.send(webhook, "pull_request", pullRequest("edited", 13), { deliveryId: "twice" });
    }
    await expect(why(run, "twice")).rejects.toThrow(/400.*github and mirror/);
    expect((await why(run, "twice&webhook=mirror")).deliveries).toMatchObject([{ webhook: "mirror" }]);
  });
});

describe("why, with the system held or redeployed", () => {
  it("pending: the request is stored and not yet applied", async () => {
    const run = await started(11);
    heldKeys.add(keyPartition("my-org/web#11"));
    await system.send("github", "pull_request", pullRequest("closed", 11), { deliveryId: "held" });
    await beforeApply.reached;
    await expectUntouched(run, "held", "pending", /is being applied/);
    beforeApply.resume();
    await system.waitForRun(run, "cancelled");
  });

  it("condition_newer: the condition came after the delivery, and a replay applies it", async () => {
    const run = await started(14);
    const locked = await send("locked", 14);
    await system.reload(source('gh.on("pull_request", { action: "locked" })'));
    await expectUntouched(run, locked, "condition_newer", /replay/);
    await system.post(`/webhooks/github/deliveries/${locked}/replay`);
    await system.waitForRun(run, "cancelled");
  });
});
