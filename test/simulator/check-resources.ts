/** G11: a preview has one owner, which tears it down when it should, at no other time, and beside no other run. */
import type { Host } from "../../shared/engine/ports.ts";
import type { ResourceView } from "../../shared/model/api/views.ts";
import { runHasEnded } from "../../shared/model/states.ts";
import type { Sighting } from "./audit.ts";
import { type Evidence, isLoose, mayLandLate, wasForced } from "./check-starts.ts";
import { commandsOf, redatingsOf } from "./commands.ts";
import { mayBeNewer, mayCancel, mayPrecede, mustCancel, runsOnKey, shareKey } from "./expectations.ts";
import { MAX_SKEW_MS } from "./faults.ts";
import { NEVER, nameOf, type SeenAttempt, type SeenRun, withDescendants } from "./history.ts";
import {
  attemptsOnKey,
  buildsPreview,
  dropsSince,
  isDrop,
  keptTeardownsOf,
  lastSetup,
  mayOverlap,
  possibleOwners,
  previewOn,
  previews,
} from "./previews.ts";
import { keptIn } from "./scope.ts";
import type { Situation } from "./situations.ts";
import { RETENTION, SETTLING } from "./timing.ts";

const mayComeAfter = (a: SeenRun, b: SeenRun): boolean => mayPrecede(b.position, a.position) || mayBeNewer(a, b);

/** The attempt whose output this one's becomes. */
const outermost = (attempt: SeenAttempt): SeenAttempt => (attempt.run.caller ? outermost(attempt.run.caller) : attempt);

/** For the instant at which any work begins. */
export function checkResourceStart(evidence: Evidence, attempt: SeenAttempt): void {
  if (wasForced(evidence, attempt)) return;
  const { world, history } = evidence;
  const { run } = attempt;
  const others = runsOnKey(history, run).flatMap((other) => (other === run ? [] : other.work));
  const beside = others.find(
    (work) =>
      (isDrop(attempt) || isDrop(work.attempt)) && isLoose(evidence, work) && !mayOverlap(attempt, work.attempt),
  );
  if (beside) world.violate("G11", `${nameOf(attempt)} started beside ${nameOf(beside.attempt)}`, run);
  if (isDrop(attempt)) checkDrop(evidence, attempt);
  else if (buildsPreview(attempt)) checkTakeover(evidence, attempt);
}

function checkTakeover(evidence: Evidence, attempt: SeenAttempt): void {
  const { world, history, records } = evidence;
  const { run } = attempt;
  world.reach("setup of a resource begins");
  const before = previewOn(evidence, run);
  if (!before && lastSetup(evidence, run)) world.reach("resource is set up afresh after a drop");
  const leaked = attemptsOnKey(history, run)
    .filter((other) => other.run !== run && (buildsPreview(other) || isDrop(other)))
    .flatMap((other) => withDescendants(history, other))
    .find(({ facts }) => records.hasNeverResolvedLeak(facts.executorId));
  if (leaked) world.violate("G11", `${nameOf(attempt)} started while ${nameOf(leaked)} was an open leak`, run);
  if (attempt.spec.kind === "call") world.reach("call sets up a resource");
  if (!before || before.run === run) return;
  world.reach("resource is taken over");
  if (before.spec.id !== attempt.spec.id) world.reach("takeover by a renamed setup");
  if (!mayComeAfter(run, before.run)) {
    world.violate("G11", `${nameOf(attempt)} put an older commit over that of ${nameOf(before)}`, run);
  }
}

function checkDrop(evidence: Evidence, attempt: SeenAttempt): void {
  const { world, history, records } = evidence;
  const { run, spec } = attempt;
  if (!possibleOwners(evidence, run).includes(run)) {
    const last = lastSetup(evidence, run);
    world.violate("G11", `${nameOf(attempt)} tears down what ${last ? nameOf(last) : "no run"} set up`, run);
  }
  const cause = causeOfDrop(evidence, attempt);
  if (cause) world.reach(cause);
  else world.violate("G11", `${nameOf(attempt)} started, though nothing has asked for a drop`, run);
  world.reach("drop begins");
  const header = records.runAtClaim(attempt.facts.executorId);
  if (header?.stop?.cause === "replaced") world.reach("replaced owner drops its resource");
  if (header?.outcome && header.outcome.at < world.now - RETENTION) world.reach("resource outlives retention");

  // A drop holds the key between its attempts too. Only its failure, which is a leak, lets another run in.
  const previous = run.work.findLast((work) => work.attempt.spec.id === spec.id || buildsPreview(work.attempt));
  if (!previous || !isDrop(previous.attempt)) return;
  // A clear has since made the run the owner of a new resource, though its setup never began.
  if (records.runAtClaim(previous.attempt.facts.executorId)?.resource?.id !== header?.resource?.id) return;
  const between = runsOnKey(history, run)
    .flatMap((other) => (other === run ? [] : other.work))
    .filter((work) => !wasForced(evidence, work.attempt) && !mayOverlap(attempt, work.attempt))
    .find((work) => work.startedAt > previous.startedAt && !mayLandLate(evidence, work));
  const hasFailed = records.leaksOf(run.id, spec.id).some(({ kind }) => kind === "teardown");
  if (hasFailed) world.reach("failed drop is ordered again");
  if (between && !hasFailed) world.violate("G11", `${nameOf(between.attempt)} ran in the middle of a drop`, run);
}

function causeOfDrop({ world, history }: Evidence, { run, spec }: SeenAttempt): Situation | undefined {
  if (mayCancel(history, run).length > 0) return "drop after a close";
  if (dropsSince(history, run, run.position.earliest - MAX_SKEW_MS).length > 0) return "drop by an operator";
  const keepsNothing = (other: SeenRun): boolean => other.told.workflows().some((workflow) => !keptIn(workflow));
  if (runsOnKey(history, run).some((other) => other !== run && keepsNothing(other) && mayComeAfter(other, run))) {
    return "drop for a release that keeps nothing";
  }
  // The idle time starts on one function's clock and is read on another's.
  const endedAt = run.told.versions.findLast((version) => version.run.outcome)?.run.outcome?.at ?? NEVER;
  return endedAt + (spec.keepForMs ?? NEVER) <= world.now + MAX_SKEW_MS ? "drop after the idle time" : undefined;
}

/** The setup's `ctx.resource`, and the teardown's output of the setup, tell which commit the preview is at. */
export async function checkKeptOutput(evidence: Evidence, attempt: SeenAttempt, host: Host): Promise<void> {
  const { world, history, records } = evidence;
  const { run, spec, facts } = attempt;
  const read = await host.read(spec.teardownOf ? { kind: "output", taskId: spec.teardownOf } : { kind: "resource" });
  if (read.kind === "refused") throw new Error(read.message);
  // Code that was given up for lost can read at any later time.
  if (records.attempt(facts.executorId)?.end) return;
  const made = read.kind === "found" ? (read.value as { from?: string } | undefined)?.from : undefined;
  const from = made && outermost(history.attempts.get(made) as SeenAttempt).facts.executorId;
  const hasSucceeded = (one: SeenAttempt): boolean => records.attempt(one.facts.executorId)?.end?.state === "success";
  const last = attemptsOnKey(history, run).findLast((one) => buildsPreview(one) && hasSucceeded(one));
  const since = last?.firstSeenAt ?? 0;
  const drops = attemptsOnKey(history, run).filter((one) => isDrop(one) && one.firstSeenAt > since);
  const isGone = !isDrop(attempt) && drops.some((one) => !one.spec.each && hasSucceeded(one) && !wasMarked(one.run));
  // An earlier drop has removed the resource if its run has since shown that it no longer has one.
  const mayBeGone = runsOnKey(history, run).some(({ told }) =>
    told.versions.some(({ at, run: { resource } }) => at > since && resource?.stage === "dropping"),
  );
  const isOwnBuild = last?.run === run && lastSetup(evidence, run) === last;
  // After a drop, a clear makes the run the owner of a new resource, even if its setup then never begins.
  const resourceOf = (one: SeenAttempt): string | undefined => records.runAtClaim(one.facts.executorId)?.resource?.id;
  const isOfThisDrop =
    isDrop(attempt) && isOwnBuild && drops.every((one) => one.run === run && resourceOf(one) === resourceOf(attempt));
  const allowed = [...(isGone ? [] : [last?.facts.executorId]), ...(mayBeGone && !isOfThisDrop ? [undefined] : [])];
  // A call gives the output of its child's first task, which may have none.
  if (!allowed.includes(from) && !(from === undefined && last?.child)) {
    const source = history.attempts.get(from ?? "");
    world.violate(
      "G11",
      `${nameOf(attempt)} read the output of ${source && nameOf(source)}, not ${last && nameOf(last)}`,
      run,
    );
  }
  if (from && last?.run !== run) world.reach("output passes to another run");
}

function wasMarked(run: SeenRun): boolean {
  return commandsOf(run, "mark").some(({ task }) => keptTeardownsOf(run).some(({ id }) => id === task));
}

/** In the calm, each preview is listed with an owner that it can have, and none that should be dropped is just kept. */
export function checkResources(
  evidence: Evidence,
  sightings: readonly Sighting[],
  listed: readonly ResourceView[],
): void {
  const { world, history } = evidence;
  for (const setup of previews(evidence)) {
    const owners = listed.map(({ run }) => history.run(run)).filter((run) => shareKey(run, setup.run));
    if (owners.length !== 1 || !possibleOwners(evidence, setup.run).includes(owners[0] as SeenRun)) {
      world.violate("G11", `the preview of ${nameOf(setup)} has the owners [${owners.map(({ id }) => id)}]`, setup.run);
    }
  }
  for (const { run, view } of sightings) {
    const teardown = view.tasks.find(({ state }) => state === "kept");
    if (!teardown) continue;
    // A run that is at work on the key may be about to take over, and a drop waits for it.
    const isQuiet = sightings
      .filter((other) => shareKey(other.run, run))
      .every(({ view: { state, endedAt } }) => runHasEnded(state) && Date.parse(endedAt ?? "") < world.now - SETTLING);
    if (!isQuiet) continue;
    const resource = listed.find((one) => one.run === run.id);
    // Its drop has failed, which is a leak. A clear of the setup since then shows the teardown as kept again.
    if (resource?.state === "leaked") continue;
    const reason = resource ? reasonToDrop(evidence, run, resource, view.endedAt) : "it is not the owner";
    if (reason) world.violate("G11", `${run.id}/${teardown.id} is still kept, though ${reason}`, run);
  }
}

function reasonToDrop(
  evidence: Evidence,
  run: SeenRun,
  { id }: ResourceView,
  endedAt: string | null,
): string | undefined {
  const { world, history } = evidence;
  const [close] = mustCancel(history, run);
  if (close) return `${close.id} came after it`;
  const isDropped = dropsSince(history, run, 0).some(
    ({ resource, outcome, issuedAt }) =>
      resource === id &&
      outcome === "done" &&
      run.position.latest < issuedAt - MAX_SKEW_MS &&
      redatingsOf(run).every(({ overAt }) => overAt < issuedAt - 2 * MAX_SKEW_MS),
  );
  if (isDropped) return "an operator dropped it";
  const keepForMs = Math.max(...keptTeardownsOf(run).map((teardown) => teardown.keepForMs ?? 0));
  return Date.parse(endedAt ?? "") + keepForMs < world.now - SETTLING ? "its idle time is over" : undefined;
}

/** By the end every idle time has passed, and an operator has dealt with each drop that failed. */
export function checkNoPreviewLeft(evidence: Evidence, listed: readonly ResourceView[]): void {
  const { world, history } = evidence;
  for (const setup of previews(evidence))
    world.violate("G11", `the preview of ${nameOf(setup)} is left behind`, setup.run);
  for (const { id, state, run } of listed) world.violate("G11", `resource ${id} stays ${state}`, history.run(run));
}
