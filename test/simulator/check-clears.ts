/**
 * The rule of clear: a run that succeeds has done all its work, with its setups in place, and nothing that an operator
 * repeats undoes a later cancel unasked.
 */
import type { TaskView } from "../../shared/model/api/views.ts";
import type { Release, TaskSpec } from "../../shared/model/app/manifest.ts";
import type { Sighting } from "./audit.ts";
import { type Evidence, wasForced } from "./check-starts.ts";
import { commandsOf } from "./commands.ts";
import { mayCancel, mustCancel, workflowIn } from "./expectations.ts";
import { nameOf, type SeenAttempt } from "./history.ts";
import { descends, isInScope } from "./scope.ts";

/** "Has done all its work": each task succeeded in the world's sight, or has a reason that the author or operator gave. */
export function checkSuccess({ world, history }: Evidence, { run, view }: Sighting): void {
  const cut = view.stopRequestedAt === null && view.tasks.find(({ state }) => state === "cancelled");
  if (cut) world.violate("clear", `run ${run.id} was reopened without ${cut.id}, which its stop had cut short`);
  if (view.state !== "success") return;
  const { tasks } = workflowIn(history.releases.find(({ id }) => id === view.release) as Release, run.workflow);
  const atEnd = run.told.versions.findLast((version, n, all) => version.run.outcome && !all[n - 1]?.run.outcome)?.run;
  const isDone = (spec: TaskSpec, { state, reason }: TaskView): boolean => {
    // Its drop comes later, and does not change how the run ended.
    const asItEnded = spec.keepForMs === undefined ? undefined : atEnd?.tasks.get(spec.id)?.state;
    if (asItEnded === "kept" || (asItEnded === "failed" && spec.allowFailure)) return true;
    if (state === "failed" || state === "upstream_failed") return spec.allowFailure;
    if (state === "skipped" && reason === "cancelled") {
      return spec.cancelState === "skipped" && mayCancel(history, run, spec.id).length > 0;
    }
    if (state !== "success") return state === "skipped" && reason !== "timed_out";
    if (reason === "marked") return commandsOf(run, "mark").some(({ task }) => task === spec.id);
    const leavesNoTrace =
      /sleep|wait|approval/.test(spec.kind) ||
      (spec.kind === "defer" && spec.trigger.onlyWatches) ||
      spec.each !== undefined;
    return leavesNoTrace || run.work.some(({ attempt, succeeded }) => attempt.spec.id === spec.id && succeeded);
  };
  for (const spec of tasks) {
    const task = view.tasks.find(({ id }) => id === spec.id) as TaskView;
    if (!isDone(spec, task)) world.violate("clear", `run ${run.id} succeeded though ${spec.id} is ${task.state}`);
    if (task.state === "failed" && spec.allowFailure) world.reach("run succeeds with an allowed failure");
  }
  if (run.told.versions.some((version) => version.run.stop)) world.reach("stopped run succeeds after a clear");
}

/** "With its setups in place": a task does not build on a success that a teardown has since undone. */
export function checkSetups(evidence: Evidence, attempt: SeenAttempt): void {
  const { world, history, records } = evidence;
  const { run, spec, workflow, facts } = attempt;
  if (spec.teardownOf !== undefined || wasForced(evidence, attempt)) return;
  const teardowns = run.work.filter((work) => isInScope(workflow, work.attempt.spec, spec.id));
  for (const { attempt: teardown } of teardowns) {
    for (const { id, teardownOf } of workflow.tasks) {
      const buildsOn = descends(workflow.tasks, spec.id, id) || (id === spec.id && id === teardown.spec.teardownOf);
      if (!buildsOn || teardownOf !== undefined || !isInScope(workflow, teardown.spec, id)) continue;
      // A rollback waits for the tasks before its own, but undoes none of them.
      const { isRollback, teardownOf: undone = "" } = teardown.spec;
      if (isRollback && id !== undone) continue;
      const cell = records.runAtClaim(facts.executorId)?.tasks.get(id);
      if (id !== spec.id && (cell?.state !== "success" || cell.reason === "marked")) continue;
      // A fan-out is as old as its list.
      const last = [...history.attempts.values()].findLast(
        (other) => other.run === run && other.spec.id === id && other.facts.item === undefined,
      );
      if (!last) continue;
      if (last.firstSeenAt > teardown.firstSeenAt) world.reach("setup runs again after its teardown");
      else world.violate("clear", `${nameOf(attempt)} builds on ${nameOf(last)}, which ${nameOf(teardown)} undid`);
    }
  }
}

/** "Undoes no later cancel unasked": a reopened run starts nothing that had been cancelled by then, unless by force. */
export function checkNoCancelUndone({ world, history, records }: Evidence, attempt: SeenAttempt): void {
  const { run, spec, facts } = attempt;
  const generation = records.runAtClaim(facts.executorId)?.generation;
  if (!generation || spec.teardownOf !== undefined) return;
  const reopenedAt = run.told.versions.find((version) => version.run.generation === generation)?.at ?? 0;
  const cameFirst = ({ acknowledgedAt }: { acknowledgedAt: number }): boolean => acknowledgedAt < reopenedAt;
  const undone = [...mustCancel(history, run), ...mustCancel(history, run, spec.id)].find(cameFirst);
  if (undone) world.violate("clear", `${nameOf(attempt)} started, though ${undone.id} came before its run's clear`);
  const isForced = commandsOf(run, "clear").some(({ force }) => force);
  if (isForced && mayCancel(history, run).some(cameFirst)) world.reach("forced clear overrules a cancel");
}
