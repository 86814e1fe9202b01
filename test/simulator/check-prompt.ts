/**
 * G8 under load: a cancel, a kill, a teardown or a timeout never waits behind ordinary tasks or polls.
 * A lost hint or a crash may cost a recheck, so these checks run each second of the seeds that have no faults.
 */
import type { TaskSpec, WorkflowSpec } from "../../shared/model/app/manifest.ts";
import { cellOf, cellsWhere, type Run } from "../../shared/model/runs/run.ts";
import { type Evidence, isLoose } from "./check-starts.ts";
import { findIn, mustCancel, standingCancel } from "./expectations.ts";
import { type Delivery, NEVER, nameOf, type SeenRun, type Work } from "./history.ts";
import { MAX_START_REPLY } from "./jobs.ts";
import { ROLLOUT } from "./platform.ts";
import type { SimulatedQueues } from "./queues.ts";
import { isInScope } from "./scope.ts";
import { SECOND, SIMULATED_TIMING } from "./timing.ts";

const PROMPT = 5 * SECOND;

export function checkPrompt(evidence: Evidence, queues: SimulatedQueues): void {
  for (const run of evidence.history.runs.values()) {
    for (const work of run.work) if (isLoose(evidence, work)) checkToldToStop(evidence, queues, work);
    const header = run.told.versions.at(-1)?.run;
    if (!header || header.outcome) continue;
    checkTeardownsBegin(evidence, queues, run, header);
    checkTeardownsQueued(evidence, run, header);
  }
}

function checkToldToStop({ world, history }: Evidence, queues: SimulatedQueues, work: Work): void {
  const { run, spec } = work.attempt;
  const cancels = spec.interruptible && spec.teardownOf === undefined;
  const deliveries = cancels ? [...mustCancel(history, run), ...mustCancel(history, run, spec.id)] : [];
  const byOperator = cancels ? standingCancel(run)?.overAt : undefined;
  // A function that a deploy has yet to replace leaves the cancel of a workflow which that deploy removes for a later try.
  const waitsForRollout = ({ firstReleases, acknowledgedAt }: Delivery): boolean =>
    firstReleases.some((release) => !findIn(release, run.workflow)) &&
    history.releasesServingSince(acknowledgedAt).length > 1;
  // If that release is replaced before it is stored, nobody can tell that it lacks the workflow until it is given up.
  const waitsForRelease = ({ firstReleases }: Delivery): boolean =>
    firstReleases.some((release) => !findIn(release, run.workflow) && !history.storedAt.has(release.id));
  const dueAt = (delivery: Delivery): number =>
    delivery.acknowledgedAt +
    (waitsForRollout(delivery) ? ROLLOUT + PROMPT : 0) +
    (waitsForRelease(delivery) ? SIMULATED_TIMING.unknownRelease : 0);
  const cancelledAt = Math.min(byOperator ?? NEVER, ...deliveries.map(dueAt));
  // A job that ended in time must not be taken for late, so one poll of its own comes between its timeout and its kill.
  const deadline = work.startedAt + (spec.timeoutMs ?? NEVER);
  const lastPoll = work.attempt.polls.find(({ endedAt }) => endedAt > deadline);
  const timesOutAt = lastPoll && lastPoll.at <= deadline + PROMPT ? lastPoll.endedAt : deadline;
  if (work.askedToStopAt !== NEVER) {
    const isCrowded = queues.isFull("worker") || queues.isFull("poller");
    if (isCrowded && work.kind !== "code") world.reach("prompt kill while ordinary work is at its cap");
    return;
  }
  // A job cannot be killed until its `start` has given the handle.
  const knownAt = work.startedAt + (work.kind === "job" ? MAX_START_REPLY : 0);
  if (world.now > Math.max(Math.min(cancelledAt, timesOutAt), knownAt) + PROMPT) {
    const cause = cancelledAt <= timesOutAt ? "cancel" : "timeout";
    world.violate("G8", `${nameOf(work.attempt)} was not told to stop within ${PROMPT} ms of its ${cause}`);
  }
}

/** A teardown that is queued may wait for other cleanup, and for nothing else. */
function checkTeardownsBegin({ world, history }: Evidence, queues: SimulatedQueues, run: SeenRun, header: Run): void {
  const teardowns = run.told.workflows().flatMap(({ tasks }) => tasks.filter((task) => task.teardownOf));
  for (const { unit, cell } of cellsWhere(header, ({ state }) => state === "active")) {
    if (!teardowns.some(({ id }) => id === unit.task)) continue;
    const facts = { taskId: unit.task, item: unit.item, attempt: cell.attempt };
    if (history.hasSeen(run, facts)) {
      if (queues.isFull("worker")) world.reach("prompt teardown while the workers are at their cap");
      continue;
    }
    // A run has only as many teardowns under way as cleanup has places, and holds the rest back.
    const { versions } = run.told;
    const releasedAt = versions[versions.findLastIndex((version) => cellOf(version.run, unit)?.held) + 1]?.at ?? NEVER;
    if (world.now > Math.max(run.told.queuedAt(facts), releasedAt, queues.lastFullAt("cleanup")) + PROMPT) {
      world.violate("G8", `teardown ${run.id}/${unit.task} waits though cleanup has room`);
    }
  }
}

/** Remote work is seen to end only at its next poll, so this is for scopes that have none. */
function checkTeardownsQueued({ world }: Evidence, run: SeenRun, header: Run): void {
  const quietSince = Math.max(header.stop?.at ?? NEVER, ...run.work.map(({ endedAt }) => endedAt));
  if (world.now <= quietSince + PROMPT) return;
  const workflow = run.told.workflows().at(-1) as WorkflowSpec;
  const endsAtOnce = ({ kind, teardownOf }: TaskSpec): boolean =>
    kind !== "defer" && kind !== "container" && kind !== "call" && !teardownOf;
  for (const teardown of workflow.tasks) {
    const cell = header.tasks.get(teardown.id);
    if (!teardown.teardownOf || cell?.state !== "pending" || cell.clearedAt !== undefined) continue;
    const scope = workflow.tasks.filter(({ id }) => isInScope(workflow, teardown, id) || teardown.after.includes(id));
    if (scope.every(endsAtOnce)) world.violate("G8", `the scope of ${run.id}/${teardown.id} has stopped, and it waits`);
  }
}
