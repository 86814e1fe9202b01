/** The counts are exact. A change that moves one changes users' bills, and the figures in docs/performance.md. */
import { afterAll, beforeAll, expect, test } from "vitest";
import { countCosts } from "../../bench/counted/cost.ts";
import { countByGraph } from "../../bench/counted/growth.ts";
import { startCounted } from "../../bench/counted/system.ts";
import { scratchProjects } from "../support/project.ts";

const folder = scratchProjects()();
let system: Awaited<ReturnType<typeof startCounted>>;
let costs: Awaited<ReturnType<typeof countCosts>>;

beforeAll(async () => {
  system = await startCounted(folder);
  costs = await countCosts(system);
});
afterAll(() => system.runtime.stop());

test("a chained task costs two calls, two write units and no message", () => {
  expect(costs.chainedTask).toEqual({ calls: 2, writeUnits: 2, readUnits: 0, messages: 0 });
});

test("a 24 KB webhook and its one-task run cost 14 calls, 24 write units and two messages", () => {
  expect(costs.webhookRun).toMatchObject({ calls: 14, writeUnits: 24, messages: 2 });
});

test("a three-task run makes 18 calls and sends two messages", () => {
  expect(costs.threeTaskRun).toMatchObject({ calls: 18, messages: 2 });
});

test("a sweep costs the same with sleeping and waiting runs as with none", () => {
  const idle = { calls: 18, writeUnits: 0, readUnits: 9.5, messages: 0 };
  expect(costs.idleSweep).toMatchObject(idle);
  expect(costs.parkedSweep).toMatchObject(idle);
});

test("receiving a delivery and cancelling a run cost the same for 1,000 tasks as for one", async () => {
  const small = await countByGraph(system, 1);
  expect(small).toEqual({ ingressCalls: 4, cancelCalls: 15 });
  expect(await countByGraph(system, 1_000)).toEqual(small);
});
