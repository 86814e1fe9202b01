/** Fixing what has gone wrong: retry, upgrade, leaks, and the answers that lead an operator there. */
import { defineApp, defineTrigger, workflow } from "belay-workflows";
import { testApp } from "belay-workflows/testing";
import { expect, test } from "vitest";
import { z } from "zod";
import { manifestOf } from "../../../shared/authoring/manifest.ts";
import { CLOSED, fail, gh, LABELED, setUp } from "./support.ts";

function appOf(define, options = {}, more = {}) {
  const flow = workflow("flow", { on: LABELED, ...options });
  define(flow);
  return defineApp({ webhooks: [gh], workflows: [flow], ...more });
}

test("a retry runs the failed tasks and items, what follows them, and a setup that is gone", async () => {
  const { belay, ran, start, mend } = setUp((step) => {
    step("fine");
    const up = step("up");
    const fan = step("fan", { each: () => ["a", "b", "c"] });
    step("last", { after: [up, fan] });
    step("down", { teardownOf: up });
    step("lint");
  });
  const failed = await start("fan:b", "lint");
  expect((await belay.items(failed, "fan")).map(({ input }) => input)).toEqual(["a", "b", "c"]);
  mend();
  const run = await belay.retry(failed);
  expect([run.state, ran.sort()]).toEqual(["success", ["down", "fan:b", "last", "lint", "up"]]);
  expect(run).toMatchObject({
    firstStartedAt: failed.startedAt,
    earlier: [{ state: "failed", endedAt: failed.endedAt }],
  });
  await expect(belay.retry(run)).rejects.toThrow("no failed task");
});

test("a retry does not redeploy a closed pull request, or touch a run that no longer matches", async () => {
  const { belay, ran, start, send, mend } = setUp((step) => step("deploy"));
  const run = await start("deploy");
  mend();
  await expect(belay.retry(run, { onlyIf: { release: "other" } })).rejects.toThrow("no longer matches");
  await send("pull_request.closed");
  await expect(belay.retry(run)).rejects.toThrow("would undo a cancel");
  expect(ran).toEqual([]);
});

test("a retry goes on with what a run's timeout cut short", async () => {
  const { belay, start } = setUp((step, flow) => step("ship", { after: [flow.approval("ok", { timeout: "1d" })] }), {
    timeout: "1h",
  });
  const run = await start();
  await belay.advance("2h");
  expect((await belay.retry(run)).states).toEqual({ ok: "waiting", ship: "pending" });
});

test("a cancel's note and the callback stay in the history of a run that is cleared", async () => {
  const { belay, start } = setUp((_, flow) => flow.sleep("nap", { for: "1h" }), { onFailure() {} });
  const run = await start();
  await expect(belay.cancel(run, { onlyIf: { state: "queued" } })).rejects.toThrow("it is now running");
  await belay.cancel(run, { note: "wrong branch", onlyIf: { state: "running" } });
  expect((await belay.clear(run, "nap")).earlier).toMatchObject([
    { state: "cancelled", note: "Cancelled by test: wrong branch", callback: { name: "onFailure", state: "success" } },
  ]);
});

test("a run keeps its code across a deploy until it is upgraded, which disturbs nothing", async () => {
  const version = (name) =>
    appOf((flow) => flow.task("say", { after: [flow.sleep("nap", { for: "1h" })], run: () => name }));
  const belay = testApp(version("old"));
  const [kept, moved] = [
    (await belay.deliver(gh, "pull_request.labeled")).runs[0],
    (await belay.deliver(gh, "pull_request.labeled")).runs[0],
  ];
  await belay.advance("50m");
  await belay.deploy(version("new"));
  expect((await belay.upgrade(moved)).isLatest).toBe(true);
  await belay.advance("11m");
  expect([(await belay.run(kept)).tasks[1].output, (await belay.run(moved)).tasks[1].output]).toEqual(["old", "new"]);
  await expect(belay.upgrade(kept)).rejects.toThrow("has ended and owns no resource");
});

test("an upgrade refuses a new task that comes before one which has begun", async () => {
  const belay = testApp(appOf((flow) => flow.sleep("nap", { for: "1h" })));
  const { runs } = await belay.deliver(gh, "pull_request.labeled");
  await belay.deploy(appOf((flow) => flow.sleep("nap", { for: "1h", after: [flow.task("gate", { run() {} })] })));
  await expect(belay.upgrade(runs[0])).rejects.toThrow("past the new task gate");
});

test("a replaced task stays replaced after a deploy", async () => {
  const version = () => appOf((flow) => flow.task("deploy", { run: fail }));
  const belay = testApp(version()).replaceTask("deploy", () => "stand-in");
  await belay.deploy(version());
  await belay.deliver(gh, "pull_request.labeled");
  expect((await belay.run()).state).toBe("success");
});

test("an upgraded owner is torn down by the new code, and runs no new task", async () => {
  const ran: string[] = [];
  const version = (name) =>
    appOf((flow) => {
      flow.task("down", { teardownOf: flow.task("up", { run() {} }), keepFor: "1d", run: () => void ran.push(name) });
      flow.task(`only_${name}`, { run: () => void ran.push(`only_${name}`) });
    });
  const belay = testApp(version("old"));
  const { runs } = await belay.deliver(gh, "pull_request.labeled");
  await belay.deploy(version("new"));
  expect((await belay.upgrade(runs[0])).state).toBe("success");
  await belay.advance("2d");
  expect([ran, await belay.resources()]).toEqual([["only_old", "new"], []]);
});

const leaky = (run, options = {}, more = {}) =>
  appOf(
    (flow) => flow.task("down", { teardownOf: flow.task("up", { run() {} }), retries: 0, run, ...options }),
    {},
    more,
  );

const LEAKS = {
  teardown: (run) => leaky(run),
  "kept teardown": (run) => leaky(run, { keepFor: "1m" }),
  callback: (onSuccess) => appOf((flow) => flow.task("up", { run() {} }), { onSuccess }),
};

test.each(Object.keys(LEAKS))("the leak of a %s is retried with its own code, or with the latest", async (kind) => {
  const belay = testApp(LEAKS[kind](fail));
  const { key } = await belay.deliver(gh, "pull_request.labeled");
  await belay.advance("1h");
  await belay.deploy(LEAKS[kind](() => {}));
  await belay.retryLeak((await belay.leaks())[0]);
  await belay.advance("1h");
  const [leak] = await belay.leaks();
  expect(leak).toMatchObject({ key, isLatest: false });
  expect((await belay.retryLeak(leak, { latest: true })).status).toBe("resolved");
});

test("the leak of a job is retried with the deployed onKill only if asked, and only if the trigger is the same", async () => {
  const kills: string[] = [];
  const version = (code, name = "batch") =>
    appOf((flow) => {
      const trigger = defineTrigger(name, {
        start: () => "job-7",
        poll: () => (kills.includes("new job-7") ? { status: "failed", error: "Killed." } : { status: "running" }),
        onKill: ({ handle }) => void kills.push(`${code} ${handle}`),
      });
      flow.defer("job", { trigger, args: () => null, every: "10s", stopDeadline: "1m" });
    });
  const belay = testApp(version("old"));
  const { runs } = await belay.deliver(gh, "pull_request.labeled");
  await belay.cancel(runs[0]);
  await belay.advance("2d");
  const [leak] = await belay.leaks();

  await belay.deploy(version("other", "another"));
  await expect(belay.retryLeak(leak, { latest: true })).rejects.toThrow("no task job with the trigger batch");
  await belay.deploy(version("new"));
  kills.length = 0;
  await belay.retryLeak(leak);
  await belay.advance("2d");
  expect([new Set(kills), await belay.leaks()]).toMatchObject([new Set(["old job-7"]), [{ isLatest: false }]]);

  await belay.retryLeak(leak, { latest: true });
  await belay.advance("1h");
  expect([kills.at(-1), await belay.leaks()]).toEqual(["new job-7", []]);
});

test("a run is listed by when it failed, however many newer runs failed before it, until it is retried", async () => {
  let isBroken = true;
  const app = appOf((flow) =>
    flow.task("check", { after: [flow.sleep("nap", { for: "1h" })], run: () => isBroken && fail() }),
  );
  const belay = testApp(app);
  const label = async (number) =>
    (await belay.deliver(gh, "pull_request.labeled", { "pull_request.number": number })).runs[0];
  const [old, newer] = [await label(1), await label(2)];
  await belay.advance("2d");
  const failedSince = Date.parse((await belay.run(newer)).endedAt) + 1;
  const recent = async () => (await belay.runs({ failedSince })).map(({ id }) => id);
  expect(await recent()).toEqual([]);
  await belay.retry(old);
  expect(await recent()).toEqual([old]);
  isBroken = false;
  await belay.retry(old);
  expect(await recent()).toEqual([]);
});

test("onLeak is retried until it returns, and is not called again for a leak that stays open", async () => {
  const calls: object[] = [];
  const belay = testApp(leaky(fail, {}, { onLeak: (leak) => calls.push(leak) < 3 && fail() }));
  const { key, runs } = await belay.deliver(gh, "pull_request.labeled");
  await belay.advance("1h");
  const [leak] = await belay.leaks();
  await belay.retryLeak(leak);
  await belay.advance("1d");
  expect(calls).toHaveLength(3);
  expect(calls[2]).toMatchObject({ leakId: leak.id, runId: runs[0], key, taskId: "down", error: leak.error });
});

test("an onLeak that always fails is given up after five retries, and opens no leak of its own", async () => {
  let calls = 0;
  const belay = testApp(leaky(fail, {}, { onLeak: () => ++calls && fail() }));
  await belay.deliver(gh, "pull_request.labeled");
  await expect(belay.advance("1h")).rejects.toThrow("Gave up on onLeak");
  await belay.advance("1d");
  expect([calls, (await belay.leaks()).length]).toEqual([6, 1]);
});

test("a delivery says which field kept it from starting a run, or that a pause did", async () => {
  const on = [gh.on("push"), gh.on("pull_request", { action: "labeled", "label.name": "deploy-preview" })];
  const belay = testApp(appOf((flow) => flow.task("deploy", { run() {} }), { on }));
  const label = (name) => belay.deliver(gh, "pull_request.labeled", { "label.name": name });
  expect((await label("deploy_preview")).notStarted).toMatchObject([
    { code: "no_match", misses: [{ field: "label.name", wanted: "deploy-preview", found: '"deploy_preview"' }] },
  ]);
  await belay.pause("flow");
  const held = await label("deploy-preview");
  expect(held.notStarted).toMatchObject([{ workflow: "flow", code: "paused" }]);
  await belay.unpause("flow");
  expect(await belay.replay(held)).toMatchObject({ outcome: "accepted", notStarted: [] });
});

test("a replay does not deploy a pull request that was closed before the workflow existed", async () => {
  let deploys = 0;
  const belay = testApp(defineApp({ webhooks: [gh], workflows: [] }));
  const label = await belay.deliver(gh, "pull_request.labeled");
  await belay.advance("2s");
  const close = await belay.deliver(gh, "pull_request.closed");
  await belay.deploy(appOf((flow) => flow.task("deploy", { run: () => ++deploys }), { cancelOn: CLOSED }));
  await expect(belay.replay(label)).rejects.toThrow("Replay that one first");
  await belay.replay(close);
  await belay.replay(label);
  expect([(await belay.run()).state, deploys]).toEqual(["cancelled", 0]);
});

test("a stopped task says whether it ended by itself, was killed, or its job finished anyway", async () => {
  let isDone = false;
  const trigger = {
    start: () => 1,
    onKill() {
      isDone = true;
    },
    poll: () => ({ status: isDone ? "success" : "running" }),
  };
  const app = appOf((flow) => {
    flow.task("polite", {
      run: ({ signal }) => new Promise((done) => signal.addEventListener("abort", () => done(1))),
    });
    flow.task("deaf", { run: () => new Promise(() => {}) });
    flow.defer("job", { trigger: defineTrigger("job", trigger) });
  });
  const belay = testApp(app, { patience: "20ms" });
  const { runs } = await belay.deliver(gh, "pull_request.labeled");
  await belay.cancel(runs[0]);
  await belay.advance("1m");
  expect((await belay.run()).tasks.map(({ attempts }) => attempts[0].afterStop)).toEqual([
    "ended",
    "killed",
    "finished",
  ]);
});

test("a workflow names its input's fields", () => {
  const input = z.object({ pr: z.number().describe("Its number"), env: z.enum(["a", "b"]).default("a") });
  const app = appOf((flow) => flow.task("deploy", { run() {} }), { input });
  expect(manifestOf(app).workflows[0].inputFields).toEqual([
    { name: "pr", type: "number", required: true, description: "Its number" },
    { name: "env", type: '"a" | "b"', required: false, description: null },
  ]);
});

test("a container's attempt has its exit code, and says if a stop had to kill it", async () => {
  const belay = testApp(
    appOf((flow) => flow.container("box", { image: "node:24" })),
    { patience: "20ms" },
  );
  belay.replaceContainer("box", () => new Promise(() => {}));
  const { runs } = await belay.deliver(gh, "pull_request.labeled");
  await belay.cancel(runs[0]);
  await belay.advance("5m");
  expect((await belay.run()).tasks[0].attempts).toMatchObject([{ exitCode: 137, afterStop: "killed" }]);
});
