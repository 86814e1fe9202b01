/** What an operator's clear does to a header. It throws a `BelayError` when it does not apply. repeat.ts has the rule. */

import { downstreamOf, graphOf, taskOf } from "../app/graph.ts";
import type { WorkflowSpec } from "../app/manifest.ts";
import { BelayError } from "../errors.ts";
import { heedsFrom } from "./cancel.ts";
import { CALLBACK, type Cell, endOf, hasAttempt, moveTo, spend, type Unit } from "./cell.ts";
import { findCell } from "./find-cell.ts";
import { waitsFor } from "./kinds.ts";
import { callbackIsBusy } from "./plan.ts";
import { hasOwnCancel, includes, leftTornDown, withAllThatItNeeds, withWhatWasCut, workOf } from "./repeat.ts";
import { decideRule } from "./rules.ts";
import { cellsWhere, type Placed, type Run, stopCauseFor, taskCell, withCallbackFixed, withCells } from "./run.ts";

export interface Clear {
  /** What the operator named. */
  readonly targets: readonly Unit[];
  readonly now: number;
  /** The operator overrules the cancels that have come so far. */
  readonly force?: boolean;
  /** The tasks that a move to another release has just brought in. */
  readonly added?: readonly string[];
}

export interface Cleared {
  readonly run: Run;
  /** All that will run again, each with the cell that it had. */
  readonly repeated: readonly Placed[];
}

export function clear(run: Run, workflow: WorkflowSpec, order: Clear): Cleared {
  const { targets, now, force = false, added = [] } = order;
  const namesTeardowns = targets.map((target) => findCell(run, workflow, target)).every(({ cleanup }) => cleanup);
  // A live run stays reopened for its teardown alone only while nothing else is cleared.
  const teardownOnly = namesTeardowns && (run.outcome || run.teardownOnly) ? true : undefined;
  refuseWhileStopping(run, targets, teardownOnly);
  refuseAboutResource(run, targets);
  if (run.parent && !teardownOnly && (run.outcome || run.teardownOnly)) {
    const { run: parent, task } = run.parent;
    throw new BelayError(
      "conflict",
      `Run ${run.id} is a child that has ended. Clear task ${task} of its parent, run ${parent}.`,
    );
  }

  const named = workOf(targets);
  const asked = teardownOnly
    ? named
    : withWhatWasCut(run, workflow, workOf([...targets, ...added.map((task) => ({ task }))]));
  const following = downstreamOf(graphOf(workflow), ...asked.tasks, ...asked.items.keys());
  for (const task of named.tasks)
    refuseIfItCannotRun(run, workflow, task, (id) => includes(asked, id) || following.has(id));
  const setsUp = !namesTeardowns || (!teardownOnly && added.length > 0);
  const work = withAllThatItNeeds(run, workflow, asked, setsUp);

  const repeated = cellsWhere(run, () => true).filter(
    ({ unit: { task, item } }) => work.tasks.has(task) || (item !== undefined && work.items.get(task)?.has(item)),
  );
  const stamp = (task: string): Partial<Cell> => {
    const overrules = force || (!teardownOnly && hasOwnCancel(run, task));
    return { clearedAt: now, heedsFrom: overrules ? now : heedsFrom(taskCell(run, task)) };
  };
  const reset = ({ unit, cell }: Placed): Placed[] => {
    const more = unit.item === undefined ? { ...stamp(unit.task), tornDown: undefined } : { clearedAt: now };
    if (hasAttempt(cell)) {
      // A teardown at work is cut short only when the operator names it.
      const isNamed = named.tasks.has(unit.task) || named.items.get(unit.task)?.has(unit.item ?? -1);
      const finishes = cell.cleanup && !isNamed && !stopCauseFor(run, { unit, cell });
      return [{ unit, cell: { ...cell, ...more, instruction: finishes ? "again" : "clear" } }];
    }
    const took =
      cell.state === "success" && cell.count === undefined && waitsFor(taskOf(workflow, unit.task)).length > 0;
    // A fan-out that starts over gets new items from `each`, so most of its old ones can stay as they are.
    const isReplaced = unit.item !== undefined && work.tasks.has(unit.task);
    if (isReplaced && !took && cell.state !== "retrying" && cell.reason !== "cleared") return [];
    return [{ unit, cell: moveTo(took ? spend(cell) : cell, "pending", more) }];
  };

  const changes = repeated.flatMap(reset);
  for (const task of work.items.keys()) {
    const cell = taskCell(run, task);
    changes.push({ unit: { task }, cell: moveTo(cell, "fanned", { count: cell.count, ...stamp(task) }) });
  }
  for (const task of added.filter((id) => !includes(work, id))) {
    changes.push({ unit: { task }, cell: moveTo(taskCell(run, task), "skipped") });
  }
  const reopens = run.outcome || (!teardownOnly && run.teardownOnly && run.phase !== "admitted");
  const next = withCells(reopens ? reopen(run, teardownOnly, order) : { ...run, teardownOnly }, changes);
  const undone = [...leftTornDown(run, workflow, work)].map(
    (task): Placed => ({ unit: { task }, cell: { ...taskCell(next, task), tornDown: true } }),
  );
  return { run: withCells(next, undone), repeated };
}

function refuseWhileStopping(run: Run, targets: readonly Unit[], teardownOnly: true | undefined): void {
  // A cancelled run that retries one teardown shows as cancelling, which must not hold up the retry of another.
  if (run.stop && !run.outcome && !teardownOnly) {
    throw new BelayError("conflict", `Run ${run.id} is cancelling. Clear the task once the run has ended.`);
  }
  const stopping = targets.find(({ task, item }) => item !== undefined && taskCell(run, task).instruction);
  if (stopping) {
    throw new BelayError("conflict", `Task ${stopping.task} is stopping. Clear the item once the task has ended.`);
  }
}

function refuseAboutResource({ id, keeps, resource }: Run, targets: readonly Unit[]): void {
  if (resource?.stage === "dropping" || resource?.stage === "ending") {
    throw new BelayError("conflict", `Run ${id} is dropping its resource. Clear the task once that has ended.`);
  }
  if (!targets.some(({ task }) => task === keeps)) return;
  const next = resource ? `Drop resource ${resource.id} instead.` : `Run ${id} owns none.`;
  throw new BelayError("conflict", `Task ${keeps} has keepFor, so it runs only to drop its run's resource. ${next}`);
}

/** A task that its parents would only end again gets no attempt, so the operator is sent to the cause. */
function refuseIfItCannotRun(
  run: Run,
  workflow: WorkflowSpec,
  task: string,
  runsAgain: (task: string) => boolean,
): void {
  const cause = heldBackBy(run, workflow, task, runsAgain);
  if (cause === undefined) return;
  const rootOf = (id: string): string => {
    const parent = heldBackBy(run, workflow, id, () => false);
    return parent === undefined ? id : rootOf(parent);
  };
  const root = rootOf(cause);
  const why = `task ${root} ended as ${taskCell(run, root).state}`;
  throw new BelayError("conflict", `Task ${task} would not run, because ${why}. Clear ${root} instead.`);
}

/** The parent whose state keeps this task from running, unless `runsAgain` changes that. */
function heldBackBy(
  run: Run,
  workflow: WorkflowSpec,
  task: string,
  runsAgain: (task: string) => boolean,
): string | undefined {
  const { after, rule, teardownOf } = taskOf(workflow, task);
  const stateOf = (id: string): ReturnType<typeof endOf> => (runsAgain(id) ? undefined : endOf(taskCell(run, id)));
  if (teardownOf !== undefined) {
    return stateOf(teardownOf) && !taskCell(run, teardownOf).started ? teardownOf : undefined;
  }
  const decision = decideRule(rule, after.map(stateOf));
  if (decision === "run" || decision === "wait") return undefined;
  const ended = after.filter(stateOf);
  const fits = (id: string): boolean =>
    stateOf(id) !== "success" && (stateOf(id) === "skipped") === (decision === "skipped");
  return ended.find(fits) ?? ended[0];
}

/**
 * A new generation, which is screened and takes its slot as a new run would. It keeps its position, so every cancel and
 * every newer run that has come since still stops it, even one that races with the clear. Only `force` dates it now.
 */
function reopen(run: Run, teardownOnly: true | undefined, { now, force }: Clear): Run {
  const told = callbackIsBusy(run) ? withCallbackFixed(run).callback : run.callback;
  return {
    ...run,
    generation: run.generation + 1,
    phase: "unscreened",
    screenedTo: undefined,
    teardownOnly,
    position: force && !teardownOnly ? { receivedAt: now } : run.position,
    stop: teardownOnly && run.stop ? { ...run.stop, force: undefined } : undefined,
    cancels: teardownOnly ? run.cancels : run.cancels?.filter((cancel) => !cancel.run),
    startedAt: undefined,
    outcome: undefined,
    callback: told,
    earlier: withLatestEnd(run, now),
  };
}

/** How many ends a header remembers besides its first. */
const RECENT_ENDS = 9;

function withLatestEnd(
  { earlier, startedAt, stop, outcome, callback, tasks }: Run,
  reopenedAt: number,
): Run["earlier"] {
  if (!outcome) return earlier;
  const cell = tasks.get(CALLBACK);
  const called = callback && cell && { name: callback.name, attempt: cell.attempt, state: endOf(cell) };
  const all = [...(earlier ?? []), { startedAt, stop, outcome, reopenedAt, callback: called }];
  return all.filter((_, at) => at === 0 || at >= all.length - RECENT_ENDS);
}
