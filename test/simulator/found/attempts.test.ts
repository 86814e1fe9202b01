/** Faults in attempts and their leaks that the simulator found, each staged by hand. */

import { once } from "node:events";
import { defineApp, defineTrigger, workflow } from "belay-workflows";
import { expect, it, vi } from "vitest";
import { MINUTE, SECOND, Stack } from "../../../bench/load/stack.ts";
import { conclude } from "../../../shared/engine/attempts/remote/visit.ts";
import { cancelRun } from "../../../shared/engine/commands/cancel-run.ts";
import { retryLeak } from "../../../shared/engine/commands/leaks.ts";
import { startRun } from "../../../shared/engine/commands/start-run.ts";
import { withNewPass } from "../../../shared/engine/runs/find-delivery.ts";
import { visitHints } from "../../../shared/engine/send-hints.ts";
import { readAttempt, reviseAttempt } from "../../../shared/engine/store/attempts.ts";
import { listLeaks } from "../../../shared/engine/views/records.ts";
import { TIMING } from "../../../shared/model/timing.ts";
import { capsFor } from "../../../shared/model/topology.ts";
import { EPOCH } from "../timing.ts";
import { machineOf, running } from "./support.ts";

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

it("opens no leak when a poller that has lost its lease gives up on a job that its successor saw stop", async () => {
  const flow = workflow("flow");
  flow.sleep("any", { for: "1s" });
  const machine = machineOf(flow);
  const attempt = { id: "a".repeat(32), run: "b".repeat(20), kind: "defer", end: { state: "cancelled", at: EPOCH } };
  const hold = { attempt, isOurs: false, decide: async () => false };
  await conclude({ ports: machine.ports, hold }, { state: "failed", error: "Not seen to stop.", leak: true });
  expect((await listLeaks(machine.ports, { status: "open", limit: 10 })).items).toEqual([]);
});

it("keeps the wait after another poller's onKill when a thawed poller reports an earlier call", async () => {
  const onKill = vi.fn(({ signal }) => once(signal, "abort").then(() => signal.throwIfAborted()));
  const trigger = defineTrigger("stuck", { start: () => "job", poll: running, onKill });
  const flow = workflow("flow");
  flow.defer("job", { trigger, timeout: "1m", onKillTimeout: "1s", stopDeadline: "1h" });
  const machine = machineOf(flow);
  const { ports } = machine;

  // Just before the first call is reported, another poller reports one of its own.
  const { put } = ports.runs;
  const pause = vi.spyOn(ports.runs, "put").mockImplementation(async (item, expected) => {
    if (JSON.stringify(item).includes("killAgainAt")) {
      pause.mockRestore();
      const seen = await readAttempt(ports, item.pk.split("#")[1]);
      const trigger = { ...seen.value.trigger, killAgainAt: ports.clock.now() + 10 * MINUTE };
      await reviseAttempt(ports, seen.value, seen, (attempt) => ({ ...attempt, trigger }));
    }
    return put(item, expected);
  });
  await machine.act(() => startRun(ports, "flow", {}, "test"));
  await machine.advance(10 * MINUTE);
  expect(onKill).toHaveBeenCalledOnce();
  await machine.advance(5 * MINUTE);
  expect(onKill.mock.calls.length).toBeGreaterThan(1);
});
