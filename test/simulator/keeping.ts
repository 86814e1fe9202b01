/** Gives generated apps resources and limits, and changes those from one release to the next. */

import { withKeeping } from "../../shared/authoring/specs/keeping.ts";
import { checkLimits } from "../../shared/authoring/specs/limit.ts";
import { Reader } from "../../shared/authoring/specs/reader.ts";
import { findCycle, graphOf } from "../../shared/model/app/graph.ts";
import {
  findLimit,
  type LimitSpec,
  type Manifest,
  type Release,
  type TaskSpec,
  type WorkflowSpec,
} from "../../shared/model/app/manifest.ts";
import { findDeadlock } from "../../shared/model/runs/holds.ts";
import { onlyWaits } from "../../shared/model/runs/kinds.ts";
import type { Dice } from "./dice.ts";
import { isLoad } from "./loads.ts";
import { firstName } from "./naming.ts";
import { keptIn } from "./scope.ts";
import { SECOND } from "./timing.ts";

const LIMIT_NAMES = ["few", "fewer"] as const;

const doesWork = (task: TaskSpec): boolean => !onlyWaits(task);

/** Whether an author could deploy it. The product's own load checks decide, so all that they let through must work. */
export function loads(manifest: Manifest): boolean {
  const mistakes: string[] = [];
  const reader = new Reader("The app", {}, mistakes);
  for (const workflow of manifest.workflows) withKeeping(reader, workflow);
  checkLimits(reader, manifest);
  return mistakes.length === 0 && !manifest.workflows.some((workflow) => findCycle(graphOf(workflow)));
}

/** The load checks see one release. G12 assumes that its limits cannot deadlock with unfinished runs of earlier ones either. */
export function mayDeadlockOldRuns(next: Manifest, releases: readonly Release[]): boolean {
  const all = [next, ...releases.map(({ manifest }) => manifest).reverse()];
  const workflows = all.flatMap(({ workflows }, n) =>
    workflows.map((workflow) => ({
      ...workflow,
      id: `${workflow.id}@${n}`,
      formerly: undefined,
      tasks: workflow.tasks.map((task) =>
        task.kind === "call" ? { ...task, workflow: `${task.workflow}@${n}` } : task,
      ),
    })),
  );
  const limits = all.flatMap(({ limits }) => limits ?? []);
  const inheriting = all.flatMap((old) => old.workflows).map((old) => withPlaceOf(old, next));
  return [workflows, ...inheriting].some((workflows) => findDeadlock({ ...next, workflows, limits }));
}

/** A kept resource holds its place while the next run on its key waits for another, as if that run held it. */
function withPlaceOf(old: WorkflowSpec, { workflows }: Manifest): WorkflowSpec[] {
  const setupOf = (workflow: WorkflowSpec) => workflow.tasks.find(({ id }) => id === keptIn(workflow)?.teardownOf);
  const limit = setupOf(old)?.limit;
  return workflows.map((workflow) => {
    const setup = setupOf(workflow);
    if (!limit || !setup?.limit || firstName(workflow.id) !== firstName(old.id)) return workflow;
    if (limit === setup.limit) return workflow;
    // The old place comes first, and is held until all that follows the new setup has ended.
    const held = { ...setup, id: "$held", after: [], limit };
    const release = { ...(keptIn(workflow) as TaskSpec), id: "$release", teardownOf: held.id, keepForMs: undefined };
    const tasks = workflow.tasks.map((task) => (task === setup ? { ...task, after: [...task.after, held.id] } : task));
    return { ...workflow, tasks: [held, ...tasks, release] };
  });
}

/** Makes one of its tasks the setup of a resource, if any can be. `long` outlasts the calm. */
export function withResource(
  dice: Dice,
  workflow: WorkflowSpec,
  long: number,
  teardownOf: (setup: string) => TaskSpec,
): WorkflowSpec {
  const able = workflow.tasks.filter((task) => doesWork(task) && !task.teardownOf);
  if (able.length === 0) return workflow;
  // Most runs should get as far as the setup.
  const chosen = dice.chance(0.6) ? (able[0] as TaskSpec) : dice.pick(able);
  const setup = { ...chosen, each: undefined, interruptible: dice.chance(0.5) };
  const keepForMs = dice.pick([2 * SECOND, 20 * SECOND, long, long, long]);
  const tasks = [
    ...workflow.tasks.map((task) => (task === chosen ? setup : task)),
    { ...teardownOf(setup.id), keepForMs, isRollback: undefined },
  ];
  return findCycle(graphOf({ tasks })) ? workflow : { ...workflow, concurrency: "replace", tasks };
}

function generateLimit(dice: Dice, name: string): LimitSpec {
  const bounds = dice.weighted({ max: 4, rate: 1, both: 2 });
  return {
    name,
    max: bounds === "rate" ? undefined : dice.pick([1, 1, 1, 2, 3]),
    rate: bounds === "max" ? undefined : { starts: dice.between(1, 3), perMs: dice.pick([3 * SECOND, 15 * SECOND]) },
  };
}

/** An app has just the limits that its tasks take. */
export function withLimitsInUse(manifest: Manifest): Manifest {
  const taken = manifest.workflows.flatMap(({ tasks }) => tasks.map(({ limit }) => limit));
  const limits = manifest.limits?.filter(({ name }) => taken.includes(name));
  return { ...manifest, limits: limits?.length ? limits : undefined };
}

/** Deals limits to tasks afresh, to fewer each time, until no tasks could wait for one another. */
export function withLimits(dice: Dice, manifest: Manifest, share = 0.7): Manifest {
  const limits = LIMIT_NAMES.map(
    (name) => manifest.limits?.find((limit) => limit.name === name) ?? generateLimit(dice, name),
  );
  const workflows = manifest.workflows.map((workflow) => {
    if (isLoad(workflow)) return workflow;
    const deal = (task: TaskSpec): TaskSpec => {
      const takes = doesWork(task) && !task.teardownOf && dice.chance(share);
      return { ...task, limit: takes ? LIMIT_NAMES[dice.chance(0.8) ? 0 : 1] : undefined };
    };
    return { ...workflow, tasks: workflow.tasks.map(deal) };
  });
  const next = withLimitsInUse({ ...manifest, limits, workflows });
  return loads(next) ? next : withLimits(dice, manifest, share * 0.97);
}

function renamed(dice: Dice, workflow: WorkflowSpec): WorkflowSpec {
  const kept = keptIn(workflow);
  const suffix = `v${dice.between(0, 9999)}`;
  const name = (id: string): string => (id === kept?.id || id === kept?.teardownOf ? id + suffix : id);
  const tasks = workflow.tasks.map((task) => ({
    ...task,
    id: name(task.id),
    after: task.after.map(name),
    teardownOf: task.teardownOf && name(task.teardownOf),
  }));
  return { ...workflow, tasks };
}

/** An author who removes `keepFor` also loses the `replace` that came with it, unless it was written out. */
function keepingNothing(dice: Dice, workflow: WorkflowSpec): WorkflowSpec {
  if (!keptIn(workflow)) return workflow;
  const tasks = workflow.tasks.map((task) => ({ ...task, keepForMs: undefined }));
  return { ...workflow, tasks, concurrency: dice.pick(["replace", undefined] as const) };
}

/** The next release's manifest, which differs in its resources or limits. `first` is what a rollback returns to. */
export function changeKeeping(dice: Dice, manifest: Manifest, first: Manifest): Manifest {
  const keeps = Number(manifest.workflows.some(keptIn));
  const limited = Number(manifest.limits !== undefined);
  const inEach = (edit: typeof renamed): Manifest => ({
    ...manifest,
    workflows: manifest.workflows.map((workflow) => edit(dice, workflow)),
  });
  const changes = {
    rename: () => inEach(renamed),
    keepNothing: () => inEach(keepingNothing),
    renumber: () => ({ ...manifest, limits: manifest.limits?.map(({ name }) => generateLimit(dice, name)) }),
    deal: () => withLimits(dice, manifest),
    rollBack: () => {
      const workflows = manifest.workflows.map((workflow) => {
        const { tasks, concurrency } = first.workflows.find(({ id }) => id === firstName(workflow.id)) ?? workflow;
        return { ...workflow, tasks, concurrency };
      });
      // A workflow that came later stays as it is, and may take a limit that the first release lacks.
      const limits = LIMIT_NAMES.flatMap((name) => findLimit(first, name) ?? findLimit(manifest, name) ?? []);
      return withLimitsInUse({ ...manifest, workflows, limits });
    },
  };
  const weights = { rename: 3 * keeps, keepNothing: 3 * keeps, renumber: 4 * limited, deal: 2 * limited, rollBack: 1 };
  return changes[dice.weighted(weights)]();
}
