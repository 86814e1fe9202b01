/** Faults that the simulator has found. A seed means something else after any change, so each is staged by hand. */

import { defineApp, defineTrigger, github, hmacJson, limit, workflow } from "belay-workflows";
import { expect, it, vi } from "vitest";
import { MINUTE, SECOND, Stack } from "../../bench/load/stack.ts";
import { manifestOf } from "../../shared/authoring/manifest.ts";
import { conclude } from "../../shared/engine/attempts/remote/visit.ts";
import { cancelRun } from "../../shared/engine/commands/cancel-run.ts";
import { clearTask, editRun } from "../../shared/engine/commands/edit-run.ts";
import { resolveLeakByHand, retryLeak } from "../../shared/engine/commands/leaks.ts";
import { startRun } from "../../shared/engine/commands/start-run.ts";
import { receiveDelivery } from "../../shared/engine/deliveries/receive-delivery.ts";
import { handleHint } from "../../shared/engine/dispatch/handle-hint.ts";
import { admit } from "../../shared/engine/runs/admit.ts";
import { advance } from "../../shared/engine/runs/advance.ts";
import { withNewPass } from "../../shared/engine/runs/find-delivery.ts";
import { askForReview } from "../../shared/engine/runs/review.ts";
import { completeClaim } from "../../shared/engine/runs/take-over.ts";
import { noteSkip } from "../../shared/engine/runs/unskip.ts";
import { visitHints } from "../../shared/engine/send-hints.ts";
import { readLinks, writeLink } from "../../shared/engine/store/keys.ts";
import { read } from "../../shared/engine/store/records.ts";
import { postMail, readHeader, runKey, swapHeader } from "../../shared/engine/store/runs.ts";
import { slotPlace } from "../../shared/engine/store/slots.ts";
import { listLeaks } from "../../shared/engine/views/records.ts";
import { listResources } from "../../shared/engine/views/resources.ts";
import { mayMakeCheck } from "../../shared/model/github/report.ts";
import { readMail, WHOLE_RUN } from "../../shared/model/runs/cancel.ts";
import { moveTo } from "../../shared/model/runs/cell.ts";
import { clear } from "../../shared/model/runs/clear.ts";
import { withCells } from "../../shared/model/runs/run.ts";
import { TIMING } from "../../shared/model/timing.ts";
import { capsFor } from "../../shared/model/topology.ts";
import { Machine } from "../../shared/testing/machine.ts";
import { DAY, EPOCH } from "./timing.ts";

const gh = github("github");

const machineOf = (flow) =>
  new Machine(defineApp({ webhooks: [gh], workflows: [flow] }), { now: EPOCH, secrets: {}, patienceMs: 60_000 });

const running = () => ({ status: "running" as const });

it("starts no job for a run that was cancelled during args by a process that then crashed", async () => {
  const start = vi.fn(() => "job");
  const flow = workflow("flow");
  flow.defer("job", {
    trigger: defineTrigger("job", { start, poll: running, onKill: () => {} }),
    async args({ runId }) {
      const cancel = { kind: "cancel", cause: "operator", actor: "test", at: EPOCH, targets: WHOLE_RUN } as const;
      await postMail(machine.ports, { id: runId, generation: 0 }, [cancel]);
    },
  });
  const machine = machineOf(flow);
  const id = await machine.act(() => startRun(machine.ports, "flow", {}, "test"));
  expect(start).not.toHaveBeenCalled();
  expect((await readHeader(machine.ports, id))?.run.outcome?.state).toBe("cancelled");
});

it("sends no endless round of hints over a link that a crash left before a clear", async () => {
  const flow = workflow("flow", { concurrency: "queue" });
  flow.task("only", { run: () => null });
  const machine = machineOf(flow);
  const { ports } = machine;
  const id = await machine.act(() => startRun(ports, "flow", {}, "test"));
  const { run: firstGeneration } = await readHeader(ports, id);
  await machine.act(() => clearTask(ports, id, { task: "only" }, "test"));
  await writeLink(ports, firstGeneration);

  await handleHint(ports, { kind: "run", run: id }, Number.POSITIVE_INFINITY);
  expect(await ports.queues.backlog("apply")).toBe(0);
  expect((await readLinks(ports, firstGeneration)).values).toEqual([]);
});

it("keeps a leak open for a teardown whose job ended only by being stopped, long after it leaked", async () => {
  let hasEnded = false;
  const poll = () => (hasEnded ? { status: "failed" as const, error: "killed" } : running());
  const flow = workflow("flow");
  const up = flow.task("up", { run: () => null });
  const trigger = defineTrigger("destroy", { start: () => "job", poll, onKill: () => {} });
  flow.defer("down", { teardownOf: up, trigger, timeout: "1m", stopDeadline: "1m" });
  const machine = machineOf(flow);
  const { ports } = machine;
  const openLeaks = async () => (await listLeaks(ports, { status: "open", limit: 10 })).items;
  await machine.act(() => startRun(ports, "flow", {}, "test"));
  await machine.advance(180_000);

  hasEnded = true;
  const job = (await openLeaks()).find(({ kind }) => kind === "job");
  await machine.act(() => retryLeak(ports, job.id, "test"));
  expect(await openLeaks()).toMatchObject([{ kind: "teardown", task: "down" }]);
});

const deliver = (ports, event, sentAt?) =>
  receiveDelivery(ports, { webhook: "github", deliveryId: `${sentAt ?? event}`, event, key: "a", payload: {}, sentAt });

const stateOf = async (ports, id, task) => (await readHeader(ports, id)).run.tasks.get(task);

it("runs no teardown on another run's key, however often it is cleared during the callback", async () => {
  const down = vi.fn(() => Promise.reject(new Error("no")));
  // A callback that fails is retried, which keeps the reopened run from ending.
  const flow = workflow("flow", { concurrency: "queue", onFailure: () => Promise.reject(new Error("later")) });
  const up = flow.task("up", { run: () => null });
  flow.sleep("serve", { after: [up], for: "1h" });
  flow.task("down", { teardownOf: up, retries: 0, run: down });
  const machine = machineOf(flow);
  const { ports } = machine;
  const first = await machine.act(() => startRun(ports, "flow", {}, "test"));
  await machine.advance(3_600_000);
  await machine.act(() => startRun(ports, "flow", {}, "test"));

  // This clear was checked while the key was still free.
  await machine.act(() =>
    editRun(ports, first, (run, spec) => clear(run, spec, { targets: [{ task: "down" }], now: EPOCH }).run),
  );
  await machine.act(() => clearTask(ports, first, { task: "down" }, "test"));
  expect(down).toHaveBeenCalledOnce();
  expect(await stateOf(ports, first, "down")).toMatchObject({ state: "failed", reason: "key_taken" });
});

it("resumes a wait that was ended by a step that then lost its swap and crashed", async () => {
  const flow = workflow("flow", { inputKey: "{id}" });
  flow.wait("merged", { for: [gh.on("ping")], timeout: "7d" });
  const machine = machineOf(flow);
  const { ports } = machine;
  const id = await machine.act(() => startRun(ports, "flow", { input: { id: "a" } }, "test"));
  const header = await readHeader(ports, id);
  const stale = { ...header, run: readMail(header.run, [{ kind: "wake", unit: { task: "merged" } }]).run };
  const put = (item, expected) =>
    item.sk === "run" ? Promise.reject(new Error("crash")) : ports.runs.put(item, expected);

  await machine.act(async () => {
    await deliver(ports, "ping");
    await expect(advance({ ...ports, runs: { ...ports.runs, put } }, stale)).rejects.toThrow("crash");
  });
  expect(await stateOf(ports, id, "merged")).toMatchObject({ state: "success" });
});

it("keeps a delivery past retention for a wait that opens later", async () => {
  const flow = workflow("flow", { inputKey: "{id}" });
  const pause = flow.sleep("pause", { for: "20d" });
  flow.wait("paid", { after: [pause], for: [gh.on("ping")], timeout: "1h" });
  const machine = machineOf(flow);
  const ports = Object.assign(machine.ports, { retentionMs: 7 * DAY });
  const id = await machine.act(() => startRun(ports, "flow", { input: { id: "a" } }, "test"));
  await machine.act(() => deliver(ports, "ping"));
  await machine.advance(21 * DAY);
  expect(await stateOf(ports, id, "paid")).toMatchObject({ state: "success" });
});

it("refuses to move to a release that lacks the teardown of a setup that is still at work", async () => {
  const [before, after] = [workflow("flow"), workflow("flow")];
  const trigger = defineTrigger("job", { start: () => "job", poll: running, onKill: () => {} });
  before.task("down", { teardownOf: before.defer("up", { trigger }), run: () => {} });
  after.defer("up", { trigger });
  const machine = machineOf(before);
  const { ports } = machine;
  const id = await machine.act(() => startRun(ports, "flow", {}, "test"));
  const deployed = { id: "next", manifest: manifestOf(defineApp({ workflows: [after] })), bundle: "" };
  await expect(clearTask({ ...ports, deployed }, id, { task: "up", latest: true }, "test")).rejects.toThrow(
    "task down has not finished, and the deployed release lacks it",
  );
});

async function startAt(machine, sentAt) {
  await machine.act(() => deliver(machine.ports, "ping", sentAt));
  return (await read(slotPlace(machine.ports, { workflow: "flow", key: "a" }))).value.holder.id;
}

it("does not replace a run by itself when an older delivery arrives during its cleared teardown", async () => {
  const flow = workflow("flow", { on: [gh.on("ping")], concurrency: "replace" });
  flow.sleep("down", { teardownOf: flow.task("up", { run: () => null }), for: "1m" });
  const machine = machineOf(flow);
  const id = await startAt(machine, EPOCH);
  await machine.advance(60_000);
  await machine.act(() => clearTask(machine.ports, id, { task: "down" }, "test"));

  await machine.act(() => deliver(machine.ports, "ping", EPOCH - 1_000));
  await machine.advance(60_000);
  expect((await readHeader(machine.ports, id)).run).toMatchObject({ generation: 1, outcome: { state: "success" } });
});

it("does not replace a cleared run by itself when its sender's clock is ahead", async () => {
  const run = vi.fn(() => null);
  const flow = workflow("flow", { on: [gh.on("ping")], concurrency: "replace" });
  flow.task("only", { run });
  const machine = machineOf(flow);
  const id = await startAt(machine, EPOCH + 60_000);
  await machine.act(() => clearTask(machine.ports, id, { task: "only" }, "test"));
  expect((await readHeader(machine.ports, id)).run.outcome.state).toBe("success");
  expect(run).toHaveBeenCalledTimes(2);
});

it("starts no item beside one that leaked while its fan-out was being cleared", async () => {
  const start = vi.fn(() => "job");
  const flow = workflow("flow");
  const trigger = defineTrigger("job", { start, poll: running, onKill: () => {} });
  flow.defer("jobs", { each: () => [1], trigger, stopDeadline: "1m" });
  const machine = machineOf(flow);
  const { ports } = machine;
  const id = await machine.act(() => startRun(ports, "flow", {}, "test"));
  await machine.act(() => clearTask(ports, id, { task: "jobs" }, "test"));
  await machine.advance(2 * MINUTE);
  expect(await stateOf(ports, id, "jobs")).toMatchObject({ state: "failed", reason: "cleared" });
  expect(start).toHaveBeenCalledOnce();
});

it.for([
  ["kills a job at its timeout", 10 * MINUTE, "failed", 1],
  ["keeps the result of a job that ended just before its timeout", 55 * SECOND, "success", 0],
] as const)("%s while long teardowns fill cleanup", async ([, jobMs, state, kills]) => {
  const stack = new Stack({ caps: capsFor(10) });
  const slow = workflow("slow");
  slow.task("down", { teardownOf: slow.sleep("up", { for: "1s" }), run: () => stack.sleep(10 * MINUTE) });
  const onKill = vi.fn();
  const endsAt = stack.now + jobMs;
  const poll = () => (stack.now > endsAt || onKill.mock.calls.length > 0 ? { status: "success" as const } : running());
  const timed = workflow("timed");
  timed.defer("job", {
    trigger: defineTrigger("job", { start: () => "job", poll, onKill }),
    every: "45s",
    timeout: "1m",
  });
  stack.deploy(defineApp({ workflows: [slow, timed] }));

  const id = await stack.start("timed");
  for (const _ of [1, 2]) await stack.start("slow");
  await stack.pass(MINUTE + 5 * SECOND);
  expect(stack.backlog("cleanup")).toBeGreaterThan(2);
  expect(onKill).toHaveBeenCalledTimes(kills);
  expect(stack.runs().find((run) => run.id === id).outcome?.state).toBe(state);
});

it("watches the timeout of a container that the gate may claim while the pollers are busy", () => {
  const ports = { clock: { now: () => EPOCH }, timing: TIMING };
  const attempt = {
    id: "id",
    kind: "container",
    createdAt: EPOCH,
    nextAt: EPOCH + SECOND,
    container: { launched: {} },
  };
  expect(visitHints(ports, attempt, { timeoutMs: MINUTE })).toMatchObject([
    { kind: "poll", at: EPOCH + SECOND },
    { kind: "timeout", at: EPOCH + MINUTE },
  ]);
});

it.for([EPOCH, EPOCH + 50])(
  "moves a wait's timer, and so sends a hint, when two steps race to save its place",
  (now) => {
    const paused = { conditions: "", from: 0, rejected: [], pass: { beganAt: EPOCH, pausedAt: EPOCH, after: "place" } };
    const { pass } = withNewPass(paused, now);
    expect(pass).toMatchObject({ beganAt: EPOCH, after: "place", again: true });
    expect(pass.pausedAt).toBeGreaterThan(EPOCH);
  },
);

it("runs no code for an attempt that was ended while its worker waited for a process", async () => {
  const stack = new Stack({ caps: capsFor(10), loadMs: 15 * SECOND });
  const run = vi.fn();
  const flow = workflow("flow");
  flow.task("only", { run });
  stack.deploy(defineApp({ workflows: [flow] }));
  const id = await stack.start("flow");
  await stack.pass(SECOND);
  await stack.answer(cancelRun(stack.ports, id, { force: true }, "test"));
  await stack.pass(MINUTE);
  expect(run).not.toHaveBeenCalled();
  expect(stack.hasEnded(id)).toBe(true);
});

it("times out a wait on a long key, however many steps read for it at once", async () => {
  const stack = new Stack({ caps: capsFor(1_000), timing: { slice: 2 } });
  const hook = hmacJson("hook", { keyField: "key" });
  const flow = workflow("flow", { on: [hook.on("open")] });
  const nap = flow.sleep("nap", { for: "10s" });
  flow.wait("wait", { after: [nap], for: [hook.on("ping", { wanted: true })], timeout: "1s" });
  stack.deploy(defineApp({ webhooks: [hook], workflows: [flow] }));
  await stack.deliver("open", "a");
  for (let n = 0; n < 50; n++) await stack.deliver("ping", "a");
  const [{ id }] = stack.runs();
  await stack.until(() => stack.runs()[0].tasks.get("wait").state === "waiting", MINUTE);

  // Each hint differs, so that no batch merges them.
  await stack.ports.queues.send(Array.from({ length: 12 }, (_, at) => ({ kind: "run", run: id, at })));
  expect(await stack.until(() => stack.hasEnded(id), 20 * SECOND)).toBeLessThan(10 * SECOND);
});

it("tells a callback the same errors when it is retried after a clear", async () => {
  const onFailure = vi.fn().mockRejectedValueOnce(new Error("later"));
  const run = vi.fn().mockRejectedValueOnce(new Error("broken"));
  const flow = workflow("flow", { onFailure });
  flow.task("only", { run });
  const machine = machineOf(flow);
  const id = await machine.act(() => startRun(machine.ports, "flow", {}, "test"));
  await machine.act(() => clearTask(machine.ports, id, { task: "only" }, "test"));
  await machine.advance(MINUTE);
  const [first, second] = onFailure.mock.calls.map(([{ tasks }]) => tasks);
  expect(JSON.stringify(first)).toContain("broken");
  expect(second).toEqual(first);
});

it("sets up again for a cleared task, though the release that it moves to lacks the teardown that had run", async () => {
  const ran = [];
  const appOf = (hasTeardown) => {
    const flow = workflow("flow");
    const up = flow.task("up", { run: () => void ran.push("up") });
    flow.task("use", { after: [up], run: () => void ran.push("use") });
    if (hasTeardown) flow.task("down", { teardownOf: up, run: () => void ran.push("down") });
    return defineApp({ workflows: [flow] });
  };
  const stack = new Stack({ caps: capsFor(10) });
  stack.deploy(appOf(true));
  const id = await stack.answer(startRun(stack.ports, "flow", {}, "test"));
  await stack.pass(MINUTE);
  stack.deploy(appOf(false));
  await stack.answer(clearTask(stack.ports, id, { task: "use", latest: true }, "test"));
  await stack.pass(MINUTE);
  expect(ran).toEqual(["up", "use", "down", "up", "use"]);
});

it("cancels under a keying that another release recorded after this function was warm", async () => {
  const stack = new Stack({ caps: capsFor(10) });
  function deploy(keyField) {
    const hook = hmacJson("hook", { keyField });
    const flow = workflow("flow", { on: [hook.on("open")], cancelOn: [hook.on("close")] });
    flow.sleep("serve", { for: "1d" });
    stack.deploy(defineApp({ webhooks: [hook], workflows: [flow] }));
    return stack.ports;
  }
  const payload = { first: "a", second: "b" };
  const warm = deploy("second");
  await stack.deliver("noise", "b", payload);
  deploy("first");
  await stack.deliver("open", "a", payload);
  await stack.pass(5 * SECOND);

  await stack.answer(
    receiveDelivery(warm, { webhook: "hook", deliveryId: "close", event: "close", key: "b", payload }),
  );
  await stack.pass(5 * SECOND);
  expect(stack.runs()).toMatchObject([{ key: "a", outcome: { state: "cancelled" } }]);
});

it("repeats what a cancel had rolled back, though the cleared task only follows the rollback", async () => {
  const ran = [];
  const flow = workflow("flow");
  const step = (id, options = {}) => flow.task(id, { ...options, run: () => void ran.push(id) });
  const ship = step("ship");
  const watch = flow.sleep("watch", { after: [ship], for: "1h", allowFailure: true });
  step("tell", { after: [step("undo", { rollbackOf: ship }), watch], rule: "all_done" });
  const machine = machineOf(flow);
  const { ports } = machine;
  const id = await machine.act(() => startRun(ports, "flow", {}, "test"));
  // The cancel comes when the last task that the rollback covers has just ended, so it cuts none of them short.
  await machine.act(() =>
    editRun(ports, id, (run) => ({
      ...withCells(run, [{ unit: { task: "watch" }, cell: moveTo(run.tasks.get("watch"), "success") }]),
      stop: { reason: "cancelled", cause: "operator", at: EPOCH },
    })),
  );
  await machine.advance(MINUTE);
  expect(ran).toEqual(["ship", "undo"]);

  await machine.act(() => clearTask(ports, id, { task: "tell" }, "test"));
  expect(ran).toEqual(["ship", "undo", "ship", "tell"]);
  expect((await readHeader(ports, id)).run.outcome.state).toBe("success");
});

it("frees a resolved leak's place while its reopened run waits for a run that needs that place", async () => {
  const up = vi.fn();
  const down = vi.fn().mockRejectedValueOnce(new Error("no"));
  const flow = workflow("flow", { concurrency: "queue" });
  flow.task("down", {
    teardownOf: flow.task("up", { limit: limit("one", { max: 1 }), run: up }),
    retries: 0,
    run: down,
  });
  const machine = machineOf(flow);
  const { ports } = machine;
  const start = () => machine.act(() => startRun(ports, "flow", {}, "test"));
  const [first, second] = [await start(), await start()];

  // This clear was checked while the key was still free.
  await machine.act(() =>
    editRun(ports, first, (run, spec) => clear(run, spec, { targets: [{ task: "up" }], now: EPOCH }).run),
  );
  await machine.advance(5 * MINUTE);
  expect(up).toHaveBeenCalledOnce();
  const [leak] = (await listLeaks(ports, { status: "open", limit: 10 })).items;
  await machine.act(() => resolveLeakByHand(ports, leak.id, "test"));
  await machine.advance(5 * MINUTE);
  for (const id of [first, second]) expect((await readHeader(ports, id)).run.outcome?.state).toBe("success");
});

it("sets a dropped resource up again in the same run, under a new name for its setup", async () => {
  const stack = new Stack({ caps: capsFor(10) });
  function deploy(name) {
    const flow = workflow("flow", { inputKey: "{key}" });
    const up = flow.task(name, { run: () => name });
    flow.task("use", { after: [up], run() {} });
    flow.task("down", { teardownOf: up, keepFor: name === "first" ? "1s" : "1d", run() {} });
    stack.deploy(defineApp({ workflows: [flow] }));
  }
  deploy("first");
  const id = await stack.answer(startRun(stack.ports, "flow", { input: { key: "a" } }, "test"));
  await stack.pass(5 * MINUTE);
  deploy("second");
  await stack.answer(clearTask(stack.ports, id, { task: "use", latest: true }, "test"));
  await stack.pass(5 * MINUTE);
  expect(stack.runs()).toMatchObject([{ generation: 1, outcome: { state: "success" } }]);
  expect((await stack.answer(listResources(stack.ports, { limit: 10 }))).items).toMatchObject([{ output: "second" }]);
});

it("holds a call's place for its child's open leak, even once the child is past retention", async () => {
  const child = workflow("child");
  const trigger = defineTrigger("stuck", { start: () => "job", poll: running, onKill() {} });
  child.defer("job", { trigger, timeout: "1m", stopDeadline: "1m", allowFailure: true });
  const flow = workflow("flow");
  flow.call("call", { workflow: child, limit: limit("one", { max: 1 }) });
  const app = defineApp({ workflows: [flow, child] });
  const machine = new Machine(app, { now: EPOCH, secrets: {}, patienceMs: 60_000 });
  const { ports } = machine;
  const id = await machine.act(() => startRun(ports, "flow", {}, "test"));
  await machine.advance(10 * MINUTE);
  const places = async () => (await readHeader(ports, id)).run.places;

  const [leak] = (await listLeaks(ports, { status: "open", limit: 10 })).items;
  await ports.runs.delete(runKey(leak.run));
  await machine.act(() => askForReview(ports, id));
  expect(await places()).toHaveLength(1);
  await machine.act(() => resolveLeakByHand(ports, leak.id, "test"));
  expect(await places()).toBeUndefined();
});

it("mails a replaced run once, however often the run that waits for it is woken", async () => {
  const flow = workflow("flow", { concurrency: "replace" });
  const up = flow.task("up", { run() {} });
  flow.sleep("serve", { after: [up], for: "1d" });
  flow.defer("down", {
    teardownOf: up,
    trigger: defineTrigger("slow", { start: () => "job", poll: running, onKill() {} }),
  });
  const machine = machineOf(flow);
  const { ports } = machine;
  const start = () => machine.act(() => startRun(ports, "flow", {}, "test"));
  const [older, newer] = [await start(), await start()];
  const before = await readHeader(ports, older);
  expect(before.run.stop?.cause).toBe("replaced");
  await machine.act(() => handleHint(ports, { kind: "run", run: newer }, Number.POSITIVE_INFINITY));
  expect((await readHeader(ports, older)).rev).toBe(before.rev);
});

it("sends a hint for a teardown's timer when a cancel removes the run's own timeout, which came first", async () => {
  const child = workflow("child");
  child.sleep("long", { for: "1d" });
  const flow = workflow("flow", { timeout: "10s" });
  flow.call("down", { teardownOf: flow.task("up", { run() {} }), workflow: child, timeout: "30s" });
  const stack = new Stack({ caps: capsFor(10) });
  stack.deploy(defineApp({ workflows: [flow, child] }));
  const id = await stack.answer(startRun(stack.ports, "flow", {}, "test"));
  await stack.pass(5 * SECOND);
  const send = vi.spyOn(stack.ports.queues, "send");
  await stack.answer(cancelRun(stack.ports, id, {}, "test"));
  const { at } = await stack.answer(stateOf(stack.ports, id, "down"));
  expect(send.mock.calls.flat(2)).toContainEqual({ kind: "run", run: id, at });
});

it("makes a run the owner again when a clear repeats its setup, whose place a leak has kept", async () => {
  const flow = workflow("flow", { inputKey: "{key}" });
  const up = flow.task("up", { limit: limit("one", { max: 1 }), run() {} });
  flow.task("tidy", { teardownOf: up, retries: 0, run: vi.fn().mockRejectedValueOnce(new Error("no")) });
  const down = vi.fn();
  flow.task("down", { teardownOf: up, keepFor: "1m", run: down });
  const machine = machineOf(flow);
  const id = await machine.act(() => startRun(machine.ports, "flow", { input: { key: "a" } }, "test"));
  await machine.advance(5 * MINUTE);
  expect(down).toHaveBeenCalledOnce();
  await machine.act(() => clearTask(machine.ports, id, { task: "up" }, "test"));
  await machine.advance(5 * MINUTE);
  expect(down).toHaveBeenCalledTimes(2);
});

it("leaves a task that its own cancel skipped, though an earlier clear had overruled another cancel of it", async () => {
  const other = vi.fn();
  const flow = workflow("flow", { on: [gh.on("pull_request")] });
  flow.sleep("soak", { for: "1h", cancelOn: [gh.on("push")], cancelState: "skipped" });
  flow.task("other", { run: other });
  const stack = new Stack({ caps: capsFor(10) });
  stack.deploy(defineApp({ webhooks: [gh], workflows: [flow] }));
  const then = (action) => stack.answer(action).then(() => stack.pass(5 * SECOND));
  await then(deliver(stack.ports, "pull_request"));
  const [{ id }] = stack.runs();
  await then(clearTask(stack.ports, id, { task: "soak", force: true }, "test"));
  await then(deliver(stack.ports, "push"));
  await then(clearTask(stack.ports, id, { task: "other" }, "test"));
  expect(other).toHaveBeenCalledTimes(2);
  expect(stack.runs()[0].tasks.get("soak").state).toBe("skipped");
});

it("opens no leak when a poller that has lost its lease gives up on a job that its successor saw stop", async () => {
  const flow = workflow("flow");
  flow.sleep("any", { for: "1s" });
  const machine = machineOf(flow);
  const attempt = { id: "a".repeat(32), run: "b".repeat(20), kind: "defer", end: { state: "cancelled", at: EPOCH } };
  const hold = { attempt, isOurs: false, decide: async () => false };
  await conclude({ ports: machine.ports, hold }, { state: "failed", error: "Not seen to stop.", leak: true });
  expect((await listLeaks(machine.ports, { status: "open", limit: 10 })).items).toEqual([]);
});

it("rolls nothing back for a failed teardown, which a clear can mend without repeating the rolled-back task", async () => {
  const flow = workflow("flow");
  const up = flow.task("up", { run() {} });
  const down = flow.task("down", { teardownOf: up, retries: 0, run: () => Promise.reject(new Error("no")) });
  flow.task("undo", { rollbackOf: flow.task("ship", { after: [up], run() {} }), after: [down], run() {} });
  const machine = machineOf(flow);
  const id = await machine.act(() => startRun(machine.ports, "flow", {}, "test"));
  expect(await stateOf(machine.ports, id, "undo")).toMatchObject({ state: "skipped", reason: "not_needed" });
});

it("cancels a run of a new workflow for a delivery whose own release was replaced before it was stored", async () => {
  const hook = hmacJson("hook", { keyField: "key" });
  const stack = new Stack({ caps: capsFor(10) });
  const flow = workflow("flow", { on: [hook.on("open")], cancelOn: [hook.on("close")] });
  flow.sleep("serve", { for: "1d" });
  stack.deploy(defineApp({ webhooks: [hook], workflows: [flow] }));
  await stack.deliver("open", "a");
  await stack.pass(5 * SECOND);

  const { manifest } = stack.ports.deployed;
  const old = { ...stack.ports, deployed: { id: "0".repeat(32), manifest: { ...manifest, workflows: [] } } };
  await stack.answer(
    receiveDelivery(old, { webhook: "hook", deliveryId: "close", event: "close", key: "a", payload: {} }),
  );
  await stack.pass(10 * MINUTE);
  expect(stack.runs()).toMatchObject([{ outcome: { state: "cancelled" } }]);
});

it("makes no check for a run that may yet be skipped, which would keep the older run from making its own", () => {
  const queued = (concurrency) => mayMakeCheck({ phase: "unscreened", concurrency });
  expect([queued("skip"), queued("queue")]).toEqual([false, true]);
  expect(mayMakeCheck({ phase: "admitted", concurrency: "skip" })).toBe(true);
});

it("drops an idle resource as soon as a former owner has finished with the key", async () => {
  const flow = workflow("flow", { inputKey: "{key}" });
  const up = flow.task("up", { run() {} });
  const stack = new Stack({ caps: capsFor(10) });
  const [tidy, down] = [vi.fn(), vi.fn()];
  flow.task("tidy", { teardownOf: up, run: tidy });
  flow.task("down", { teardownOf: up, keepFor: "10s", run: down });
  stack.deploy(defineApp({ workflows: [flow] }));
  const start = () => stack.answer(startRun(stack.ports, "flow", { input: { key: "a" } }, "test"));
  const former = await start();
  await stack.pass(2 * SECOND);
  await start();
  await stack.pass(2 * SECOND);

  tidy.mockImplementation(() => stack.sleep(15 * SECOND));
  await stack.answer(clearTask(stack.ports, former, { task: "tidy" }, "test"));
  await stack.pass(14 * SECOND);
  expect(down).not.toHaveBeenCalled();
  await stack.pass(3 * SECOND);
  expect(down).toHaveBeenCalledOnce();
});

it("lets no older run replace one that took the slot, under another release's mode, just after it was read", async () => {
  const stack = new Stack({ caps: capsFor(10) });
  function deploy(concurrency) {
    const flow = workflow("flow", { on: [gh.on("push")], concurrency });
    flow.sleep("serve", { for: "1d" });
    stack.deploy(defineApp({ webhooks: [gh], workflows: [flow] }));
  }
  deploy("queue");
  await stack.answer(deliver(stack.ports, "push", stack.ports.clock.now()));
  await stack.pass(5 * SECOND);
  const [newer] = stack.runs();

  const position = { sentAt: newer.position.sentAt - MINUTE, receivedAt: newer.position.receivedAt - MINUTE };
  const older = { ...newer, id: "0".repeat(20), position, concurrency: "replace", phase: "unscreened" };
  const seenEmpty = [{ on: older, stored: undefined }];
  expect(await stack.answer(admit(stack.ports, older, seenEmpty))).toMatchObject({ kind: "interrupted" });
  await stack.pass(5 * SECOND);
  expect(stack.runs()[0].stop).toBeUndefined();
});

it("loses no cancel that is posted between a swap and the SDK's repeat of it", async () => {
  const flow = workflow("flow");
  flow.sleep("serve", { for: "1d" });
  const machine = machineOf(flow);
  const { ports } = machine;
  const id = await machine.act(() => startRun(ports, "flow", {}, "test"));
  const seen = await readHeader(ports, id);
  const cancel = { kind: "cancel", cause: "operator", actor: "test", at: EPOCH, targets: WHOLE_RUN } as const;
  async function put(item, expected) {
    await ports.runs.put(item, expected);
    await postMail(ports, seen.run, [cancel]);
    return ports.runs.put(item, expected);
  }
  const { won, header } = await swapHeader({ ...ports, runs: { ...ports.runs, put } }, seen.run, seen);
  expect(won).toBe(true);
  expect(await swapHeader(ports, header.run, header)).toMatchObject({ won: false, header: { hasMail: true } });
});

it("is not overdue for its timeout while a reopened run only waits for its earlier callback", async () => {
  const flow = workflow("flow", { timeout: "1s", onSuccess: () => Promise.reject(new Error("later")) });
  flow.task("only", { run() {} });
  const machine = machineOf(flow);
  const id = await machine.act(() => startRun(machine.ports, "flow", {}, "test"));
  await machine.act(() => clearTask(machine.ports, id, { task: "only" }, "test"));
  await machine.advance(10 * SECOND);
  const { run } = await readHeader(machine.ports, id);
  expect(run.outcome).toBeUndefined();
  expect(run.dueAt).toBeGreaterThan(machine.ports.clock.now());
});

it("keeps a failed drop's leak open when a step from the time of the takeover thaws", async () => {
  const flow = workflow("flow", { inputKey: "{key}" });
  const up = flow.task("up", { run() {} });
  flow.task("down", { teardownOf: up, keepFor: "1m", retries: 0, run: () => Promise.reject(new Error("no")) });
  const machine = machineOf(flow);
  const { ports } = machine;
  const id = await machine.act(() => startRun(ports, "flow", { input: { key: "a" } }, "test"));
  await machine.act(() => clearTask(ports, id, { task: "up" }, "test"));
  const { run } = await readHeader(ports, id);
  await machine.advance(5 * MINUTE);

  const claiming = { ...run, resource: { stage: "claiming", claimedFor: 2, generation: 1, drops: 0 } };
  await machine.act(() => completeClaim(ports, claiming, ports.deployed.manifest.workflows[0]));
  expect((await listLeaks(ports, { status: "open", limit: 10 })).items).toMatchObject([{ task: "down" }]);
});

it("makes no owner of a reopened run when a claim from its earlier generation thaws", async () => {
  const flow = workflow("flow", { inputKey: "{key}" });
  const up = flow.task("up", { after: [flow.sleep("quiet", { for: "1m" })], run() {} });
  flow.task("down", { teardownOf: up, keepFor: "1m", run() {} });
  const machine = machineOf(flow);
  const { ports } = machine;
  const start = () => machine.act(() => startRun(ports, "flow", { input: { key: "a" } }, "test"));
  const id = await start();
  await machine.advance(5 * MINUTE);
  const { run } = await readHeader(ports, id);
  await start();
  await machine.advance(5 * MINUTE);
  await machine.act(() => clearTask(ports, id, { task: "quiet", force: true }, "test"));

  const claiming = { ...run, resource: { stage: "claiming", claimedFor: 2, generation: 0, drops: 0 } };
  await machine.act(() => completeClaim(ports, claiming, ports.deployed.manifest.workflows[0]));
  expect((await read(slotPlace(ports, run))).value.resource).toBeUndefined();
});

it("still gives a skipped delivery its new run after a slow step skips another for a holder that is long gone", async () => {
  const flow = workflow("flow", { on: [gh.on("push")], cancelOn: [gh.on("release")], concurrency: "skip" });
  flow.sleep("serve", { for: "1d" });
  const stack = new Stack({ caps: capsFor(10) });
  stack.deploy(defineApp({ webhooks: [gh], workflows: [flow] }));
  const { ports } = stack;
  const start = ports.clock.now();
  const send = (event, second) =>
    stack.answer(deliver(ports, event, start + second * SECOND)).then(() => stack.pass(MINUTE));
  await send("push", 1);
  await send("push", 3);
  const skipped = stack.runs().find(({ outcome }) => outcome?.reason === "skipped");

  const seenBefore = [{ on: skipped, stored: { value: { holder: { id: "gone" } } } }];
  await stack.answer(noteSkip(ports, { ...skipped, id: "0".repeat(20) }, seenBefore, "gone"));
  await send("release", 2);
  expect(stack.runs().filter(({ outcome }) => !outcome)).toMatchObject([{ delivery: skipped.delivery }]);
});

it("gives the new run to the skipped delivery that replace would call the newest, when only one has a sender's time", async () => {
  const flow = workflow("flow", { on: [gh.on("push")], cancelOn: [gh.on("release")], concurrency: "skip" });
  flow.sleep("serve", { for: "1d" });
  const stack = new Stack({ caps: capsFor(10) });
  stack.deploy(defineApp({ webhooks: [gh], workflows: [flow] }));
  const { ports } = stack;
  const start = ports.clock.now();
  await stack.answer(deliver(ports, "push", start));
  await stack.pass(MINUTE);
  // The sender's time is cut to the second, so it lies before the receipt of the delivery that came first.
  const second = ports.clock.now();
  await stack.pass(100);
  await stack.answer(deliver(ports, "push"));
  await stack.answer(deliver(ports, "push", second));
  await stack.pass(MINUTE);
  await stack.answer(deliver(ports, "release", start + SECOND));
  await stack.pass(MINUTE);
  expect(stack.runs().filter(({ outcome }) => !outcome)).toMatchObject([{ position: { sentAt: second } }]);
});
