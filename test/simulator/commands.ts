/**
 * What an operator's command can excuse. Each reaches only some tasks, and only what was under way, or had ended,
 * when it took effect. These rules are written again from docs/stopping.md, and use nothing of the engine's.
 */
import type { TaskSpec, WorkflowSpec } from "../../shared/model/app/manifest.ts";
import { type Command, NEVER, type SeenAttempt, type SeenRun } from "./history.ts";
import { descends, isInScope } from "./scope.ts";

/** The commands that may have taken effect. */
export function commandsOf(run: SeenRun, ...kinds: Command["kind"][]): Command[] {
  return run.commands
    .filter((command) => kinds.includes(command.kind) && command.outcome !== "refused")
    .flatMap((command) => (command.kind === "clear" && command.task === undefined ? clearsIn(run, command) : command));
}

/** A retry counts as a clear of each task that had failed, in whole or in part, in the run as the retry may have found it. */
function clearsIn({ told: { versions } }: SeenRun, retry: Command): Command[] {
  const found = versions.filter(({ at }, n) => at <= retry.overAt && (versions[n + 1]?.at ?? NEVER) >= retry.issuedAt);
  const failed = found.flatMap(({ run: { tasks, items, stop } }) =>
    [...tasks].flatMap(([task, cell]) => {
      const isCut = stop?.reason === "timed_out" && (cell.state === "cancelled" || cell.reason === "timed_out");
      return isCut || [cell, ...(items.get(task) ?? [])].some(({ state }) => state === "failed") ? task : [];
    }),
  );
  return [...new Set(failed)].map((task) => ({ ...retry, task, alongside: failed }));
}

/**
 * What is downstream of the named tasks, the teardowns that cover any of those, and so on. Where `hasBegun` holds for
 * such a teardown, also its setup and the tasks on the way from it, but not what else follows those.
 */
function reachedFrom(
  workflow: WorkflowSpec,
  named: readonly string[],
  hasBegun: (teardown: TaskSpec) => boolean,
  wasStopped: boolean,
): Set<string> {
  const { tasks } = workflow;
  // Any clear of a stopped run repeats what was rolled back.
  const rolledBack = tasks.filter((task) => wasStopped && task.isRollback && hasBegun(task));
  const reached = new Set(rolledBack.flatMap(({ teardownOf }) => teardownOf ?? []));
  const reachAfter = (id: string): void => {
    for (const task of tasks) if (descends(tasks, task.id, id)) reached.add(task.id);
  };
  for (const id of named) reachAfter(id);
  const all = (): string[] => [...named, ...reached];
  for (let size = -1; size < reached.size; ) {
    size = reached.size;
    for (const teardown of tasks.filter(({ teardownOf }) => teardownOf)) {
      const users = all().filter((id) => isInScope(workflow, teardown, id));
      const follows = teardown.after.some((id) => all().includes(id));
      if (users.length === 0 && !follows && !reached.has(teardown.id)) continue;
      reached.add(teardown.id);
      reachAfter(teardown.id);
      // A clear of any task that a rollback waited for repeats what was rolled back.
      if ((users.length === 0 && !(follows && teardown.isRollback)) || !hasBegun(teardown)) continue;
      for (const { id } of tasks) {
        const isOnTheWay = id === teardown.teardownOf || users.some((user) => descends(tasks, user, id));
        if (isOnTheWay && isInScope(workflow, teardown, id)) reached.add(id);
      }
    }
  }
  return reached;
}

/** Whether the command names this task or item. A command for a whole fan-out names each of its items. */
export function names(command: Command, task: string, item?: number): boolean {
  return command.task === task && (command.item === undefined || item === undefined || command.item === item);
}

function clearReaches(run: SeenRun, clear: Command, task: string, item?: number): boolean {
  if (names(clear, task, item)) return true;
  const shapes = run.told.workflows();
  const isInAll = (id: string): boolean => shapes.every(({ tasks }) => tasks.some((other) => other.id === id));
  const { versions } = run.told;
  // The run as the clear may have found it.
  const found = versions.filter(({ at }, n) => at <= clear.overAt && (versions[n + 1]?.at ?? NEVER) >= clear.issuedAt);
  const wasCut = (id: string): boolean =>
    found.some(({ run: { stop, tasks } }) => {
      const { state, reason } = tasks.get(id) ?? {};
      return (
        stop && (state === "cancelled" || (state === "skipped" && (reason === "cancelled" || reason === "timed_out")))
      );
    });
  return shapes.some((workflow) => {
    const ids = workflow.tasks.map(({ id }) => id);
    // A move to another release also starts the tasks that it adds, and ends those that it drops.
    const moved = clear.release ? ids.filter((id) => !isInAll(id)) : [];
    // Clearing only teardowns brings back nothing else.
    const isOfTeardown = (clear.alongside ?? [clear.task]).every((task) =>
      workflow.tasks.some(({ id, teardownOf }) => id === task && teardownOf),
    );
    const others = [...moved, ...(isOfTeardown ? [] : ids.filter(wasCut))];
    const hasBegun = ({ id }: TaskSpec): boolean =>
      (!isOfTeardown || moved.length > 0) &&
      versions.some(
        ({ at, run: { tasks } }) =>
          at <= clear.overAt && !["pending", "kept"].includes(tasks.get(id)?.state ?? "pending"),
      );
    // A setup can have two teardowns, and either undoes it.
    const isUndone = (teardown: TaskSpec): boolean =>
      workflow.tasks.some(
        (other) => other.teardownOf && isInScope(workflow, other, teardown.teardownOf ?? "") && hasBegun(other),
      );
    const wasStopped = found.some(({ run }) => run.stop);
    return (
      others.includes(task) || reachedFrom(workflow, [clear.task ?? "", ...others], isUndone, wasStopped).has(task)
    );
  });
}

/** The clears that reach a task or an item, and may have taken effect at `since` or later. */
export function clearsOf(run: SeenRun, since: number, task: string, item?: number): Command[] {
  return commandsOf(run, "clear").filter((clear) => clear.overAt >= since && clearReaches(run, clear, task, item));
}

/** Whether a clear may have reopened the run that ended at `endedAt`, and an upgrade may then have added this task. */
export function isAddedSince(run: SeenRun, endedAt: number, task: string): boolean {
  const came = (kind: Command["kind"]): boolean => commandsOf(run, kind).some(({ overAt }) => overAt >= endedAt);
  const atItsEnd = run.told.versions.findLast(({ at }) => at <= endedAt);
  return came("clear") && came("upgrade") && !atItsEnd?.run.tasks.has(task);
}

/** The clears that may have begun a new generation, because the run had ended before they were over. */
export function reopeningsOf(run: SeenRun): Command[] {
  return commandsOf(run, "clear").filter((clear) => run.told.lastEndBy(clear.overAt) !== undefined);
}

/** The reopenings that date the run anew. Any other leaves it where it stood among deliveries and other runs. */
export function redatingsOf(run: SeenRun): Command[] {
  return reopeningsOf(run).filter(({ force }) => force);
}

/** The commands that may have taken effect once the attempt was queued. An earlier one was about an earlier attempt. */
export function commandsSince(attempt: SeenAttempt, ...kinds: Command["kind"][]): Command[] {
  const { run, facts } = attempt;
  return commandsOf(run, ...kinds).filter(({ overAt }) => overAt >= run.told.queuedAt(facts));
}

/** Whether a clear may have reached `cleared`'s task or item once `attempt` was queued. */
export function clearedSince(attempt: SeenAttempt, cleared: SeenAttempt = attempt): boolean {
  const { run, facts } = cleared;
  return commandsSince(attempt, "clear").some((clear) => clearReaches(run, clear, facts.taskId, facts.item));
}
