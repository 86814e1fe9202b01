/**
 * The rule of clear: a run that succeeds has done all its work, with its setups in place, and nothing that an operator
 * repeats undoes a later cancel unasked.
 *
 * This file is the first half. It says what must run again when an operator names a task:
 *
 * 1. The task, and all that is downstream of it.
 * 2. All that a stop of the run cut short or skipped.
 * 3. The teardown of each setup that any of these is or follows, and what follows that teardown.
 * 4. If that teardown has already begun, the setup, and the tasks on the way from it.
 * 5. Each task that has been rolled back, since the run may now succeed.
 *
 * Rollbacks that were not needed are left out once the run has given back the place under which one of them would run.
 *
 * The second half is in `reopen`, in clear.ts.
 */
import { ancestorsOf, downstreamOf, type Graph, graphOf, taskOf } from "../app/graph.ts";
import type { WorkflowSpec } from "../app/manifest.ts";
import { heedsFrom } from "./cancel.ts";
import { type Cell, indexesWhere, type Unit } from "./cell.ts";
import { hasFailedWork, itemsOf } from "./readiness.ts";
import { type Run, taskCell } from "./run.ts";

export interface Work {
  /** These start over. A fan-out among them gets a new list. */
  readonly tasks: ReadonlySet<string>;
  /** The fan-outs of which only these items run again. */
  readonly items: ReadonlyMap<string, ReadonlySet<number>>;
}

/** A teardown, with the tasks that use what its setup built. */
interface Bracket {
  readonly teardown: string;
  readonly setup: string;
  /** What the teardown waits for. */
  readonly scope: readonly string[];
  /** The setup, and the tasks of the scope that are downstream of it. */
  readonly inside: ReadonlySet<string>;
  /** The teardown has begun, so what the setup built may be gone. */
  readonly isClosed: boolean;
}

function bracketsOf(run: Run, workflow: WorkflowSpec): Bracket[] {
  const graph = graphOf(workflow);
  return [...graph.scopes].map(([teardown, scope]) => {
    const setup = taskOf(workflow, teardown).teardownOf as string;
    const downstream = downstreamOf(graph, setup);
    const { state, reason } = taskCell(run, teardown);
    const inside = new Set(scope.filter((id) => id === setup || downstream.has(id)));
    const isClosed =
      state !== "pending" && state !== "kept" && reason !== "setup_not_started" && reason !== "not_needed";
    return { teardown, setup, scope, inside, isClosed };
  });
}

export function includes({ tasks, items }: Work, task: string): boolean {
  return tasks.has(task) || items.has(task);
}

export function workOf(units: readonly Unit[]): Work {
  const tasks = new Set(units.filter(({ item }) => item === undefined).map(({ task }) => task));
  const items = new Map<string, Set<number>>();
  for (const { task, item } of units) {
    if (item !== undefined && !tasks.has(task)) items.set(task, (items.get(task) ?? new Set<number>()).add(item));
  }
  return { tasks, items };
}

function wasCut({ state, reason }: Cell): boolean {
  return state === "cancelled" || (state === "skipped" && (reason === "cancelled" || reason === "timed_out"));
}

/** Whether a delivery cancelled this task alone, and no clear has overruled that. */
export function hasOwnCancel(run: Run, task: string): boolean {
  return heedsFrom(taskCell(run, task)) === 0 && (run.cancels ?? []).some(({ tasks }) => tasks.includes(task));
}

/** Adds what a stop of the run cut short or skipped. The items of a fan-out that had finished keep their results. */
export function withWhatWasCut(run: Run, workflow: WorkflowSpec, work: Work): Work {
  const tasks = new Set(work.tasks);
  const items = new Map(work.items);
  for (const { id } of workflow.tasks) {
    const cell = taskCell(run, id);
    // In a run that was not stopped, only the task's own cancel can have skipped it.
    const wasCancelledAlone = run.stop ? hasOwnCancel(run, id) : run.cancels?.some(({ tasks }) => tasks.includes(id));
    if (tasks.has(id) || !wasCut(cell) || (cell.state === "skipped" && wasCancelledAlone)) continue;
    if (cell.count === undefined) tasks.add(id);
    else items.set(id, new Set([...(items.get(id) ?? []), ...indexesWhere(itemsOf(run, id), wasCut)]));
  }
  return { tasks, items };
}

/**
 * Adds all that must run again because `work` does. Repeating a teardown must build nothing again, so with `setsUp`
 * false, a task that follows it stays as it is if that task's setup is gone.
 */
export function withAllThatItNeeds(run: Run, workflow: WorkflowSpec, work: Work, setsUp: boolean): Work {
  const graph = graphOf(workflow);
  const brackets = bracketsOf(run, workflow);
  const all = { tasks: new Set(work.tasks), items: work.items };
  // What is downstream of these runs again. A setup that only puts back what was there is not among them.
  const sources = new Set([...work.tasks, ...work.items.keys()]);
  const lacksSetup = (id: string): boolean =>
    !taskCell(run, id).cleanup &&
    brackets.some(
      (it) => id !== it.setup && it.inside.has(id) && isGone(run, it, it.setup) && !all.tasks.has(it.setup),
    );
  const stands = (id: string): boolean =>
    taskCell(run, id).reason === "not_needed" && !includes(all, taskOf(workflow, id).teardownOf as string);
  // Another run may have had the place since, and a rollback would undo its work. The others stay too, or half would be undone.
  const lacksPlace = (id: string): boolean =>
    stands(id) && brackets.some(({ teardown, setup }) => stands(teardown) && taskOf(workflow, setup).limit);

  if (setsUp) for (const { setup } of brackets.filter((it) => wasForStop(run, graph, it))) all.tasks.add(setup);

  for (let size = -1; size < all.tasks.size + sources.size; ) {
    size = all.tasks.size + sources.size;
    for (const id of downstreamOf(graph, ...sources)) {
      if ((setsUp || !lacksSetup(id)) && !lacksPlace(id)) all.tasks.add(id);
    }
    for (const bracket of brackets) {
      if (!bracket.scope.some((id) => includes(all, id)) || lacksPlace(bracket.teardown)) continue;
      all.tasks.add(bracket.teardown);
      sources.add(bracket.teardown);
      if (setsUp) for (const id of groundwork(run, graph, bracket, all)) all.tasks.add(id);
    }
    if (setsUp) for (const id of formerGroundwork(run, graph, brackets, all)) all.tasks.add(id);
  }
  // A teardown with `keepFor` that is over stays so, unless its setup is to take the resource again.
  const { setup = "", teardown = "" } = graph.kept ?? {};
  if (!all.tasks.has(setup) && brackets.some((it) => it.teardown === teardown && it.isClosed))
    all.tasks.delete(teardown);
  return { tasks: all.tasks, items: new Map([...work.items].filter(([task]) => !all.tasks.has(task))) };
}

/** Whether this is a rollback that only the run's stop called for. A clear lifts the stop, wherever its own task is. */
function wasForStop(run: Run, graph: Graph, { teardown, isClosed }: Bracket): boolean {
  return isClosed && graph.tasks.get(teardown)?.isRollback === true && !hasFailedWork(run, graph, teardown);
}

function isGone(run: Run, { isClosed }: Bracket, task: string): boolean {
  return isClosed || taskCell(run, task).tornDown === true;
}

/** The tasks whose work a teardown has undone, and on which `work` builds. Some items of a setup build on the rest. */
function groundwork(run: Run, graph: Graph, bracket: Bracket, work: Work): string[] {
  const isRepeated = (id: string): boolean => includes(work, id) && !taskCell(run, id).cleanup;
  const users = [...bracket.inside].filter(isRepeated);
  const mayUndoFailure = graph.tasks.get(bracket.teardown)?.isRollback && bracket.scope.some(isRepeated);
  if (users.length === 0 && !mayUndoFailure) return [];
  return [bracket.setup, ...ancestorsOf(graph, users)].filter(
    (id) => bracket.inside.has(id) && isGone(run, bracket, id),
  );
}

/** The same for a teardown that ran under an earlier release, and that the run's release lacks. */
function formerGroundwork(run: Run, graph: Graph, brackets: readonly Bracket[], work: Work): string[] {
  const users = [...graph.tasks.keys()].filter((id) => includes(work, id) && !taskCell(run, id).cleanup);
  return [...users, ...ancestorsOf(graph, users)].filter(
    (id) => taskCell(run, id).tornDown && !brackets.some(({ inside }) => inside.has(id)),
  );
}

/** The tasks whose work stays undone. Once their teardown is pending again, its own cell no longer tells of that. */
export function leftTornDown(run: Run, workflow: WorkflowSpec, work: Work): Set<string> {
  const reopened = bracketsOf(run, workflow).filter(({ teardown, isClosed }) => isClosed && includes(work, teardown));
  return new Set(reopened.flatMap(({ inside }) => [...inside].filter((id) => !work.tasks.has(id))));
}
