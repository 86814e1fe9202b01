/** The local runtime keeps a stack's caps and its functions' timeouts. */
import { afterAll, expect, it } from "vitest";
import { intercept, pausePoint, startSystem, until } from "../support/system.ts";

const source = `
  import { defineApp, workflow } from "belay-workflows";
  import { hold, note } from "./journal.ts";

  const slow = workflow("slow");
  slow.task("hold", { run: async ({ runId, signal }) => { note("began", { runId }); await hold(runId, signal); } });

  const stuck = workflow("stuck");
  stuck.task("spin", { run: () => { note("spinning", { pid: process.pid }); for (;;); } });

  const kept = workflow("kept");
  const up = kept.task("up", { run: () => {} });
  kept.sleep("serve", { after: [up], for: "10m" });
  kept.task("down", { teardownOf: up, run: () => {} });

  export default defineApp({ workflows: [slow, stuck, kept] });`;

const systems = [];
afterAll(() => Promise.all(systems.map((system) => system.stop())));

async function start(options) {
  const system = await startSystem({ source, ...options });
  systems.push(system);
  return system;
}

it("runs two tasks at once under a quota of 10, and still has room for a teardown", async () => {
  const system = await start({ quota: 10 });
  const { id: kept } = await system.start("kept");
  await system.waitForTask(kept, "serve", "waiting");
  const runs = await Promise.all([1, 2, 3].map(() => system.start("slow")));
  const began = () => system.journal({ event: "began" }).map(({ runId }) => runId);
  await until("two tasks to begin", () => began().length >= 2);

  await system.post(`/runs/${kept}/cancel`);
  await system.waitForTask(kept, "down", "success");
  expect(began()).toHaveLength(2);

  system.release(began()[0]);
  await until("the third task to begin", () => began().length === 3);
  expect(began().sort()).toEqual(runs.map(({ id }) => id).sort());
});

it("kills the code of a worker that passes its timeout", async () => {
  const system = await start({ timeoutsMs: { worker: 3_000 } });
  await system.start("stuck");
  const { pid } = await system.noted({ event: "spinning" });
  await until("the timeout", () => system.warnings.some((text) => /worker.*killed at its timeout of 3 s/.test(text)));
  expect(() => process.kill(pid, 0)).toThrow("ESRCH");
});

it("lets an invocation do nothing after its timeout, and brings its hint back", async () => {
  const pause = pausePoint();
  const done = { reads: 0, sends: 0 };
  const get = async (real, key) => {
    await pause.here();
    return real(key).finally(() => done.reads++);
  };
  const send = async () => void done.sends++;
  const system = await start({
    timeoutsMs: { apply: 2_000 },
    wrap: (name, ports) =>
      name === "apply"
        ? { ...ports, runs: intercept(ports.runs, { get }), queues: intercept(ports.queues, { send }) }
        : ports,
  });
  const { id } = await system.start("kept");
  await system.waitForTask(id, "serve", "waiting");

  // Whoever handles this hint reads the header, and then sends the run's timer again.
  await system.ports.queues.send([{ kind: "run", run: id, resend: true }]);
  await until("the hint to come back and be handled", () => done.sends === 1);
  const { reads } = done;
  pause.resume();
  await until("the first invocation to get its answer", () => done.reads > reads);
  // A round trip gives the first invocation time to go on, if it could.
  await system.run(id);
  expect(done).toEqual({ reads: reads + 1, sends: 1 });
});
