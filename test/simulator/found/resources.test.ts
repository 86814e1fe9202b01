/** Faults in resources and limits that the simulator found, each staged by hand. */
import { defineApp, defineTrigger, limit, workflow } from "belay-workflows";
import { expect, it, vi } from "vitest";
import { MINUTE, SECOND, Stack } from "../../../bench/load/stack.ts";
import { dropResource } from "../../../shared/engine/commands/drop-resource.ts";
import { clearTask, editRun } from "../../../shared/engine/commands/edit-run.ts";
import { resolveLeakByHand } from "../../../shared/engine/commands/leaks.ts";
import { startRun } from "../../../shared/engine/commands/start-run.ts";
import { handleHint } from "../../../shared/engine/dispatch/handle-hint.ts";
import { askForReview } from "../../../shared/engine/runs/review.ts";
import { completeClaim } from "../../../shared/engine/runs/take-over.ts";
import { read } from "../../../shared/engine/store/records.ts";
import { readHeader, runKey } from "../../../shared/engine/store/runs.ts";
import { slotPlace } from "../../../shared/engine/store/slots.ts";
import { listLeaks } from "../../../shared/engine/views/records.ts";
import { listResources } from "../../../shared/engine/views/resources.ts";
import { clear } from "../../../shared/model/runs/clear.ts";
import { capsFor } from "../../../shared/model/topology.ts";
import { Machine } from "../../../shared/testing/machine.ts";
import { EPOCH } from "../timing.ts";
import { deliver, gh, machineOf, running } from "./support.ts";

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

it.each(["succeeded", "failed"])("wakes a run that began to wait just as a drop that %s was ending", async (how) => {
  const up = vi.fn();
  const down = vi.fn(() => (how === "failed" ? Promise.reject(new Error("no")) : null));
  const flow = workflow("flow", { on: [gh.on("push")], cancelOn: [gh.on("delete")] });
  flow.task("down", { teardownOf: flow.task("up", { run: up }), keepFor: "1d", retries: 0, run: down });
  const machine = machineOf(flow);
  const { ports } = machine;
  await machine.act(() => deliver(ports, "push", EPOCH - 3 * SECOND));

  // The owner has read the slot, and is about to write that the drop is over.
  const { put } = ports.runs;
  const pause = vi.spyOn(ports.runs, "put").mockImplementation(async (item, expected) => {
    if (item.sk.startsWith("slot#") && down.mock.calls.length > 0) {
      pause.mockRestore();
      const send = ([hint]) => handleHint(ports, hint, Number.POSITIVE_INFINITY);
      await deliver({ ...ports, queues: { send } }, "push", EPOCH - SECOND);
      expect(up).toHaveBeenCalledOnce();
    }
    return put(item, expected);
  });
  await machine.act(() => deliver(ports, "delete", EPOCH - 2 * SECOND));
  expect(up).toHaveBeenCalledTimes(2);
});

it("sets the timer that comes to the front when a second review puts the first one off", async () => {
  const flow = workflow("flow");
  flow.task("down", { teardownOf: flow.task("up", { run: () => null }), keepFor: "90s", run: () => null });
  const machine = machineOf(flow);
  const { ports } = machine;
  const id = await machine.act(() => startRun(ports, "flow", {}, "test"));
  await machine.act(() => askForReview(ports, id));
  await machine.advance(50 * SECOND);
  const send = vi.spyOn(ports.queues, "send");
  await machine.act(() => askForReview(ports, id));
  const at = (await readHeader(ports, id)).run.outcome.at + 90 * SECOND;
  expect(send.mock.calls.flat(2)).toContainEqual({ kind: "run", run: id, at });
});

it("refuses to drop again while a job of the last drop's child may still be running", async () => {
  const start = vi.fn(() => "job").mockRejectedValueOnce(Object.assign(new Error("no answer"), { status: 504 }));
  const trigger = defineTrigger("job", { start, poll: () => ({ status: "success" }), onKill: () => {} });
  const [child, flow] = [workflow("child"), workflow("flow")];
  child.defer("job", { trigger });
  flow.call("down", { teardownOf: flow.task("up", { run: () => null }), keepFor: "1m", workflow: child });
  const machine = new Machine(defineApp({ workflows: [flow, child] }), { now: EPOCH, secrets: {}, patienceMs: MINUTE });
  const { ports } = machine;
  await machine.act(() => startRun(ports, "flow", {}, "test"));
  await machine.advance(5 * MINUTE);

  const [resource] = (await listResources(ports, { limit: 10 })).items;
  await expect(machine.act(() => dropResource(ports, resource.id, "test"))).rejects.toThrow("may still be running");
  expect(start).toHaveBeenCalledOnce();
});
