/** What must be true at the instant that code, a job or a container's command begins. */
import { clearedSince, clearsOf, commandsSince, isAddedSince } from "./commands.ts";
import { mustCancel, rivalsOf } from "./expectations.ts";
import { MAX_SKEW_MS } from "./faults.ts";
import { type History, NEVER, nameOf, type SeenAttempt, type Work } from "./history.ts";
import { MAX_LATENCY } from "./invocation.ts";
import { dropsSince, isDrop, mayOverlap } from "./previews.ts";
import type { Records } from "./records.ts";
import { isInScope } from "./scope.ts";
import type { World } from "./world.ts";

export interface Evidence {
  readonly world: World;
  readonly history: History;
  readonly records: Records;
}

/** How soon after waking a process must have ended code whose lease it has lost. */
const AFTER_THAW = 2 * MAX_LATENCY;

/** Alive, with no leak on record, and not in a process that is frozen or has only just woken. */
export function isLoose({ world, records }: Evidence, work: Work): boolean {
  if (work.endedAt !== NEVER || records.hasLeak(work.attempt.facts.executorId)) return false;
  if (work.kind !== "code" || world.now > work.host.thawsAt + AFTER_THAW) return true;
  world.reach("work goes on beside a frozen worker");
  return false;
}

/** A job whose start was recorded as unknown can begin at any later time. */
export function mayLandLate({ records }: Evidence, { attempt }: Work): boolean {
  return records.leaks.get(attempt.facts.executorId)?.kind === "start_unknown";
}

/** A forced cancel records a claimed attempt as a leak and goes on, even if its work is a moment from the first line. */
export function wasForced({ records }: Evidence, attempt: SeenAttempt): boolean {
  const leaked = attempt.spec.teardownOf === undefined && records.hasLeak(attempt.facts.executorId);
  return leaked && isUnderForce(attempt);
}

/** A call passes a forced cancel on to its child. */
function isUnderForce(attempt: SeenAttempt): boolean {
  const { caller } = attempt.run;
  return commandsSince(attempt, "force").length > 0 || (caller !== undefined && isUnderForce(caller));
}

export const sameUnit = (a: SeenAttempt, b: SeenAttempt): boolean =>
  a.facts.taskId === b.facts.taskId && a.facts.item === b.facts.item;

/** G2 and G3: the engine sets nothing going for a run that is cancelled. */
export function checkWanted(evidence: Evidence, attempt: SeenAttempt): void {
  const { world, history, records } = evidence;
  const { run, spec, facts } = attempt;
  const { firstTriedAt } = run.position;
  const cancels = [...mustCancel(history, run), ...mustCancel(history, run, spec.id)];
  const overtaken = cancels.find((cancel) => firstTriedAt !== undefined && cancel.acknowledgedAt < firstTriedAt);
  if (overtaken)
    world.violate("G2", `${nameOf(attempt)} started, though ${overtaken.id} had cancelled its run in advance`);
  // A poller that takes over a claim cannot tell whether `start` was called. With a token it calls it, to get the handle.
  const recovers = spec.kind === "defer" && spec.trigger.idempotentForMs && records.hasChangedHands(facts.executorId);
  if (spec.teardownOf === undefined && !recovers && records.runAtClaim(facts.executorId)?.stop) {
    world.violate("G3", `${nameOf(attempt)} was claimed and run while its run was cancelling`);
  }
  const endedAt = run.told.lastEndBy(world.now);
  // A drop comes at any time after its run's end, and G11's checks say when.
  if (
    endedAt &&
    !isDrop(attempt) &&
    clearsOf(run, endedAt, spec.id, facts.item).length === 0 &&
    !isAddedSince(run, endedAt, spec.id) &&
    !wasForced(evidence, attempt)
  ) {
    world.violate("G3", `${nameOf(attempt)} started after its run had ended`);
  }
}

/** G4: once per attempt, and only with the executor on record. */
export function checkOnce({ world, records }: Evidence, attempt: SeenAttempt): void {
  if (attempt.work.length > 0) world.violate("G4", `${nameOf(attempt)} started twice`);
  const twin = attempt.run.work.find(
    (w) => sameUnit(w.attempt, attempt) && w.attempt.facts.attempt === attempt.facts.attempt,
  );
  if (twin) world.violate("G4", `${nameOf(attempt)} started under two executor ids`);
  const record = records.attempt(attempt.facts.executorId);
  if (record?.startedAt === undefined) world.violate("G4", `${nameOf(attempt)} started with no claim on record`);
}

/** G6 and G7: nothing begins beside work that has to stop first. */
export function checkTurn(evidence: Evidence, attempt: SeenAttempt): void {
  const { world, history, records } = evidence;
  const { run, spec, workflow } = attempt;
  for (const earlier of run.work) {
    const other = earlier.attempt;
    const retries = sameUnit(other, attempt);
    const tearsDown = isInScope(workflow, spec, other.spec.id);
    const tornDown = isInScope(workflow, other.spec, spec.id) && !wasForced(evidence, attempt);
    if (!retries && !tearsDown && !tornDown) continue;
    if (tearsDown && earlier.askedToStopAt !== NEVER) world.reach("teardown follows a stop");
    if (retries) world.reach("attempt retried");
    if (isLoose(evidence, earlier)) world.violate("G7", `${nameOf(attempt)} started while ${nameOf(other)} was alive`);
    const end = records.attempt(other.facts.executorId)?.end;
    // Only a clear that comes after the leak repeats the work. One that was waiting for the stop gives up.
    const isOrderedAgain = (since: number): boolean => isDrop(attempt) && dropsSince(history, run, since).length > 0;
    const leakedAt = retries && end?.leak ? end.at - MAX_SKEW_MS : undefined;
    if (leakedAt && clearsOf(run, leakedAt, spec.id, attempt.facts.item).length === 0 && !isOrderedAgain(leakedAt)) {
      world.violate("G7", `${nameOf(attempt)} retries an attempt that leaked`);
    }
    if (clearedSince(other, attempt)) continue;
    if (tornDown) world.violate("G7", `${nameOf(attempt)} started after its teardown ${nameOf(other)}`);
    const seenToSucceed = earlier.succeeded && earlier.kind === "code" && earlier.askedToStopAt === NEVER;
    // A drop of a fan-out that failed starts over with a new list, and a mark can fail a drop that has just worked.
    const mayHaveFailed = spec.each !== undefined || commandsSince(other, "mark").length > 0;
    if (retries && seenToSucceed && !earlier.host.disturbed && !(mayHaveFailed && isOrderedAgain(earlier.startedAt))) {
      world.violate(spec.teardownOf ? "G6" : "G4", `${nameOf(attempt)} repeats work that had succeeded`);
    }
  }
}

export function checkConcurrency(evidence: Evidence, attempt: SeenAttempt): void {
  const { world, history } = evidence;
  const { run, spec } = attempt;
  if (wasForced(evidence, attempt)) return;
  // A drop holds the key apart from its run, and G11's checks see to that.
  // Nor does a job whose start was given up as a leak, and which may land after its run's end.
  const holdsKey = (work: Work): boolean =>
    !wasForced(evidence, work.attempt) && !isDrop(work.attempt) && !mayLandLate(evidence, work);
  const lastAt = run.work.findLast(holdsKey)?.startedAt ?? NEVER;
  for (const rival of rivalsOf(history, run)) {
    if (rival.work.length > 0) world.reach("run takes over a key");
    const loose = rival.work.find((work) => isLoose(evidence, work) && !mayOverlap(attempt, work.attempt));
    if (loose)
      world.violate("concurrency", `${nameOf(attempt)} started while ${nameOf(loose.attempt)} held the key`, run);
    const between = rival.work.find(
      (work) => work.startedAt > lastAt && !evidence.records.hasLeak(work.attempt.facts.executorId),
    );
    // A run gives up its key only by ending.
    if (between && (run.told.lastEndBy(between.startedAt) ?? 0) < lastAt) {
      world.violate("concurrency", `${nameOf(between.attempt)} ran in the middle of run ${run.id}`, run);
    }
  }
  const siblings = run.work.filter((work) => work.attempt.spec.id === spec.id && isLoose(evidence, work));
  if (spec.each && siblings.length >= spec.each.maxParallel) {
    world.violate("concurrency", `${nameOf(attempt)} started beyond maxParallel`);
  }
}
