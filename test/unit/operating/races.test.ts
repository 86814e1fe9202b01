/** An operator's commands and `onLeak`, with a rival or a crash forced in at the worst moment. */
import { defineApp, workflow } from "belay-workflows";
import { expect, test } from "vitest";
import { cancelRun } from "../../../shared/engine/commands/cancel-run.ts";
import { retryRun } from "../../../shared/engine/commands/edit-run.ts";
import { startRun } from "../../../shared/engine/commands/start-run.ts";
import { upgradeRun } from "../../../shared/engine/commands/upgrade-run.ts";
import { handleHint } from "../../../shared/engine/dispatch/handle-hint.ts";
import { showRun } from "../../../shared/engine/views/run.ts";
import { fail, machineOf } from "./support.ts";

const HOUR = 3_600_000;

function appOf(define, options = {}) {
  const flow = workflow("flow");
  define(flow);
  return defineApp({ workflows: [flow], ...options });
}

const start = (machine) => machine.act(() => startRun(machine.ports, "flow", {}, "test"));

/** Ports on which `rival` acts just before the first write of a header. */
function beforeWrite(ports, rival) {
  let pending = rival;
  const delayed =
    (method) =>
    async (target, ...rest) => {
      const act = target.sk === "run" ? pending : undefined;
      if (act) pending = undefined;
      await act?.();
      return ports.runs[method](target, ...rest);
    };
  return { ...ports, runs: { ...ports.runs, put: delayed("put"), update: delayed("update") } };
}

test("a cancel spares a run that stops matching between its read and its write", async () => {
  const app = appOf((flow) => flow.sleep("nap", { for: "1h" }));
  const machine = machineOf(app);
  const id = await start(machine);
  machine.deploy(app);
  const ports = beforeWrite(machine.ports, () => upgradeRun(machine.ports, id, {}, "rival"));
  await expect(cancelRun(ports, id, { onlyIf: { release: "test" } }, "test")).rejects.toThrow("no longer matches");
  expect((await showRun(machine.ports, id)).state).toBe("running");
});

test("of two bulk retries at once, one is refused", async () => {
  const machine = machineOf(appOf((flow) => flow.task("deploy", { run: fail })));
  const id = await start(machine);
  const retry = (ports) => retryRun(ports, id, { onlyIf: { state: "failed" } }, "test");
  await expect(retry(beforeWrite(machine.ports, () => retry(machine.ports)))).rejects.toThrow("no longer matches");
  await machine.advance(0);
  expect((await showRun(machine.ports, id)).tasks[0].attempts).toHaveLength(2);
});

/** A leak whose hint was lost, as when the process that recorded it died. */
async function leakWithLostHint() {
  const calls: string[] = [];
  const define = (flow) => flow.task("down", { teardownOf: flow.task("up", { run() {} }), retries: 0, run: fail });
  const machine = machineOf(appOf(define, { onLeak: ({ leakId }) => calls.push(leakId) }));
  const { queues } = machine.ports;
  const send = queues.send.bind(queues);
  let hint: object | undefined;
  queues.send = (hints) => {
    hint ??= hints.find(({ kind }) => kind === "leak");
    return send(hints.filter(({ kind }) => kind !== "leak"));
  };
  await start(machine);
  queues.send = send;
  expect(calls).toEqual([]);
  return { machine, calls, handle: (ports) => handleHint(ports, hint, Number.POSITIVE_INFINITY) };
}

test("onLeak is called once though its hint is lost", async () => {
  const { machine, calls } = await leakWithLostHint();
  await machine.advance(HOUR);
  expect(calls).toHaveLength(1);
});

test("onLeak is called once though three workers get its hint together", async () => {
  const { machine, calls, handle } = await leakWithLostHint();
  const workers = Promise.all([1, 2, 3].map(() => handle(machine.ports)));
  await machine.advance(HOUR);
  await workers;
  expect(calls).toHaveLength(1);
});

test("onLeak is called once though a worker dies after claiming the call", async () => {
  const { machine, calls, handle } = await leakWithLostHint();
  await expect(handle({ ...machine.ports, runner: { open: fail } })).rejects.toThrow("It is stuck.");
  await machine.advance(HOUR);
  expect(calls).toHaveLength(1);
});
