/** A delivery goes first to the function that may run its task or its teardown. That must never hold it up for long. */
import { defineApp, defineTrigger, hmacJson, workflow } from "belay-workflows";
import { afterEach, expect, it, vi } from "vitest";
import { countInARow } from "../../bench/load/in-a-row.ts";
import { MINUTE, SECOND, Stack } from "../../bench/load/stack.ts";
import { attemptRef } from "../../shared/engine/store/ids.ts";
import { showRun } from "../../shared/engine/views/run.ts";
import { TIMING } from "../../shared/model/timing.ts";
import { capsFor } from "../../shared/model/topology.ts";

const hook = hmacJson("hook", { keyField: "key" });
const named = (id, more = {}) => workflow(id, { on: [hook.on(id)], cancelOn: [hook.on("close")], ...more });

let stack: Stack;
afterEach(() => expect(stack?.troubles ?? []).toEqual([]));

/** A new account whose two workers and two cleanups are all taken for ten minutes. */
async function busyAccount(...workflows) {
  stack = new Stack({ caps: capsFor(10) });
  const long = () => stack.sleep(10 * MINUTE);
  const [works, cleans] = [named("works"), named("cleans")];
  works.task("work", { run: long });
  const up = cleans.task("up", { run() {} });
  cleans.sleep("serve", { after: [up], for: "1s" });
  cleans.task("down", { teardownOf: up, run: long });
  stack.deploy(defineApp({ webhooks: [hook], workflows: [works, cleans, ...workflows] }));
  return async () => {
    for (const key of ["a", "b"]) await stack.deliver("cleans", key);
    await stack.pass(5 * SECOND);
    for (const key of ["c", "d"]) await stack.deliver("works", key);
    await stack.pass(5 * SECOND);
    expect([stack.backlog("worker"), stack.backlog("cleanup")]).toEqual([2, 2]);
  };
}

const runsOn = (key) => stack.runs().filter((run) => run.key === key);

/** The counts are exact. A change that moves one changes the figures in docs/performance.md. */
it("has these calls and hops in a row", async () => {
  expect(await countInARow()).toEqual({
    firstTask: { calls: 6, hops: 1 },
    nextTask: { calls: 2, hops: 0 },
    teardown: { calls: 7, hops: 1 },
    keptTeardown: { calls: 9, hops: 1 },
  });
});

it("creates a run a second after its delivery while every worker is taken, and runs its task once", async () => {
  const run = vi.fn();
  const flow = named("flow");
  flow.task("first", { run });
  await (await busyAccount(flow))();

  await stack.deliver("flow", "pr");
  expect(await stack.until(() => runsOn("pr").length > 0, MINUTE)).toBeLessThan(TIMING.headStart + 100);
  expect(run).not.toHaveBeenCalled();
  await stack.pass(11 * MINUTE);
  expect(runsOn("pr")).toMatchObject([{ outcome: { state: "success" } }]);
  expect(run).toHaveBeenCalledOnce();
});

it.each([
  ["a close, while every cleanup is taken, within the head start", "close", TIMING.headStart + 100],
  ["a push that replaces it, while every worker is taken, at once", "flow", 150],
])("cancels a run for %s", async (_, event, withinMs) => {
  const flow = named("flow", { concurrency: "replace" });
  const up = flow.task("up", { run() {} });
  flow.sleep("serve", { after: [up], for: "1d" });
  flow.task("down", { teardownOf: up, run() {} });
  const fill = await busyAccount(flow);
  await stack.deliver("flow", "pr");
  await fill();

  await stack.deliver(event, "pr");
  expect(await stack.until(() => runsOn("pr").some(({ stop }) => stop), MINUTE)).toBeLessThan(withinMs);
});

it("shows a task as running while its claim is only in the header, and stops it then too", async () => {
  const stopped = vi.fn();
  const flow = named("flow");
  flow.task("first", { run: ({ signal }) => stack.sleep(MINUTE, signal).then(stopped) });
  stack = new Stack({ caps: capsFor(10), loadMs: 0, timing: { stopCheck: 10 * SECOND } });
  stack.deploy(defineApp({ webhooks: [hook], workflows: [flow] }));
  await stack.deliver("flow", "pr");
  await stack.pass(SECOND);
  const task = async () => (await stack.answer(showRun(stack.ports, runsOn("pr")[0].id))).tasks[0];
  expect(stack.stores.runs.scan().filter(({ sk }) => sk === "attempt")).toEqual([]);
  expect(await task()).toMatchObject({ state: "running", startedAt: expect.any(String) });

  await stack.deliver("close", "pr");
  await stack.pass(SECOND);
  expect(await task()).toMatchObject({ state: "stopping" });
  await stack.pass(10 * SECOND);
  expect([(await task()).state, stopped.mock.calls.length]).toEqual(["cancelled", 1]);
});

it("starts nothing a second time for a hint that makes up an attempt's id", async () => {
  const [run, start] = [vi.fn(() => stack.sleep(MINUTE)), vi.fn(() => "job")];
  const flow = named("flow");
  flow.task("code", { run });
  flow.defer("job", { trigger: defineTrigger("job", { start, poll: () => ({ status: "running" }), onKill() {} }) });
  stack = new Stack({ caps: capsFor(1_000) });
  stack.deploy(defineApp({ webhooks: [hook], workflows: [flow] }));
  await stack.deliver("flow", "pr");
  await stack.pass(5 * SECOND);

  const [spec] = stack.ports.deployed.manifest.workflows;
  const madeUp = (task, digit) => ({ ...attemptRef(runsOn("pr")[0], spec, { task }, 1), id: digit.repeat(32) });
  await stack.ports.queues.send([
    { kind: "work", attempt: madeUp("code", "a") },
    { kind: "poll", attempt: madeUp("job", "b"), cleanup: true },
  ]);
  await stack.pass(5 * SECOND);
  expect([run.mock.calls.length, start.mock.calls.length]).toEqual([1, 1]);
  expect([...runsOn("pr")[0].tasks.values()].map(({ state }) => state)).toEqual(["active", "active"]);
});
