/** Faults around a teardown's leak that the simulator found, each staged by hand. */
import { defineApp, defineTrigger, limit, workflow } from "belay-workflows";
import { expect, it, vi } from "vitest";
import { MINUTE, Stack } from "../../../bench/load/stack.ts";
import { dropFrom } from "../../../shared/engine/commands/drop-resource.ts";
import { clearTask } from "../../../shared/engine/commands/edit-run.ts";
import { resolveLeakByHand, retryLeak } from "../../../shared/engine/commands/leaks.ts";
import { startRun } from "../../../shared/engine/commands/start-run.ts";
import { tendResource } from "../../../shared/engine/runs/ownership.ts";
import { leakPlace } from "../../../shared/engine/store/leaks.ts";
import { read } from "../../../shared/engine/store/records.ts";
import { readHeader } from "../../../shared/engine/store/runs.ts";
import { slotPlace } from "../../../shared/engine/store/slots.ts";
import { listLeaks } from "../../../shared/engine/views/records.ts";
import { capsFor } from "../../../shared/model/topology.ts";
import { machineOf, running } from "./support.ts";

const NO_ANSWER = Object.assign(new Error("no answer"), { status: 504 });
const INPUT = { input: { key: "a" } };

const openLeak = async (ports, kind) =>
  (await listLeaks(ports, { status: "open", limit: 10 })).items.find((leak) => leak.kind === kind);

/** A resource whose drop may have started a job. Gives the slot as it was during that drop. */
async function droppedInDoubt() {
  const slots = [];
  const start = vi.fn(async () => {
    slots.push(await read(slotPlace(machine.ports, { workflow: "flow", key: "a" })));
    throw NO_ANSWER;
  });
  const trigger = defineTrigger("job", { start, poll: running, onKill() {} });
  const flow = workflow("flow", { inputKey: "{key}" });
  flow.defer("down", { teardownOf: flow.task("up", { run() {} }), keepFor: "1m", trigger });
  const machine = machineOf(flow);
  await machine.act(() => startRun(machine.ports, "flow", INPUT, "test"));
  await machine.advance(5 * MINUTE);
  return { machine, start, during: slots[0] };
}

it("does not drop again beside a job, for an order that was given just before that job leaked", async () => {
  const { machine, start, during } = await droppedInDoubt();
  expect(during.value.resource.stage).toBe("dropping");
  await machine.act(() => dropFrom(machine.ports, during, "test"));
  await machine.advance(5 * MINUTE);
  expect(start).toHaveBeenCalledOnce();
});

it("keeps a leak's key through a retry that fails", async () => {
  const { machine } = await droppedInDoubt();
  const { id } = await openLeak(machine.ports, "start_unknown");
  await machine.act(() => retryLeak(machine.ports, id, "test"));
  await machine.advance(5 * MINUTE);
  expect((await read(leakPlace(machine.ports, id))).value).toMatchObject({ key: "a", retriedAt: expect.any(Number) });
});

it.each(["dropping", "ending"])(
  "leaves its place to a renamed run that took the resource while the owner's header said %s",
  async (stage) => {
    const stack = new Stack({ caps: capsFor(10) });
    function deploy(name, options) {
      const flow = workflow(name, { inputKey: "{key}", ...options });
      const up = flow.task("up", { limit: limit("one", { max: 1 }), run() {} });
      const keepFor = name === "old" ? "1m" : "1d";
      flow.task("down", { teardownOf: up, keepFor, retries: 0, run: () => Promise.reject(new Error("no")) });
      stack.deploy(defineApp({ workflows: [flow] }));
    }
    deploy("old", {});
    const { ports } = stack;
    const [spec] = ports.deployed.manifest.workflows;
    const id = await stack.answer(startRun(ports, "old", INPUT, "test"));
    await stack.pass(5 * MINUTE);
    const { run } = await stack.answer(readHeader(ports, id));
    expect(run).toMatchObject({ resource: { stage: "leaked" }, places: [{ limit: "one" }] });

    deploy("new", { formerly: ["old"] });
    await stack.answer(startRun(stack.ports, "new", INPUT, "test"));
    await stack.pass(5 * MINUTE);
    const after = await stack.answer(tendResource(ports, { ...run, resource: { ...run.resource, stage } }, spec));
    expect([after.resource, after.places]).toEqual([undefined, undefined]);
  },
);

it("keeps a teardown's leak open while a clear uses the setup that nothing will tear down", async () => {
  const up = vi.fn();
  const flow = workflow("flow");
  const setup = flow.task("up", { run: up });
  flow.sleep("use", { after: [setup], for: "10m" });
  const trigger = defineTrigger("stuck", { start: () => "job", poll: running, onKill() {} });
  flow.defer("down", { teardownOf: setup, trigger, timeout: "2m", stopDeadline: "1m" });
  const machine = machineOf(flow);
  const { ports } = machine;
  const id = await machine.act(() => startRun(ports, "flow", {}, "test"));
  await machine.advance(11 * MINUTE);
  await machine.act(() => clearTask(ports, id, { task: "use" }, "test"));
  await machine.advance(5 * MINUTE);
  expect(up).toHaveBeenCalledTimes(2);

  const resolve = async () => resolveLeakByHand(ports, (await openLeak(ports, "teardown")).id, "test");
  await expect(machine.act(resolve)).rejects.toThrow("is still using what down tears down");
  await machine.advance(10 * MINUTE);
  await machine.act(resolve);
  expect(await openLeak(ports, "teardown")).toBeUndefined();
});
