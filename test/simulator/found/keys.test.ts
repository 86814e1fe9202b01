/** Faults in runs that share a key that the simulator found, each staged by hand. */
import { defineApp, defineTrigger, workflow } from "belay-workflows";
import { expect, it, vi } from "vitest";
import { MINUTE, SECOND, Stack } from "../../../bench/load/stack.ts";
import { clearTask, editRun } from "../../../shared/engine/commands/edit-run.ts";
import { startRun } from "../../../shared/engine/commands/start-run.ts";
import { handleHint } from "../../../shared/engine/dispatch/handle-hint.ts";
import { admit } from "../../../shared/engine/runs/admit.ts";
import { noteSkip } from "../../../shared/engine/runs/unskip.ts";
import { readLinks, writeLink } from "../../../shared/engine/store/keys.ts";
import { read } from "../../../shared/engine/store/records.ts";
import { readHeader } from "../../../shared/engine/store/runs.ts";
import { slotPlace } from "../../../shared/engine/store/slots.ts";
import { mayMakeCheck } from "../../../shared/model/github/report.ts";
import { clear } from "../../../shared/model/runs/clear.ts";
import { capsFor } from "../../../shared/model/topology.ts";
import { EPOCH } from "../timing.ts";
import { deliver, gh, machineOf, running, stateOf } from "./support.ts";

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

it("makes no check for a run that may yet be skipped, which would keep the older run from making its own", () => {
  const queued = (concurrency) => mayMakeCheck({ phase: "unscreened", concurrency });
  expect([queued("skip"), queued("queue")]).toEqual([false, true]);
  expect(mayMakeCheck({ phase: "admitted", concurrency: "skip" })).toBe(true);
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

function stackThatSkips() {
  const flow = workflow("flow", { on: [gh.on("push")], cancelOn: [gh.on("release")], concurrency: "skip" });
  flow.sleep("serve", { for: "1d" });
  const stack = new Stack({ caps: capsFor(10) });
  stack.deploy(defineApp({ webhooks: [gh], workflows: [flow] }));
  return stack;
}

it("still gives a skipped delivery its new run after a slow step skips another for a holder that is long gone", async () => {
  const stack = stackThatSkips();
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
  const stack = stackThatSkips();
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

it("gives a skipped reopen its run when the teardown that held it up has outlasted the close's retention", async () => {
  const up = vi.fn();
  const flow = workflow("flow", { on: [gh.on("push")], cancelOn: [gh.on("delete")], concurrency: "skip" });
  const setup = flow.task("up", { run: up });
  flow.sleep("serve", { after: [setup], for: "1d" });
  flow.sleep("down", { teardownOf: setup, for: "9d" });
  const machine = machineOf(flow);
  machine.ports.retentionMs = 7 * 24 * 60 * MINUTE;
  await machine.act(() => deliver(machine.ports, "push", EPOCH - SECOND));
  await machine.act(() => deliver(machine.ports, "delete", EPOCH));
  await machine.advance(8 * 24 * 60 * MINUTE);
  await machine.act(() => deliver(machine.ports, "push", EPOCH + SECOND));
  expect(up).toHaveBeenCalledOnce();
  await machine.advance(25 * 60 * MINUTE);
  expect(up).toHaveBeenCalledTimes(2);
});
