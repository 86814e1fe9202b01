/** G12: a limit is never exceeded, no place is lost, and every waiting task gets its turn. */
import type { LimitView } from "../../shared/model/api/views.ts";
import type { LimitSpec } from "../../shared/model/app/manifest.ts";
import { cellOf, cellsWhere } from "../../shared/model/runs/run.ts";
import { isRollbackNeedless } from "./check-pipelines.ts";
import { type Evidence, isLoose, wasForced } from "./check-starts.ts";
import { runsOnKey, shareKey, workflowIn } from "./expectations.ts";
import { MAX_SKEW_MS } from "./faults.ts";
import { type History, isCleanup, nameOf, type SeenAttempt, type SeenRun, withDescendants } from "./history.ts";
import { MAX_LATE_LANDING } from "./invocation.ts";
import { buildsPreview, isDoneSince, possibleOwners, previewOn, previews } from "./previews.ts";
import { keptIn } from "./scope.ts";
import { SETTLING } from "./timing.ts";

/** A fan-out's copies take its limit, and its call of `each` does not. Nor does a task of a teardown's child. */
function limitOf(attempt: SeenAttempt): string | undefined {
  const { spec, facts } = attempt;
  return (spec.each && facts.item === undefined) || isCleanup(attempt) ? undefined : spec.limit;
}

const teardownsOf = ({ workflow, spec }: SeenAttempt) => workflow.tasks.filter((task) => task.teardownOf === spec.id);
const isSetup = (attempt: SeenAttempt): boolean => !attempt.spec.each && teardownsOf(attempt).length > 0;

/** The numbers that some function may have gone by since then. A release that lacks the limit leaves any earlier ones. */
function numbersSince(history: History, name: string, since: number): LimitSpec[] {
  const find = ({ manifest }: History["releases"][number]) => manifest.limits?.find((limit) => limit.name === name);
  const serving = history.releasesServingSince(since - MAX_LATE_LANDING);
  return (serving.every(find) ? serving : history.releases).flatMap((release) => find(release) ?? []);
}

/** The earliest time at which it can have got its place. A setup may have that from an earlier attempt, or run. */
function askedAt(history: History, attempt: SeenAttempt): number {
  const { run, facts } = attempt;
  if (!isSetup(attempt)) return run.told.queuedAt(facts);
  const first = buildsPreview(attempt) ? (runsOnKey(history, run)[0] as SeenRun) : run;
  return first.told.versions[0]?.at ?? 0;
}

/** All the attempts of a setup share one place, and so do all the setups of a preview. */
function placeOf(attempt: SeenAttempt): string {
  const { run, spec, facts } = attempt;
  if (buildsPreview(attempt)) return `${run.workflow} ${run.spelled.key}`;
  return isSetup(attempt) ? `${run.id} ${spec.id}` : facts.executorId;
}

/** The previews that count against the limit. A takeover by a setup that does not take it gives the place back. */
function previewsUnder(evidence: Evidence, name: string): SeenAttempt[] {
  const takesIt = (run: SeenRun): boolean =>
    run.told
      .workflows()
      .every((workflow) => workflow.tasks.find(({ id }) => id === keptIn(workflow)?.teardownOf)?.limit === name);
  return previews(evidence).filter(({ run }) => possibleOwners(evidence, run).every(takesIt));
}

/** Alive, or an open leak, or a setup whose work is still there. */
function needsPlace(evidence: Evidence, attempt: SeenAttempt): boolean {
  const { run, work, firstSeenAt } = attempt;
  const leaks = withDescendants(evidence.history, attempt).some(({ facts }) =>
    evidence.records.hasNeverResolvedLeak(facts.executorId),
  );
  if (leaks || work.some((one) => isLoose(evidence, one))) return true;
  if (work.length === 0 || !isSetup(attempt) || buildsPreview(attempt) || wasForced(evidence, attempt)) return false;
  return teardownsOf(attempt).some(
    (teardown) => !isDoneSince(evidence, run, teardown, firstSeenAt) && !isRollbackNeedless(run, teardown),
  );
}

/** For the instant at which any work begins. */
export function checkLimitStart(evidence: Evidence, attempt: SeenAttempt): void {
  const name = limitOf(attempt);
  if (name === undefined) return;
  const { world, history } = evidence;
  const { run, spec, facts } = attempt;
  const unit = { task: spec.id, item: facts.item };
  const waited = run.told.versions.filter((version) => {
    const cell = cellOf(version.run, unit);
    return cell?.attempt === facts.attempt && cell.needs === "limit";
  });
  if (waited.length > 0) {
    world.reach(`${facts.item === undefined ? spec.kind : "item"} waits for a limit` as "task waits for a limit");
    if (run.caller) world.reach("child's task waits for a limit");
    if (buildsPreview(attempt)) world.reach("preview waits for a limit");
  }
  const others = [...history.attempts.values()].filter((other) => other !== attempt && limitOf(other) === name);
  checkPlaces(evidence, attempt, name, others);
  checkRate(evidence, name, [attempt, ...others.filter(({ work, starts }) => work.length + starts > 0)]);
}

function checkPlaces(evidence: Evidence, attempt: SeenAttempt, name: string, others: readonly SeenAttempt[]): void {
  const { world, history } = evidence;
  const holders = [attempt, ...previewsUnder(evidence, name), ...others.filter((other) => needsPlace(evidence, other))]
    // What began while the limit had no `max` took no place.
    .filter((one) => numbersSince(history, name, askedAt(history, one)).every(({ max }) => max !== undefined));
  if (holders.length === 0) return;
  // The last of them to get its place did so beside all the others. A lower `max` since then takes no place away.
  const since = Math.max(...holders.map((holder) => askedAt(history, holder)));
  const max = Math.max(...numbersSince(history, name, since).map((limit) => limit.max ?? 0));
  const count = new Set(holders.map(placeOf)).size;
  if (count > max) world.violate("G12", `${name} has ${max} places, and these hold ${count}: ${holders.map(nameOf)}`);
  if (count === max && buildsPreview(attempt) && previewOn(evidence, attempt.run)) {
    world.reach("setup uses its preview's place in a full limit");
  }
}

function checkRate({ world, history, records }: Evidence, name: string, started: readonly SeenAttempt[]): void {
  const claims = started.flatMap((attempt) => {
    const claim = records.claimOf(attempt.facts.executorId);
    return claim ? [{ attempt, ...claim, askedAt: attempt.run.told.queuedAt(attempt.facts) }] : [];
  });
  claims.sort((a, b) => a.sentBy - b.sentBy);
  for (const [first, { sentBy }] of claims.entries()) {
    for (let end = first + 2; end <= claims.length; end++) {
      const window = claims.slice(first, end);
      const rates = numbersSince(history, name, Math.min(...window.map((claim) => claim.askedAt))).map(
        ({ rate }) => rate,
      );
      const took = Math.max(...window.map(({ landedAt }) => landedAt)) - sentBy;
      if (!rates.every((rate) => rate && took < rate.perMs)) break;
      if (rates.every((rate) => rate && window.length > rate.starts)) {
        world.violate(
          "G12",
          `${name} let these start within ${took} ms: ${window.map(({ attempt }) => nameOf(attempt))}`,
        );
      }
    }
  }
}

/** In the calm, a task waits only for a limit that is full, and none that asked later has gone ahead of it. */
export function checkWaiting(evidence: Evidence, limits: readonly LimitView[]): void {
  const { world, history, records } = evidence;
  for (const { run, task } of limits.flatMap(({ holders }) => holders)) {
    if (records.leaksOf(run, task).some(({ resolved }) => !resolved)) world.reach("leak keeps its place");
  }
  for (const run of history.runs.values()) {
    const { versions } = run.told;
    const header = versions.at(-1)?.run;
    const release = history.releases.find(({ id }) => id === header?.release);
    if (!header || !release) continue;
    const workflow = workflowIn(release, run.workflow);
    for (const { unit, cell } of cellsWhere(header, ({ needs }) => needs === "limit")) {
      const name = workflow.tasks.find(({ id }) => id === unit.task)?.limit ?? "";
      const inLineAt = versions.find((version) => {
        const then = cellOf(version.run, unit);
        return then?.attempt === cell.attempt && then.needs === "limit";
      })?.at as number;
      const fail = (problem: string): void =>
        world.violate("G12", `${run.id}/${unit.task} waits for ${name}, ${problem}`);
      if (inLineAt > world.now - SETTLING) continue;
      world.reach("limit stays full through the calm");

      const attempts = [...history.attempts.values()].filter((attempt) => limitOf(attempt) === name);
      const ahead = attempts.find(
        (other) =>
          !isSetup(other) &&
          other.firstSeenAt < world.now - SETTLING &&
          other.run.told.queuedAt(other.facts) > inLineAt + 2 * MAX_SKEW_MS,
      );
      if (ahead) fail(`and ${nameOf(ahead)}, which asked later, has started`);

      const numbers = numbersSince(history, name, 0);
      if (numbers.some(({ rate }) => rate)) continue;
      const { holders = [], max = 0 } = limits.find((limit) => limit.name === name) ?? {};
      const isSettled = attempts.every(({ run: { told } }) => (told.versions.at(-1)?.at ?? 0) < world.now - SETTLING);
      if (isSettled && holders.length < (max ?? 0)) fail("which has a free place");
      const isOwn = (setup: SeenAttempt): boolean => shareKey(setup.run, run);
      if (keptIn(workflow)?.teardownOf === unit.task && previewsUnder(evidence, name).some(isOwn)) {
        fail("though its preview has a place");
      }
    }
  }
}

/** By the end all work is over and every leak that held a place is resolved. */
export function checkNoPlaceLost({ world, history }: Evidence, limits: readonly LimitView[]): void {
  for (const { name, holders, waiting } of limits) {
    for (const { run, task } of holders) world.violate("G12", `${run}/${task} never gives back its place of ${name}`);
    // A step that thaws after its run has left the line can join it again, and then crash. The next to serve the limit removes it.
    const isLeftOver = (run: string): boolean =>
      world.joinedAfterFreeze.has(run) && history.run(run).told.versions.at(-1)?.run.outcome !== undefined;
    for (const { run, task } of waiting) {
      if (!isLeftOver(run)) world.violate("G12", `${run}/${task} stays in line for ${name}`);
    }
  }
}
