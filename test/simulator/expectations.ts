/**
 * The rules of order, written again from the documentation so that the engine does not mark its own work.
 * An outsider cannot know every receipt time, so each question has two answers: what may be, and what must be.
 */

import type { Condition, Release, WorkflowSpec } from "../../shared/model/app/manifest.ts";
import { clearsOf, commandsOf, redatingsOf, reopeningsOf } from "./commands.ts";
import { MAX_SKEW_MS } from "./faults.ts";
import { type Command, type Delivery, type History, NEVER, type Position, type SeenRun } from "./history.ts";
import { firstName } from "./naming.ts";
import { SIMULATED_TIMING } from "./timing.ts";

function senderOrder(a: Position, b: Position): boolean | undefined {
  return a.sentAt === undefined || b.sentAt === undefined || a.sentAt === b.sentAt ? undefined : a.sentAt < b.sentAt;
}

/** A push that its neighbour shows to be out of place is ordered as if it had come with that neighbour. */
function placesOf(position: Position): Position[] {
  const neighbour = position.follows ?? position.precedes;
  if (!neighbour) return [position];
  return [position, { sentAt: neighbour.sentAt, earliest: neighbour.earliest - 1, latest: neighbour.latest + 1 }];
}

function chainOrder(a: Position, b: Position): boolean | undefined {
  return a.precedes === b || a.follows === b ? a.precedes === b : undefined;
}

export function mayPrecede(first: Position, second: Position): boolean {
  const holds = (a: Position, b: Position): boolean => senderOrder(a, b) ?? a.earliest <= b.latest;
  return chainOrder(first, second) ?? placesOf(first).some((a) => placesOf(second).some((b) => holds(a, b)));
}

export function mustPrecede(first: Position, second: Position): boolean {
  const holds = (a: Position, b: Position): boolean => senderOrder(a, b) ?? a.latest <= b.earliest;
  return chainOrder(first, second) ?? placesOf(first).every((a) => placesOf(second).every((b) => holds(a, b)));
}

/** When it happened at the latest, by our clock: before its receipt, and within the second that its sender names. */
function happenedBy({ sentAt = NEVER, earliest, latest }: Position): { from: number; to: number } {
  return { from: Math.min(sentAt + 999, earliest), to: Math.min(sentAt + 999, latest) };
}

/** By the order that `replace` uses. A forced clear that reopens a run dates it anew, with no sender's time. */
export function mayBeNewer(a: SeenRun, b: SeenRun): boolean {
  const positionsOf = (run: SeenRun): Position[] => [
    run.position,
    ...redatingsOf(run).map(({ issuedAt, overAt }) => ({
      earliest: issuedAt - MAX_SKEW_MS,
      latest: overAt + MAX_SKEW_MS,
    })),
  ];
  const holds = (mine: Position, theirs: Position): boolean =>
    mine.sentAt !== undefined && theirs.sentAt !== undefined
      ? mayPrecede(theirs, mine)
      : happenedBy(mine).to >= happenedBy(theirs).from;
  return positionsOf(a).some((mine) =>
    positionsOf(b).some(
      (theirs) =>
        chainOrder(theirs, mine) ?? placesOf(mine).some((one) => placesOf(theirs).some((other) => holds(one, other))),
    ),
  );
}

export function matches(conditions: readonly Condition[], { webhook, event }: Pick<Delivery, "webhook" | "event">) {
  return conditions.some((condition) => condition.webhook === webhook && condition.events.includes(event));
}

/** Under whichever name it has there. */
export function findIn(release: Release, id: string): WorkflowSpec | undefined {
  return release.manifest.workflows.find((workflow) => firstName(workflow.id) === firstName(id));
}

export function workflowIn(release: Release, id: string): WorkflowSpec {
  return findIn(release, id) as WorkflowSpec;
}

/** The run's workflow in each release that has it. */
export function versionsOf(history: History, run: SeenRun): WorkflowSpec[] {
  return history.releases.flatMap((release) => findIn(release, run.workflow) ?? []);
}

export function hasKey(delivery: Delivery, key: string | undefined): boolean {
  return key !== undefined && (delivery.key === key || delivery.isAboutBoth === true);
}

/** False only while a deploy changes the keying: a function cannot spell keys in a way that it has not yet heard of. */
export function knowsSpelling(delivery: Delivery, { delivery: starter, spelled }: SeenRun): boolean {
  const isSecond = spelled.key?.startsWith("second:") === true;
  const alike = delivery.firstReleases.every(
    ({ manifest }) => (manifest.sources[0]?.keyField === "second") === isSecond,
  );
  return alike || (!isSecond && (starter?.acknowledgedAt ?? NEVER) < delivery.firstTriedAt);
}

function isAbout(delivery: Delivery, run: SeenRun): boolean {
  if (!hasKey(delivery, run.key) || delivery === run.delivery) return false;
  return run.delivery === undefined || run.delivery.webhook === delivery.webhook;
}

function cancels(workflow: WorkflowSpec | undefined, delivery: Delivery, task: string | undefined): boolean {
  const { cancelOn = [], tasks = [] } = workflow ?? {};
  return matches(task === undefined ? cancelOn : (tasks.find(({ id }) => id === task)?.cancelOn ?? []), delivery);
}

/** To a release that does not know the name of a run's workflow, the run obeys its own conditions. */
function knowsName(release: Release, { spelled }: SeenRun): boolean {
  return release.manifest.workflows.some(({ id, formerly = [] }) => [id, ...formerly].includes(spelled.workflow));
}

/** Whether a delivery that this release matched has to cancel the run. */
function surelyCancels(release: Release, delivery: Delivery, run: SeenRun, task: string | undefined): boolean {
  const deployed = findIn(release, run.workflow);
  if (knowsName(release, run)) return cancels(deployed, delivery, task);
  // A function that still has the workflow can create its run just after a newer one has applied the cancel.
  // Or it can reopen the run.
  const wasThere =
    run.told.versions.some(({ at, run }) => at < delivery.firstTriedAt && run.phase !== "unscreened") &&
    !reopeningsOf(run).some(
      ({ servedBy, overAt }) => servedBy && knowsName(servedBy, run) && overAt > delivery.firstTriedAt,
    );
  return (
    (wasThere || cancels(deployed, delivery, task)) && run.told.workflows().every((own) => cancels(own, delivery, task))
  );
}

/** The deliveries that are allowed to cancel the run, or with `task` that task. A forced clear can date a run anew. */
export function mayCancel(history: History, run: SeenRun, task?: string): Delivery[] {
  // A run obeys its own conditions if a release does not know its workflow, or if nobody can tell what that release knew.
  const isLost = ({ releases, earliest }: Delivery): boolean =>
    releases.some(
      ({ id }) => (history.storedAt.get(id) ?? NEVER) > earliest + SIMULATED_TIMING.unknownRelease - 2 * MAX_SKEW_MS,
    );
  const isRetired = history.releases.some((release) => !knowsName(release, run));
  const own = (delivery: Delivery): WorkflowSpec[] => (isRetired || isLost(delivery) ? run.told.workflows() : []);
  const redated = (delivery: Delivery): boolean =>
    redatingsOf(run).some((clear) => clear.issuedAt - MAX_SKEW_MS <= delivery.latest);
  return history.deliveries.filter(
    (delivery) =>
      isAbout(delivery, run) &&
      (mayPrecede(run.position, delivery) || redated(delivery)) &&
      [...delivery.releases.map((release) => findIn(release, run.workflow)), ...own(delivery)].some((workflow) =>
        cancels(workflow, delivery, task),
      ),
  );
}

/**
 * The acknowledged deliveries that have to cancel the run, or that task, unless it ends first. With `repeats`, so do
 * those that a redelivery or a replay has matched against newer conditions.
 */
export function mustCancel(
  history: Pick<History, "deliveries">,
  run: SeenRun,
  task?: string,
  repeats = false,
): Delivery[] {
  // A forced clear outranks the cancels before it: those of its tasks, and if it reopens the run, those of the run.
  const clears = [
    ...redatingsOf(run),
    ...(task === undefined ? [] : clearsOf(run, 0, task).filter(({ force }) => force)),
  ];
  // A task that a move to another release brings in is not cancelled by what came before the move.
  const hadTask = ({ firstTriedAt }: Delivery): boolean =>
    task === undefined ||
    run.told.versions.some(({ at, run }, n) => (n === 0 || at < firstTriedAt) && run.tasks.has(task));
  return history.deliveries.filter(
    (delivery) =>
      delivery.acknowledgedAt !== NEVER &&
      isAbout(delivery, run) &&
      mustPrecede(run.position, delivery) &&
      clears.every((clear) => clear.overAt + MAX_SKEW_MS < delivery.earliest) &&
      knowsSpelling(delivery, run) &&
      hadTask(delivery) &&
      (delivery.firstReleases.every((release) => surelyCancels(release, delivery, run, task)) ||
        (repeats &&
          delivery.answeredBy.some(
            (release) => knowsName(release, run) && surelyCancels(release, delivery, run, task),
          ))),
  );
}

/** An operator's cancel that was answered, and that no clear can have undone. */
export function standingCancel(run: SeenRun): Command | undefined {
  const clears = reopeningsOf(run);
  return commandsOf(run, "cancel", "force").find(
    (cancel) => cancel.outcome === "done" && clears.every((clear) => clear.overAt < cancel.issuedAt),
  );
}

/** A slot, and a preview, go by the key that a run's code is given. */
export function shareKey(a: SeenRun, b: SeenRun): boolean {
  return a.workflow === b.workflow && a.key === b.key && a.spelled.key === b.spelled.key;
}

/** The run, and the others of its workflow on its key, oldest first. */
export function runsOnKey(history: History, run: SeenRun): SeenRun[] {
  return [...history.runs.values()].filter((other) => shareKey(run, other));
}

/** The other runs that share this one's slot. A run has none unless each release that it has been on gives it one. */
export function rivalsOf(history: History, run: SeenRun): SeenRun[] {
  const isExclusive = ({ told }: SeenRun): boolean =>
    told.workflows().every(({ concurrency, tasks }) => {
      return concurrency ? concurrency !== "allow" : run.key !== undefined && tasks.some((task) => task.teardownOf);
    });
  return isExclusive(run) ? runsOnKey(history, run).filter((other) => other !== run && isExclusive(other)) : [];
}

export function mayBeReplaced(history: History, run: SeenRun): boolean {
  const replaces = versionsOf(history, run).some(({ concurrency }) => concurrency === "replace");
  return replaces && runsOnKey(history, run).some((other) => other !== run && mayBeNewer(other, run));
}
