/** What becomes of a delivery: its outcome, its redeliveries and its cancel requests. */
import { afterAll, describe, expect, it } from "vitest";
import { PREFIX } from "../../../shared/model/topology.ts";
import { shiftedClock } from "../../support/shifted-clock.ts";
import { intercept, pullRequest, startSystem, statesOf, until } from "../../support/system.ts";

const DAY = 86_400_000;
const clock = shiftedClock();
/** The partitions of the run headers that cannot be written. */
const unwritable = new Set();
const unlessBroken = (real, key, ...rest) =>
  unwritable.has(key.pk) ? Promise.reject(new Error("The item is out of order")) : real(key, ...rest);

const configWith = (lateCancelOn) => `
  import { defineApp, github, workflow } from "belay-workflows";
  import { note } from "./journal.ts";
  const gh = github("github");
  const ops = github("ops", { team: "ops" });
  const closed = (source) => source.on("pull_request", { action: "closed" });
  const labeled = (source, name) => source.on("pull_request", { action: "labeled", "label.name": name });

  function preview(id, options) {
    const wf = workflow(id, { on: [labeled(gh, id)], cancelOn: [closed(gh)], ...options });
    const began = wf.task("deploy", { run: ({ key, workflow }) => note("deploy", { key, workflow }) });
    wf.sleep("e2e", { after: [began], for: "7d", cancelOn: [gh.on("pull_request", { action: "synchronize", "label.name": id })], cancelState: "skipped" });
    wf.sleep("serve", { after: [began], for: "7d" });
    return wf;
  }
  const teamOptions = { on: [labeled(gh, "team"), labeled(ops, "team")], cancelOn: [closed(gh), closed(ops)], team: "ops" };
  const fragile = workflow("fragile", { on: [gh.on("release")], maxConsecutiveFailures: 2 });
  fragile.task("work", { run: ({ event }) => { if (event.payload.fail) throw new Error("No"); } });
  const keyless = workflow("keyless", { on: [gh.on("star")], cancelOn: [gh.on("fork")] });
  keyless.sleep("nap", { for: "1d" });

  export default defineApp({
    webhooks: [gh, ops],
    workflows: [
      preview("web"), preview("docs"), preview("paused"), preview("team", teamOptions), fragile, keyless,
      preview("restart", { on: [gh.on("pull_request", { action: "edited" })], cancelOn: [gh.on("pull_request", { action: "edited" })] }),
      preview("late", { cancelOn: ${lateCancelOn} }),
    ],
  });`;

const system = await startSystem({
  source: configWith("[]"),
  timing: { retry: 1 },
  clock,
  wrap: (name, ports) => ({
    ...ports,
    runs: name === "apply" ? intercept(ports.runs, { put: unlessBroken, update: unlessBroken }) : ports.runs,
  }),
});
afterAll(() => system.stop());

const send = (action, number, options = {}, webhook = "github") =>
  system.sendAndApply(webhook, "pull_request", pullRequest(action, number, options), options);
const serving = async (label, number, webhook) => {
  const [run] = (await send("labeled", number, { label }, webhook)).runs;
  await system.waitForTask(run, "serve", "waiting");
  return run;
};
const requestFor = (delivery, workflow) => delivery.cancelRequests.find((request) => request.workflow === workflow);
const reread = ({ webhook, deliveryId }) => system.delivery(webhook, deliveryId);

describe.concurrent("a delivery", () => {
  it("has the first outcome that applies", async ({ expect }) => {
    const outcomes = await Promise.all([
      send("edited", 1),
      send("closed", 2),
      send("assigned", 3),
      system.sendAndApply("github", "watch", {}),
    ]);
    expect(outcomes.map(({ outcome, cancelRequests }) => [outcome, cancelRequests.length > 0])).toEqual([
      ["accepted", true],
      ["cancel_requested", true],
      ["early", false],
      ["no_subscribers", false],
    ]);
  });

  it("that both starts and cancels a workflow spares its own run", async ({ expect }) => {
    const [first] = (await send("edited", 4)).runs;
    const [second] = (await send("edited", 4)).runs;
    expect((await system.waitForRun(first)).state).toBe("cancelled");
    await system.waitForTask(second, "serve", "waiting");
  });

  it("with no key cancels nothing", async ({ expect }) => {
    const [run] = (await system.sendAndApply("github", "star", {})).runs;
    const fork = await system.sendAndApply("github", "fork", {});
    expect(fork).toMatchObject({ cancelRequests: [], decisions: [{ workflow: "keyless", decision: "no_key" }] });
    await system.waitForTask(run, "nap", "waiting");
    expect((await system.run(run)).state).toBe("running");
  });

  it("lists the tasks and the runs that it reached, and so does the audit log", async ({ expect }) => {
    const run = await serving("web", 5);
    const commit = await send("synchronize", 5, { label: "web" });
    await system.waitForTask(run, "e2e", "skipped");
    const close = await send("closed", 5);
    await system.waitForRun(run, "cancelled");

    const resultOf = async (delivery) => requestFor(await reread(delivery), "web");
    await expect
      .poll(() => resultOf(commit), { timeout: 30_000 })
      .toMatchObject({ result: { runs: [], tasks: [{ run, task: "e2e" }] } });
    await expect
      .poll(() => resultOf(close), { timeout: 30_000 })
      .toMatchObject({
        status: "applied",
        appliedAt: expect.any(String),
        result: { runs: [run], tasks: [], error: null },
      });
    const entry = { event: "webhook_cancel", run, actor: expect.stringContaining(close.deliveryId) };
    await expect.poll(() => system.list("/audit"), { timeout: 30_000 }).toContainEqual(expect.objectContaining(entry));
  });

  it("starts and cancels only the workflows of its webhook's team", async ({ expect }) => {
    const stranger = await send("labeled", 6, { label: "team" });
    expect(stranger).toMatchObject({ runs: [], decisions: [{ workflow: "team", decision: "other_team" }] });
    const run = await serving("team", 6, "ops");
    expect(requestFor(await send("closed", 6), "team")).toBeUndefined();
    expect((await system.run(run)).state).toBe("running");
    await send("closed", 6, {}, "ops");
    expect((await system.waitForRun(run)).state).toBe("cancelled");
  });

  it("that is sent eight times at once acts once", async ({ expect }) => {
    const burst = async (action) => {
      const payload = pullRequest(action, 7, { label: "web" });
      const sends = Array.from({ length: 8 }, () =>
        system.send("github", "pull_request", payload, { deliveryId: action }),
      );
      return (await Promise.all(sends)).map(({ outcome }) => outcome).sort();
    };
    expect(await burst("labeled")).toEqual(["accepted", ...Array(7).fill("duplicate")]);
    const [run] = (await system.applied("github", "labeled")).runs;
    await system.waitForTask(run, "serve", "waiting");
    await burst("closed");
    await system.waitForRun(run, "cancelled");

    const { cancelRequests } = await system.applied("github", "closed");
    expect(cancelRequests.map(({ workflow }) => workflow).sort()).toEqual(["docs", "paused", "web"]);
    expect(system.journal({ key: "my-org/web#7" })).toHaveLength(1);
    expect(await system.runs({ key: "my-org/web#7" })).toHaveLength(1);
  });

  it("that cancels does not reach a later run when it is sent again", async ({ expect }) => {
    const close = { deliveryId: "again", at: Date.now() - 1_000 };
    await send("closed", 8, close);
    const run = await serving("web", 8);
    // Nor can a captured id be given a later time.
    const again = await send("closed", 8, { ...close, at: Date.now() + 1_000 });
    expect(again).toMatchObject({ redeliveries: 1, sentAt: new Date(close.at).toISOString() });
    expect((await system.run(run)).state).toBe("running");
  });

  it("that came during a pause starts the workflow afterwards, in its first position", async ({ expect }) => {
    const earlier = await serving("paused", 9);
    await system.post("/workflows/paused/pause");
    const label = (number) => send("labeled", number, { label: "paused", deliveryId: `label-${number}`, at: 1e12 });
    const decisions = [{ workflow: "paused", decision: "paused", run: null }];
    expect(await Promise.all([label(10), label(11)])).toMatchObject([
      { runs: [], decisions },
      { runs: [], decisions },
    ]);
    await Promise.all([send("closed", 9), send("closed", 11, { at: 1e12 })]);
    expect((await system.waitForRun(earlier)).state).toBe("cancelled");

    await system.post("/workflows/paused/unpause");
    const [open, closed] = await Promise.all([label(10), label(11)]);
    expect(open).toMatchObject({ outcome: "accepted", decisions: [{ decision: "started" }] });
    await system.noted({ event: "deploy", key: "my-org/web#10" });
    const run = await system.waitForRun(closed.runs[0], "cancelled");
    expect(statesOf(run)).toEqual({ deploy: "skipped", e2e: "skipped", serve: "skipped" });
    expect(system.journal({ key: "my-org/web#11" })).toEqual([]);
  });

  it("starts nothing once a workflow has failed too often in a row, until it is replayed", async ({ expect }) => {
    const release = async (fail) => {
      const { runs } = await system.sendAndApply("github", "release", { fail });
      return (await system.waitForRun(runs[0])).state;
    };
    for (const fail of [true, false, true, true]) expect(await release(fail)).toBe(fail ? "failed" : "success");
    await until("the workflow to pause", async () => (await system.get("/workflows/fragile")).paused);

    const { deliveryId, outcome } = await system.send("github", "release", { fail: false });
    expect(outcome).toBe("workflow_paused");
    await system.post("/workflows/fragile/unpause");
    const replay = () => system.post(`/webhooks/github/deliveries/${deliveryId}/replay`);
    expect([(await replay()).outcome, (await replay()).outcome]).toEqual(["accepted", "duplicate"]);
    expect((await system.waitForRun((await system.applied("github", deliveryId)).runs[0])).state).toBe("success");
  });

  it("whose request keeps failing shows the error, holds up no other, and succeeds on replay", async ({ expect }) => {
    const [stuck, other] = await Promise.all([serving("docs", 12), serving("web", 12)]);
    unwritable.add(PREFIX.run + stuck);
    const { deliveryId } = await system.send("github", "pull_request", pullRequest("closed", 12));
    expect((await system.waitForRun(other)).state).toBe("cancelled");
    const close = await system.applied("github", deliveryId);
    expect(requestFor(close, "web").status).toBe("applied");
    expect(requestFor(close, "docs")).toMatchObject({
      status: "failed",
      appliedAt: null,
      result: { runs: [], tasks: [], error: expect.stringContaining("out of order") },
    });
    expect((await system.run(stuck)).state).toBe("running");

    unwritable.clear();
    await system.post(`/webhooks/github/deliveries/${deliveryId}/replay`);
    expect((await system.waitForRun(stuck)).state).toBe("cancelled");
    await expect
      .poll(async () => requestFor(await reread(close), "docs"), { timeout: 30_000 })
      .toMatchObject({ status: "applied", result: { runs: [stuck], error: null } });
  });
});

it("a redelivery records a first request for a condition declared since, and no second for the others", async () => {
  const run = await serving("late", 13);
  const close = { deliveryId: "before-the-condition", at: Date.now() };
  const first = await send("closed", 13, close);
  expect(requestFor(first, "late")).toBeUndefined();

  await system.reload(configWith("[closed(gh)]"));
  expect((await system.run(run)).state).toBe("running");
  const second = await send("closed", 13, close);
  expect((await system.waitForRun(run)).state).toBe("cancelled");
  expect(second.cancelRequests.filter(({ workflow }) => workflow !== "late")).toEqual(first.cancelRequests);
  expect(second.cancelRequests).toHaveLength(first.cancelRequests.length + 1);
});

it("metrics count deliveries by outcome and cancels by result, and time each cancel", () => {
  const of = (name) => system.metrics.filter((metric) => metric.name === name);
  const seen = (name, dimension) => new Set(of(name).map(({ dimensions }) => dimensions[dimension]));
  for (const outcome of ["accepted", "cancel_requested", "duplicate", "early", "no_subscribers", "workflow_paused"]) {
    expect(seen("webhooks.deliveries", "outcome")).toContain(outcome);
  }
  expect([...seen("webhooks.cancels", "result")]).toEqual(expect.arrayContaining(["cancelled", "no_runs", "failed"]));
  expect(of("webhooks.cancel_latency").length).toBeGreaterThan(0);
});

it("a delivery is kept for 30 days", async () => {
  const { deliveryId } = await system.sendAndApply("github", "watch", {});
  const status = async () => (await system.request("GET", `/webhooks/github/deliveries/${deliveryId}`)).status;
  clock.advance(29 * DAY);
  expect(await status()).toBe(200);
  clock.advance(2 * DAY);
  expect(await status()).toBe(404);
});
