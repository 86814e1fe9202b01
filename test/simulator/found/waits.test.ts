/** Faults in waits that the simulator found, each staged by hand. */
import { defineApp, hmacJson, limit, workflow } from "belay-workflows";
import { expect, it, vi } from "vitest";
import { MINUTE, SECOND, Stack } from "../../../bench/load/stack.ts";
import { markTask } from "../../../shared/engine/commands/edit-run.ts";
import { startRun } from "../../../shared/engine/commands/start-run.ts";
import { receiveDelivery } from "../../../shared/engine/deliveries/receive-delivery.ts";
import { advance } from "../../../shared/engine/runs/advance.ts";
import { storeDeployed } from "../../../shared/engine/store/releases.ts";
import { readHeader } from "../../../shared/engine/store/runs.ts";
import { listRuns } from "../../../shared/engine/views/run-list.ts";
import { readMail } from "../../../shared/model/runs/cancel.ts";
import { capsFor } from "../../../shared/model/topology.ts";
import { Machine } from "../../../shared/testing/machine.ts";
import { DAY, EPOCH } from "../timing.ts";
import { deliver, gh, machineOf, stateOf } from "./support.ts";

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

it("leaves a delivery for the next wait if a mark overtook the wait that had taken it", async () => {
  const flow = workflow("flow", { inputKey: "{id}" });
  const first = flow.wait("first", { for: [gh.on("ping")], timeout: "7d" });
  flow.wait("second", { after: [first], for: [gh.on("ping")], timeout: "7d" });
  const machine = machineOf(flow);
  const { ports } = machine;
  const id = await machine.act(() => startRun(ports, "flow", { input: { id: "a" } }, "test"));
  const header = await readHeader(ports, id);
  const woken = { ...header, run: readMail(header.run, [{ kind: "wake", unit: { task: "first" } }]).run };
  // The step has given the attempt its delivery, and is about to swap the header.
  async function put(item, expected) {
    if (item.sk === "run") await markTask(ports, id, { task: "first", state: "success" }, "test");
    return ports.runs.put(item, expected);
  }

  await machine.act(async () => {
    await deliver(ports, "ping");
    await advance({ ...ports, runs: { ...ports.runs, put } }, woken);
  });
  expect(await stateOf(ports, id, "first")).toMatchObject({ state: "success", reason: "marked" });
  expect(await stateOf(ports, id, "second")).toMatchObject({ state: "success" });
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

it("resumes no wait with a cancel that a release without its workflow received", async () => {
  const ship = vi.fn();
  const stack = new Stack({ caps: capsFor(10) });
  const hook = hmacJson("hook", { keyField: "key" });
  stack.deploy(defineApp({ webhooks: [hook], workflows: [] }));
  await stack.pass(2 * MINUTE);
  const other = stack.ports;
  const flow = workflow("flow", { on: [hook.on("open")], cancelOn: [hook.on("close")] });
  flow.task("ship", { after: [flow.wait("end", { for: [hook.on("close")], timeout: "1d" })], run: ship });
  stack.deploy(defineApp({ webhooks: [hook], workflows: [flow] }));
  await stack.deliver("open", "a");
  await stack.pass(5 * SECOND);

  const close = { webhook: "hook", deliveryId: "close", event: "close", key: "a", payload: {} };
  await stack.answer(receiveDelivery(other, close));
  await stack.pass(MINUTE);
  expect(stack.runs()[0].tasks.get("end").state).toBe("cancelled");
  expect(ship).not.toHaveBeenCalled();
});

it("takes no wake for a call that is still in line, in a step that thaws after the call has begun", async () => {
  const [child, flow] = [workflow("child"), workflow("flow")];
  child.sleep("nap", { for: "1m" });
  flow.call("call", { workflow: child, input: () => ({}), limit: limit("one", { max: 1 }) });
  const machine = new Machine(defineApp({ workflows: [flow, child] }), { now: EPOCH, secrets: {}, patienceMs: MINUTE });
  const { ports } = machine;
  const start = () => machine.act(() => startRun(ports, "flow", {}, "test"));
  const [, id] = [await start(), await start()];
  const header = await readHeader(ports, id);
  const stale = { ...header, run: readMail(header.run, [{ kind: "wake", unit: { task: "call" } }]).run };
  await machine.advance(90 * SECOND);

  await machine.act(() => advance(ports, stale));
  expect(await stateOf(ports, id, "call")).toMatchObject({ state: "waiting", attempt: 1 });
});

it.each([
  ["lacks the workflow", () => [], "cancelled"],
  ["lacks only the cancelOn", (spec) => [{ ...spec, cancelOn: [] }], "success"],
])("neither resumes nor cancels until a delivery's release, which %s, is stored", async (_, workflowsOf, state) => {
  const flow = workflow("flow", { on: [gh.on("push")], cancelOn: [gh.on("delete")] });
  flow.wait("wait", { for: [gh.on("delete")], timeout: "1h" });
  const machine = machineOf(flow);
  const { ports } = machine;
  const { manifest } = ports.deployed;
  const deployed = {
    ...ports.deployed,
    id: "newer",
    manifest: { ...manifest, workflows: workflowsOf(manifest.workflows[0]) },
  };
  const runs = async () => (await listRuns(ports, { limit: 10 })).items;
  await machine.act(() => deliver(ports, "push", EPOCH - 2 * SECOND));
  await machine.act(() => deliver({ ...ports, deployed }, "delete", EPOCH - SECOND));
  await machine.advance(MINUTE);
  expect(await runs()).toMatchObject([{ state: "running" }]);
  await machine.act(() => storeDeployed({ ...ports, deployed }));
  await machine.advance(10 * SECOND);
  expect(await runs()).toMatchObject([{ state }]);
});
