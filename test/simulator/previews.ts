/**
 * What exists in the world because a setup began. A workflow's preview on a key is there from the first line of a setup
 * whose teardown has `keepFor`, at the commit of the last such setup that worked, until a teardown has removed it.
 */

import type { TaskSpec } from "../../shared/model/app/manifest.ts";
import { type Evidence, wasForced } from "./check-starts.ts";
import { commandsOf } from "./commands.ts";
import { runsOnKey, shareKey } from "./expectations.ts";
import { MAX_SKEW_MS } from "./faults.ts";
import { type Command, type History, NEVER, type SeenAttempt, type SeenRun } from "./history.ts";
import { keptIn } from "./scope.ts";

export const isDrop = ({ spec }: SeenAttempt): boolean => spec.keepForMs !== undefined;
export const buildsPreview = ({ workflow, spec }: SeenAttempt): boolean => keptIn(workflow)?.teardownOf === spec.id;

export function attemptsOnKey(history: History, run: SeenRun): SeenAttempt[] {
  return [...history.attempts.values()].filter((attempt) => shareKey(run, attempt.run));
}

/** The operator's drops, and retries of a failed drop, that may have taken effect at `since` or later. */
export function dropsSince(history: History, run: SeenRun, since: number): Command[] {
  return runsOnKey(history, run).flatMap((one) => commandsOf(one, "drop").filter(({ overAt }) => overAt >= since));
}

/** The last setup that began on the run's key. One that a forced cancel gave up waiting for is a leak instead. */
export function lastSetup(evidence: Evidence, run: SeenRun): SeenAttempt | undefined {
  return attemptsOnKey(evidence.history, run).findLast(
    (attempt) => buildsPreview(attempt) && attempt.work.length > 0 && !wasForced(evidence, attempt),
  );
}

/** A takeover comes just before its setup, which may then never begin. So any run counts whose setup was queued since. */
export function possibleOwners(evidence: Evidence, run: SeenRun): SeenRun[] {
  const last = lastSetup(evidence, run);
  return runsOnKey(evidence.history, run).filter((one) => {
    const setups = one.told.workflows().flatMap((workflow) => keptIn(workflow)?.teardownOf ?? []);
    const wasQueued = one.told.versions.some(
      ({ at, run: { tasks } }) =>
        at >= (last?.firstSeenAt ?? 0) && setups.some((id) => tasks.get(id)?.state === "active"),
    );
    return one === last?.run || wasQueued;
  });
}

/** Whether the teardown has worked since then, or an operator has said that its work is done. */
export function isDoneSince({ history }: Evidence, run: SeenRun, teardown: TaskSpec, since: number): boolean {
  const byHand = commandsOf(run, "mark", "resolve").some(({ task, overAt }) => task === teardown.id && overAt >= since);
  // A fan-out's list can be empty, and then `each` is all that runs.
  const worked = ({ run: its, spec, firstSeenAt, work }: SeenAttempt): boolean =>
    its === run &&
    spec.id === teardown.id &&
    firstSeenAt >= since &&
    (spec.each !== undefined || work.some(({ succeeded }) => succeeded));
  return byHand || [...history.attempts.values()].some(worked);
}

export function keptTeardownsOf(run: SeenRun): TaskSpec[] {
  return run.told.workflows().flatMap((workflow) => keptIn(workflow) ?? []);
}

/** The setup that last touched the preview on the run's key, if that preview surely exists. */
export function previewOn(evidence: Evidence, run: SeenRun): SeenAttempt | undefined {
  const setup = lastSetup(evidence, run);
  const since = setup?.firstSeenAt ?? NEVER;
  const isGone = runsOnKey(evidence.history, run).some((one) =>
    keptTeardownsOf(one).some((teardown) => isDoneSince(evidence, one, teardown, since)),
  );
  return isGone ? undefined : setup;
}

/** Every preview that surely exists. */
export function previews(evidence: Evidence): SeenAttempt[] {
  const runs = [...evidence.history.runs.values()];
  const firsts = runs.filter((run) => runsOnKey(evidence.history, run)[0] === run);
  return firsts.flatMap((run) => previewOn(evidence, run) ?? []);
}

/** A drop does not wait for a run that takes no slot, if that was let in before the resource existed. */
export function mayOverlap(a: SeenAttempt, b: SeenAttempt): boolean {
  if (isDrop(a) === isDrop(b)) return false;
  const [drop, other] = (isDrop(a) ? [a, b] : [b, a]).map(({ run }) => run.told.versions.at(-1)?.run);
  return other?.concurrency === "allow" && (other.startedAt ?? NEVER) <= (drop?.owned?.from ?? 0) + 2 * MAX_SKEW_MS;
}

/** Whether a function from before a rename has set up a second resource on the run's key, under the old name. */
export function hasTwoResources(history: History, run: SeenRun): boolean {
  const runs = runsOnKey(history, run);
  const ownedBy = ({ told }: SeenRun) => told.versions.flatMap(({ run }) => run.owned ?? []);
  const ownAtOnce = (a: SeenRun, b: SeenRun): boolean =>
    ownedBy(a).some((mine) => {
      const last = ownedBy(a).findLast(({ id }) => id === mine.id);
      return ownedBy(b).some(({ id, from }) => id !== mine.id && from >= mine.from && from < (last?.until ?? NEVER));
    });
  return runs.some((a) => runs.some((b) => a.spelled.workflow !== b.spelled.workflow && ownAtOnce(a, b)));
}
