/** What a million tasks cost, with all that Belay does while they run and without the time that their own code takes. */
import { defineApp, type Handle, workflow } from "belay-workflows";
import { LIMITS } from "../../shared/model/limits.ts";
import { capsFor, QUOTAS } from "../../shared/model/topology.ts";
import { atMost, type Figure, noted, range, sum } from "../figure.ts";
import { dollarsOf, gbSecondsOf, LAMBDA_MS } from "../prices.ts";
import { DAY, MINUTE, SECOND, Stack } from "./stack.ts";
import { type Amounts, Usage } from "./storage.ts";

const GOAL_DOLLARS = 5;

/** Lines of a breakdown that come to less than this for a million tasks are not shown. */
const SHOWN_DOLLARS = 0.02;

type Build = (flow: ReturnType<typeof workflow>, work: (ms: number) => Promise<void>) => void;

function newStack(build: Build): Stack {
  const stack = new Stack({ caps: capsFor(QUOTAS.usual), loadMs: LAMBDA_MS.rest });
  const flow = workflow("priced");
  build(flow, async (ms) => {
    await stack.sleep(ms);
    // The task's own time is not Belay's cost.
    stack.usage.line("worker: time").gbSeconds -= gbSecondsOf("worker", ms);
  });
  stack.deploy(defineApp({ workflows: [flow] }));
  return stack;
}

/** What one run adds to the bill of a stack that stands idle for as long. */
async function usageOfRun(build: Build): Promise<Usage> {
  const [busy, idle] = [newStack(build), newStack(build)];
  const id = await busy.start("priced");
  await busy.until(() => busy.hasEnded(id), DAY);
  // Messages that were sent with a delay are paid for even if they come after the end.
  await busy.pass(15 * MINUTE);
  const state = busy.runs()[0]?.outcome?.state;
  if (state !== "success" || busy.troubles.length > 0) {
    throw new Error([`The run's outcome is ${state}.`, ...busy.troubles].join("\n"));
  }
  await idle.pass(busy.now - idle.now);
  return busy.usage.add(idle.usage, -1);
}

/** One more task in a chain: the difference between a chain of 45 and one of 5. */
export async function chainedTask(ms: number): Promise<Usage> {
  const chainOf = (length: number): Promise<Usage> =>
    usageOfRun((flow, work) => {
      let last: Handle<unknown> | undefined;
      for (const index of range(length))
        last = flow.task(`task_${index}`, { after: last ? [last] : [], run: () => work(ms) });
    });
  return new Usage().add(await chainOf(45), 1 / 40).add(await chainOf(5), -1 / 40);
}

/** One item's share of a run, at the default `maxParallel`. Times differ, since items that end together share calls. */
async function fannedOutItem(items: number, meanMs: number): Promise<Usage> {
  const usage = await usageOfRun((flow, work) => {
    flow.task("item", {
      each: () => range(items),
      run: ({ item }) => work(Math.round(meanMs * (0.5 + ((item * 7_919) % 1_000) / 1_000))),
    });
  });
  return new Usage().add(usage, 1 / items);
}

/** The dearest line first, each with how many of its calls, requests, invocations or GB-seconds one task takes. */
function breakdown({ lines }: Usage): Figure[] {
  const countOf = (line: Amounts): number =>
    line.calls || sum([line.writeUnits, line.queueRequests, line.invocations, line.gbSeconds]);
  return [...lines]
    .map(([name, line]) => noted(`  ${name} × ${Number(countOf(line).toPrecision(3))}`, dollarsOf(line) * 1e6))
    .filter(({ value }) => Math.abs(value) >= SHOWN_DOLLARS)
    .sort((a, b) => b.value - a.value);
}

export async function taskPriceFigures(): Promise<Figure[]> {
  const withGoal = (name: string, usage: Usage): Figure[] => [
    atMost(`${name}: dollars a million`, usage.dollars * 1e6, GOAL_DOLLARS),
    ...breakdown(usage),
  ];
  return [
    noted("Chained task of a second: dollars a million", (await chainedTask(SECOND)).dollars * 1e6),
    noted("Chained task of ten seconds: dollars a million", (await chainedTask(10 * SECOND)).dollars * 1e6),
    ...withGoal("Chained task of a minute", await chainedTask(MINUTE)),
    ...withGoal("Fanned-out item that does nothing", await fannedOutItem(LIMITS.items, 0)),
    ...withGoal("Fanned-out item of a minute", await fannedOutItem(2_000, MINUTE)),
  ];
}
