/** What an item costs when a fan-out of child workflows goes past one run's 10,000. */
import { defineApp, workflow } from "belay-workflows";
import { LIMITS } from "../../shared/model/limits.ts";
import { capsFor, QUOTAS } from "../../shared/model/topology.ts";
import { atMost, type Figure, noted, range } from "../figure.ts";
import { DAY, Stack } from "./stack.ts";

const AMOUNTS = [
  ["calls", "DynamoDB calls"],
  ["writeUnits", "write units"],
  ["dollars", "millionths of a dollar"],
] as const;

type PerItem = Readonly<Record<(typeof AMOUNTS)[number][0], number>>;

/** The children run one after another, so that each has all the workers, as a single child has. */
async function costOfChildren(children: number, items: number): Promise<PerItem> {
  const stack = new Stack({ caps: capsFor(QUOTAS.usual), loadMs: 0 });
  let done = 0;
  const child = workflow("child");
  child.task("item", { each: () => range(items), maxParallel: 200, run: () => void done++ });
  const parent = workflow("parent");
  parent.call("part", { each: () => range(children), maxParallel: 1, workflow: child });
  stack.deploy(defineApp({ workflows: [parent, child] }));

  const id = await stack.start("parent");
  await stack.until(() => stack.hasEnded(id), DAY);
  if (stack.troubles.length > 0 || done !== children * items) {
    throw new Error([`${done} of ${children * items} items ran.`, ...stack.troubles].join("\n"));
  }
  const { usage } = stack;
  return {
    calls: usage.total("calls") / done,
    writeUnits: usage.writeUnits / done,
    dollars: (usage.dollars * 1e6) / done,
  };
}

const CHILDREN = 100;

export async function childrenFigures(): Promise<Figure[]> {
  const [one, many] = [await costOfChildren(1, LIMITS.items), await costOfChildren(CHILDREN, LIMITS.items)];
  return AMOUNTS.flatMap(([amount, name]) => [
    noted(`One child of ${LIMITS.items} items: ${name} an item`, one[amount]),
    atMost(`${CHILDREN} such children: ${name} an item, as a multiple of that`, many[amount] / one[amount], 1.01),
  ]);
}
