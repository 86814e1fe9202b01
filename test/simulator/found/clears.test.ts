/** Faults in clears and upgrades that the simulator found, each staged by hand. */
import { defineApp, defineTrigger, workflow } from "belay-workflows";
import { expect, it, vi } from "vitest";
import { MINUTE, SECOND, Stack } from "../../../bench/load/stack.ts";
import { manifestOf } from "../../../shared/authoring/manifest.ts";
import { clearTask, markTask } from "../../../shared/engine/commands/edit-run.ts";
import { startRun } from "../../../shared/engine/commands/start-run.ts";
import { advanceById } from "../../../shared/engine/runs/advance.ts";
import { readHeader } from "../../../shared/engine/store/runs.ts";
import { listAudit } from "../../../shared/engine/views/records.ts";
import { capsFor } from "../../../shared/model/topology.ts";
import { machineOf, running, stateOf } from "./support.ts";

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

it.each([
  ["task_clear", clearTask, { state: "waiting", attempt: 2 }],
  ["task_mark", markTask, { state: "success", attempt: 1 }],
])(
  "makes and audits a %s once, though a step comes between its swap and the SDK's repeat",
  async (event, act, cell) => {
    const flow = workflow("flow");
    flow.sleep("nap", { for: "1d" });
    const machine = machineOf(flow);
    const { ports } = machine;
    const id = await machine.act(() => startRun(ports, "flow", {}, "test"));
    const put = vi.fn(ports.runs.put).mockImplementationOnce(async (item, expected) => {
      await ports.runs.put(item, expected);
      await advanceById(ports, id, {});
      return ports.runs.put(item, expected);
    });
    await machine.act(() =>
      act({ ...ports, runs: { ...ports.runs, put } }, id, { task: "nap", state: "success" }, "test"),
    );
    expect(await stateOf(ports, id, "nap")).toMatchObject(cell);
    expect((await listAudit(ports, { limit: 10 })).items.filter((entry) => entry.event === event)).toHaveLength(1);
  },
);

it("sets the next timer when a clear removes the earliest", async () => {
  const flow = workflow("flow");
  const run = vi.fn().mockRejectedValueOnce(new Error("no"));
  flow.task("flaky", { retries: 1, retryDelay: "1m", run });
  flow.sleep("nap", { for: "5m" });
  const machine = machineOf(flow);
  const { ports } = machine;
  const id = await machine.act(() => startRun(ports, "flow", {}, "test"));
  await machine.act(() => clearTask(ports, id, { task: "nap" }, "test"));
  const send = vi.spyOn(ports.queues, "send");
  await machine.act(() => clearTask(ports, id, { task: "flaky" }, "test"));
  const { at } = await stateOf(ports, id, "nap");
  expect(send.mock.calls.flat(2)).toContainEqual({ kind: "run", run: id, at });
});
