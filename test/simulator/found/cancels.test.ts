/** Faults in cancels that the simulator found, each staged by hand. */
import { defineApp, defineTrigger, hmacJson, workflow } from "belay-workflows";
import { expect, it, vi } from "vitest";
import { MINUTE, SECOND, Stack } from "../../../bench/load/stack.ts";
import { cancelRun } from "../../../shared/engine/commands/cancel-run.ts";
import { clearTask, editRun } from "../../../shared/engine/commands/edit-run.ts";
import { startRun } from "../../../shared/engine/commands/start-run.ts";
import { receiveDelivery } from "../../../shared/engine/deliveries/receive-delivery.ts";
import { postMail, readHeader, swapHeader } from "../../../shared/engine/store/runs.ts";
import { listRuns } from "../../../shared/engine/views/run-list.ts";
import { WHOLE_RUN } from "../../../shared/model/runs/cancel.ts";
import { moveTo } from "../../../shared/model/runs/cell.ts";
import { withCells } from "../../../shared/model/runs/run.ts";
import { capsFor } from "../../../shared/model/topology.ts";
import { EPOCH } from "../timing.ts";
import { deliver, gh, machineOf, running, stateOf } from "./support.ts";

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

it.each(["before", "after"])("cancels a run that starts under a new name %s the cancel is stored", async (when) => {
  const flow = workflow("flow", { on: [gh.on("push")], cancelOn: [gh.on("delete")], concurrency: "allow" });
  flow.sleep("serve", { for: "1d" });
  const machine = machineOf(flow);
  const { ports } = machine;
  const send = (to, event, name, sentAt) => {
    const about = { key: `${name}#1`, project: { id: "1", name }, payload: {} };
    return receiveDelivery(to, { webhook: "github", deliveryId: `${event}-${sentAt}`, event, sentAt, ...about });
  };
  // The cancel has been spelled, and not yet stored, when the first delivery with the new name comes and goes.
  async function putAll(swaps) {
    const later = { ...ports, clock: { ...ports.clock, now: () => EPOCH + 1 } };
    await send(later, when === "before" ? "push" : "ping", "site", EPOCH - 2 * SECOND);
    return ports.inbox.putAll(swaps);
  }
  await machine.act(() => send({ ...ports, inbox: { ...ports.inbox, putAll } }, "delete", "web", EPOCH - SECOND));
  await machine.act(() => send(ports, "push", "site", EPOCH - 3 * SECOND));

  const { items } = await listRuns(ports, { limit: 10 });
  expect(items.map(({ state }) => state)).toEqual(when === "before" ? ["cancelled", "cancelled"] : ["cancelled"]);
});
