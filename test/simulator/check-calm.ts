/** What must be true once faults have stopped for a while, long before sleeps and waits end by themselves. */

import type { Release } from "../../shared/model/app/manifest.ts";
import { runHasEnded } from "../../shared/model/states.ts";
import type { Sighting } from "./audit.ts";
import { checkSpelling } from "./check-keys.ts";
import { checkSkipped } from "./check-skips.ts";
import { type Evidence, isLoose } from "./check-starts.ts";
import { findIn, matches, mayBeNewer, mustCancel, rivalsOf, standingCancel } from "./expectations.ts";
import { NEVER, nameOf, type SeenRun } from "./history.ts";
import { firstName } from "./naming.ts";
import { SECOND } from "./timing.ts";

/** What a run may take to get its turn or be replaced, if its rival has only just ended. */
const HANDOVER = 5 * SECOND;

export function checkCalm(evidence: Evidence, sightings: readonly Sighting[]): void {
  checkStartedOnce(evidence, sightings);
  for (const sighting of sightings) {
    checkCancelled(evidence, sighting);
    checkSlot(evidence, sighting, sightings);
    checkSpelling(evidence, sighting);
    checkSkipped(evidence, sighting, sightings);
  }
}

/** G1, and one run per tick. */
function checkStartedOnce({ world, history }: Evidence, sightings: readonly Sighting[]): void {
  const expectOne = (what: string, runs: readonly Sighting[]): void => {
    if (runs.length !== 1) world.violate("G1", `${what} started ${runs.length} runs`);
  };
  const workflows = new Map(
    history.releases.flatMap(({ manifest }) => manifest.workflows.map((spec) => [firstName(spec.id), spec])),
  );
  const github = history.releases[0]?.manifest.sources[0]?.github;
  for (const delivery of history.deliveries) {
    // GitHub repeats a delivery only if an App asks it to, and Belay does not ask for one that it has stored.
    const isAskedFor = github?.isApp === true && delivery.isListed === true;
    if (!github && delivery.acknowledgedAt === NEVER) world.violate("G1", `${delivery.id} was never acknowledged`);
    if (isAskedFor && delivery.releases.length === 0) world.violate("G13", `${delivery.id} was never asked for again`);
    for (const [id, { on }] of workflows) {
      const hasIt = (release: Release | undefined): boolean =>
        release !== undefined && findIn(release, id) !== undefined;
      const mayStart = matches(on, delivery) && delivery.releases.some(hasIt);
      // A release that is replaced at once may never be stored, and the latest then decides.
      const mustStart = mayStart && (isAskedFor || delivery.answeredBy.some(hasIt)) && hasIt(history.releases.at(-1));
      const runs = sightings.filter(({ run }) => run.delivery === delivery && run.workflow === id);
      // Each skipped run can be followed by one more, which `checkSkipped` looks into. A clear can also reopen it.
      const unskipped = runs.filter(
        ({ run }) => !run.told.versions.some((told) => told.run.stop?.reason === "skipped"),
      );
      const counted = unskipped.length > 0 ? unskipped : runs.slice(0, 1);
      if (runs.length > 0 && !delivery.firstReleases.some(hasIt)) world.reach("replay starts another workflow");
      if (mustStart || runs.length > 0) expectOne(`${delivery.id}, for ${id},`, counted);
      if (runs.length > 0 && !mayStart) world.violate("G1", `${delivery.id} should not start ${id}`);
    }
  }
  for (const start of history.starts)
    expectOne(
      start.id,
      sightings.filter(({ run }) => run.position === start && !run.caller),
    );
  const ticks = sightings.flatMap(({ view }) => (view.startedBy === "cron" ? [view.scheduledAt] : []));
  if (new Set(ticks).size < ticks.length) world.violate("cron", `a tick started two runs: ${ticks.join(", ")}`);
}

/** G2, and G5's "a stop order survives any handover". */
function checkCancelled(evidence: Evidence, { run, view }: Sighting): void {
  const { world, history } = evidence;
  const [delivery] = mustCancel(history, run, undefined, true);
  const cancel = delivery?.id ?? (standingCancel(run) && "an operator");
  if (delivery && delivery.acknowledgedAt < (run.position.firstTriedAt ?? 0))
    world.reach("run created after its cancel");
  if (cancel && (view.state === "queued" || view.state === "running")) {
    world.violate("G2", `run ${run.id} is ${view.state} though ${cancel} cancelled it`);
  }
  const teardowns = new Set(view.tasks.filter((task) => task.teardownOf).map(({ id }) => id));
  const cancelOf = (task: string): string | undefined =>
    teardowns.has(task) ? undefined : (cancel ?? mustCancel(history, run, task)[0]?.id);
  for (const { id, state } of view.tasks) {
    const by = state === "pending" || state === "waiting" ? cancelOf(id) : undefined;
    if (by) world.violate("G2", `task ${run.id}/${id} is ${state} though ${by} cancelled it`);
  }
  for (const work of run.work) {
    const { spec } = work.attempt;
    const by = spec.interruptible && work.askedToStopAt === NEVER && isLoose(evidence, work) && cancelOf(spec.id);
    if (by) world.violate("G5", `${nameOf(work.attempt)} was never told to stop, though ${by} cancelled it`);
  }
}

function checkSlot({ world, history }: Evidence, { run, view }: Sighting, sightings: readonly Sighting[]): void {
  const rivals = rivalsOf(history, run);
  if (view.state === "queued" && Date.parse(view.createdAt) < world.now - HANDOVER) {
    world.reach("run queued behind another");
    const held = sightings.some(
      (other) =>
        other.run !== run &&
        other.run.key === run.key &&
        (!runHasEnded(other.view.state) ||
          Date.parse(other.view.endedAt ?? "") > world.now - HANDOVER ||
          isDropping(other.run, world.now - HANDOVER)),
    );
    if (!held) world.violate("concurrency", `run ${run.id} is queued behind nothing`, run);
  }
  const replacing = ({ told }: SeenRun): boolean =>
    told.workflows().every(({ concurrency }) => concurrency === "replace");
  // With a sender's clock ahead, the order can go in a circle. A run also outlasts those that its own victims replaced.
  const older = new Set([run]);
  for (const one of older) for (const rival of rivals) if (mayBeNewer(one, rival)) older.add(rival);
  const newer = rivals.find((rival) => replacing(rival) && rival.work.length > 0 && !older.has(rival));
  if (replacing(run) && newer && view.state === "running") {
    world.violate("concurrency", `run ${run.id} goes on after the newer ${newer.id} has run`, run);
  }
}

/** Whether the run has shown a drop that is at work, or has failed, at any time since then. */
function isDropping({ told: { versions } }: SeenRun, since: number): boolean {
  return versions.some(
    ({ run }, n) => /dropping|leaked/.test(run.resource?.stage ?? "") && (versions[n + 1]?.at ?? NEVER) > since,
  );
}
