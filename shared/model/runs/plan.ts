/** One step of a run, as a pure function of its header, its attempts' results and the time. */

import { taskOf } from "../app/graph.ts";
import type { WorkflowSpec } from "../app/manifest.ts";
import type { Timing } from "../timing.ts";
import type { Attempt } from "./attempt.ts";
import { CALLBACK, type Cell, endOf, nextAttempt } from "./cell.ts";
import { foldAttempt, type Policy, withItems } from "./fold.ts";
import { hasDealings, isDropNext, nextLookAt, owesSomething } from "./owner.ts";
import { failsRun, startWhatIsReady } from "./readiness.ts";
import { cellsWhere, type Placed, type Run, taskCell, withCells } from "./run.ts";

const CALLBACK_RETRIES = 5;

export interface Plan {
  readonly run: Run;
  /** The attempts that this step took in, each with the cell that it left. */
  readonly folded: readonly { readonly attempt: Attempt; readonly cell: Cell }[];
}

export function plan(
  before: Run,
  workflow: WorkflowSpec,
  attempts: readonly Attempt[],
  now: number,
  timing: Timing,
): Plan {
  const callback: Policy = {
    retries: CALLBACK_RETRIES,
    retryDelayMs: timing.retry,
    cancelState: "failed",
    interruptible: false,
  };
  const folded = attempts.flatMap((attempt) => {
    const cell = foldAttempt(before, attempt, attempt.task === CALLBACK ? callback : taskOf(workflow, attempt.task));
    return cell ? [{ attempt, cell }] : [];
  });
  const changes = folded.map(({ attempt, cell }): Placed => ({ unit: attempt, cell }));
  let run = withCells(before, changes);
  for (const { attempt, cell } of folded) if (cell.state === "fanned") run = withItems(run, attempt.task, cell);

  if (!run.outcome) run = endIfDone(startWhatIsReady(stopIfLate(run, workflow, now), workflow, now), workflow, now);
  else if (run.resource?.stage === "dropping") run = startWhatIsReady(run, workflow, now);
  return { run: retryCallback(run, now), folded };
}

function deadlineOf(run: Run, workflow: WorkflowSpec): number | undefined {
  if (run.stop || run.outcome || run.startedAt === undefined || workflow.timeoutMs === undefined) return undefined;
  // A reopened run that has done its work may still be waiting for its earlier callback.
  return allTasksEnded(run, workflow) ? undefined : run.startedAt + workflow.timeoutMs;
}

function allTasksEnded(run: Run, workflow: WorkflowSpec): boolean {
  return workflow.tasks.every(({ id }) => endOf(taskCell(run, id)));
}

function stopIfLate(run: Run, workflow: WorkflowSpec, now: number): Run {
  const deadline = deadlineOf(run, workflow);
  if (deadline === undefined || now < deadline) return run;
  return { ...run, stop: { reason: "timed_out", note: "Stopped at the workflow's timeout", at: now } };
}

export function callbackIsBusy(run: Run): boolean {
  const cell = run.tasks.get(CALLBACK);
  return cell !== undefined && !endOf(cell);
}

function endIfDone(run: Run, workflow: WorkflowSpec, now: number): Run {
  // A reopened run has one cell for its callback, so it lets the earlier one finish.
  if (!allTasksEnded(run, workflow) || callbackIsBusy(run)) return run;
  // A run that is cancelled along with its resource ends after the teardown, as any other does.
  if (isDropNext(run)) return run;
  if (run.phase !== "admitted" && !run.stop && !run.teardownOnly) return run;
  const failed = workflow.tasks.some((spec) => failsRun(spec, taskCell(run, spec.id)));
  const reason = run.stop?.reason ?? (failed ? "task_failure" : undefined);
  const state = !reason ? "success" : reason === "cancelled" || reason === "skipped" ? "cancelled" : "failed";
  const ended: Run = { ...run, blockedBy: undefined, callback: undefined, outcome: { state, reason, at: now } };

  const name = reason ? "onFailure" : "onSuccess";
  if (reason === "skipped" || !workflow.callbacks.includes(name)) return ended;
  // Repeating a teardown is news only if it turns a failure into a success, or the reverse.
  if (run.teardownOnly && run.callback?.name === name) return { ...ended, callback: run.callback };
  return queueCallback({ ...ended, callback: { name, release: run.release, reason, cause: run.stop?.cause } });
}

export function queueCallback(run: Run): Run {
  const cell = nextAttempt({ state: "pending", attempt: run.tasks.get(CALLBACK)?.attempt ?? 0, cleanup: true });
  return withCells(run, [{ unit: { task: CALLBACK }, cell }]);
}

function retryCallback(run: Run, now: number): Run {
  const cell = run.tasks.get(CALLBACK);
  if (cell?.state !== "retrying" || (cell.at ?? 0) > now) return run;
  return withCells(run, [{ unit: { task: CALLBACK }, cell: nextAttempt(cell) }]);
}

/** The next time at which the run moves by itself: a sleep, a wait's timeout, a retry, its own timeout or its resource's. */
export function nextTimer(run: Run, workflow: WorkflowSpec): number {
  const timers = cellsWhere(run, (cell) => cell.at !== undefined);
  return timers.reduce(
    (soonest, { cell }) => Math.min(soonest, cell.at ?? Infinity),
    Math.min(deadlineOf(run, workflow) ?? Infinity, nextLookAt(run, workflow)),
  );
}

/** When to look at an unsettled run if every hint is lost. */
export function dueTime(run: Run, workflow: WorkflowSpec, now: number, timing: Timing): number {
  const timer = nextTimer(run, workflow);
  // A limit tells a run of its grant by mail, which makes the run due.
  const atWork = cellsWhere(run, (cell) => cell.state === "active" && cell.needs !== "limit").length > 0;
  const isAtRest = run.outcome ? owesSomething(run) && !run.resource?.isWanted : run.phase === "admitted" && !run.stop;
  if (!atWork && isAtRest && !hasDealings(run)) return timer;
  return Math.min(timer, nextRecheck(run, now, timing));
}

/** A busy run's due time moves only once it has passed, which saves an index write at most steps. */
export function nextRecheck({ dueAt = 0 }: Run, now: number, timing: Timing): number {
  return Math.min(dueAt > now ? dueAt : Infinity, now + timing.recheck);
}
