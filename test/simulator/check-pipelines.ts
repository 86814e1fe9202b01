/** Approvals, rollbacks, child runs and advice on retries. A child is also its call's work, so the other checks cover it too. */
import type { TaskSpec } from "../../shared/model/app/manifest.ts";
import type { Sighting } from "./audit.ts";
import { type Evidence, isLoose, sameUnit } from "./check-starts.ts";
import { clearedSince, commandsOf } from "./commands.ts";
import { MAX_SKEW_MS } from "./faults.ts";
import { NEVER, nameOf, type SeenAttempt, type SeenRun, type Work } from "./history.ts";
import type { Invocation } from "./invocation.ts";
import { dropsSince, isDrop } from "./previews.ts";
import { isInScope } from "./scope.ts";

/** The work of the child that this attempt started, and of that child's children. */
function workBelow({ child }: SeenAttempt): Work[] {
  return child?.work.flatMap((work) => [work, ...workBelow(work.attempt)]) ?? [];
}

/** G7: a child ends only after all that it set going, so its parent's teardown comes after those too. */
export function checkChildEnd(evidence: Evidence, child: SeenRun): void {
  const loose = child.work.find((work) => isLoose(evidence, work));
  if (loose) evidence.world.violate("G7", `the child ${child.id} ended while ${nameOf(loose.attempt)} was alive`);
}

/** Only a stop order, or the task's timeout, lets a job be polled after a `NonRetryableError` or before a `RetryAfterError`'s time. */
export function checkPoll({ world, records }: Evidence, attempt: SeenAttempt, host: Invocation): void {
  const { at = 0, waitMs = NEVER, to } = attempt.pollAdvice.at(-1) ?? {};
  const { stop, end, lease, startedAt = 0 } = records.attempt(attempt.facts.executorId) ?? {};
  if (!to || to.disturbed || stop || end) return;
  // A poller that was frozen on its way to a poll makes it when it thaws, after its successor's.
  if (host.disturbed && lease?.owner !== host.name) return;
  const timesOutAt = startedAt + (attempt.spec.timeoutMs ?? NEVER);
  if (world.now >= Math.min(at + waitMs, timesOutAt) - 2 * MAX_SKEW_MS) world.reach("poll waits as it was told to");
  else world.violate("retries", `${nameOf(attempt)} is polled ${world.now - at} ms after its poll's advice`);
}

export function checkRetry({ world, history, records }: Evidence, attempt: SeenAttempt): void {
  for (const { attempt: earlier, endedAt, host } of attempt.run.work) {
    if (!sameUnit(earlier, attempt) || clearedSince(earlier, attempt)) continue;
    const leaked = workBelow(earlier).find(
      (work) =>
        work.endedAt === NEVER && work.startedAt < endedAt && records.attempt(work.attempt.facts.executorId)?.end?.leak,
    );
    if (leaked) world.violate("G7", `${nameOf(attempt)} retries a call whose child leaked ${nameOf(leaked.attempt)}`);
    const isOrderedAgain = isDrop(attempt) && dropsSince(history, attempt.run, earlier.firstSeenAt).length > 0;
    if (records.attempt(earlier.facts.executorId)?.stop?.cause === "error" && !isOrderedAgain) {
      world.violate("retries", `${nameOf(attempt)} follows a poll's NonRetryableError`);
    }
    // Advice is lost along with a worker that dies before it has recorded the failure.
    const { advice } = earlier;
    if (!advice || host.disturbed) continue;
    if (advice.final) world.violate("retries", `${nameOf(attempt)} follows a NonRetryableError`);
    else if (world.now >= endedAt + advice.waitMs - 2 * MAX_SKEW_MS) world.reach("retry waits as it was told to");
    else world.violate("retries", `${nameOf(attempt)} did not wait for its RetryAfterError`);
  }
}

/** Whether an operator could see, at some time until `at`, that the run was stopping or that work of it had failed. */
function hadGoneWrong(run: SeenRun, rollback: TaskSpec, { from = 0, to = NEVER }): boolean {
  const { versions } = run.told;
  return versions.some(({ at, run: { stop, tasks } }, n) => {
    if (at > to || (versions[n + 1]?.at ?? NEVER) < from) return false;
    const hasFailed = ({ id, allowFailure }: TaskSpec): boolean =>
      !allowFailure && /failed|cancelled/.test(tasks.get(id)?.state ?? "");
    const counts = (task: TaskSpec): boolean =>
      rollback.after.includes(task.id) ||
      run.told.workflows().some((workflow) => isInScope(workflow, rollback, task.id));
    return (
      stop || run.told.workflows().some((workflow) => workflow.tasks.some((task) => hasFailed(task) && counts(task)))
    );
  });
}

export function checkRollbackStart({ world }: Evidence, { run, spec, facts }: SeenAttempt): void {
  if (!spec.isRollback) return;
  world.reach("rollback runs");
  if (!hadGoneWrong(run, spec, { to: world.now })) {
    world.violate("rollback", `${run.id}/${facts.taskId} rolls back a run in which nothing went wrong`);
  }
}

/** Whether the rollback was rightly passed over: when that was decided, all had gone well. */
export function isRollbackNeedless(run: SeenRun, rollback: TaskSpec): boolean {
  const setup = rollback.teardownOf ?? "";
  const begunAt = run.work.findLast(({ attempt }) => attempt.spec.id === setup)?.attempt.firstSeenAt ?? 0;
  // The decision stands through a clear of its task until that begins again, a clear of teardowns alone,
  // and a reopening that never gets its key.
  const all = run.told.versions;
  const cleared = all.findIndex(
    ({ at, run: { tasks } }, n) =>
      at > begunAt &&
      all[n - 1]?.run.tasks.get(rollback.id)?.reason === "not_needed" &&
      tasks.get(setup)?.state === "pending",
  );
  // A task that follows a teardown can begin when only that teardown is cleared.
  const generation = all.findLast(({ at }) => at <= begunAt)?.run.generation;
  const versions = all
    .slice(0, cleared < 0 ? undefined : cleared)
    .filter(({ run }) => run.phase === "admitted")
    .filter(({ run }) => !run.teardownOnly || run.generation === generation || run.tasks.get(rollback.id)?.attempt);
  const decided =
    versions[versions.findLastIndex(({ run }) => run.tasks.get(rollback.id)?.reason !== "not_needed") + 1];
  if (!decided) return false;
  const { stop, tasks } = decided.run;
  const workflow = run.told.workflows().find((version) => version.tasks.includes(rollback));
  const work =
    workflow?.tasks.filter(({ id, allowFailure }) => !allowFailure && isInScope(workflow, rollback, id)) ?? [];
  return !stop && work.every(({ id }) => /^(success|skipped)$/.test(tasks.get(id)?.state ?? ""));
}

export function checkPipeline({ world }: Evidence, { run, view }: Sighting): void {
  for (const { id, rollbackOf, reason } of view.tasks) {
    if (reason === "not_needed") world.reach("rollback is not needed");
    const setup = view.tasks.find((task) => task.id === rollbackOf);
    if (view.state !== "success" || setup?.state !== "success" || setup.reason === "marked" || setup.items) continue;
    const last = run.work.findLast(({ attempt }) => attempt.spec.id === id || attempt.spec.id === rollbackOf);
    // A wait leaves no work to be seen, however often it is repeated.
    const isSeen = run.work.some(({ attempt }) => attempt.spec.id === rollbackOf);
    if (isSeen && last?.attempt.spec.id === id)
      world.violate("clear", `run ${run.id} succeeded with ${rollbackOf} rolled back`);
  }

  const decisions = commandsOf(run, "approve", "reject");
  for (const task of view.tasks.filter(({ kind, items }) => kind === "approval" && !items)) {
    const latest = task.attempts.at(-1);
    const isApproved = task.state === "success" && task.reason !== "marked";
    if (!latest || !(isApproved || task.reason === "rejected")) continue;
    const since = run.told.queuedAt({ taskId: task.id, attempt: latest.number });
    const cause = decisions.find(({ actor, overAt }) => actor === latest.decision?.by && overAt >= since);
    if (cause?.kind === (isApproved ? "approve" : "reject"))
      world.reach(isApproved ? "approval is given" : "approval is refused");
    else world.violate("approval", `${run.id}/${task.id} is ${task.state}, and nobody decided so since it asked`);
  }
}

/** Each decision that was accepted is on exactly one attempt, and none that was refused is on any. */
export function checkDecisions({ world, history, records }: Evidence): void {
  for (const run of history.runs.values()) {
    for (const { actor, outcome } of run.commands.filter((command) => command.actor)) {
      const count = records.attemptsWhere(({ decision }) => decision?.by === actor).length;
      if (outcome === "refused") world.reach("decision comes too late");
      if (count > Number(outcome !== "refused") || count < Number(outcome === "done")) {
        world.violate("approval", `the decision of ${actor} was ${outcome}, and is on ${count} attempts`);
      }
    }
  }
}
