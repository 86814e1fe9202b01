/** One poller's turn at one remote attempt, and the moves that triggers and containers have in common. */

import type { Release } from "../../../model/app/manifest.ts";
import {
  type Attempt,
  deadlineOf,
  type Ending,
  endAttempt,
  endUnstarted,
  failure,
  failureOf,
  isWatched,
  openStopOrder,
  orderStop,
} from "../../../model/runs/attempt.ts";
import type { Call, CallResult } from "../../../model/runs/calls.ts";
import { backoff } from "../../../model/runs/fold.ts";
import type { RemoteSpec } from "../../../model/runs/kinds.ts";
import { leakOf } from "../../../model/runs/leak.ts";
import type { Run } from "../../../model/runs/run.ts";
import type { Ports, Session } from "../../ports.ts";
import { closeLeak } from "../../runs/review.ts";
import { recordLeak } from "../../store/leaks.ts";
import { readHeader } from "../../store/runs.ts";
import { readerFor } from "../host.ts";
import { type Hold, objectionToClaim, withRetries } from "../lease.ts";
import type { LogWriter } from "../logs.ts";
import { keepUp, underLease, withinTime } from "../supervise.ts";

/** Lets an answer that is already on its way arrive, as when a frozen poller wakes. */
const LATE_ANSWER_MS = 1_000;

export interface Visit<Spec = RemoteSpec> {
  readonly ports: Ports;
  readonly hold: Hold;
  readonly spec: Spec;
  readonly code: Loader;
  /** Whether the attempt had a stop order when the visit began, and so whether this visit serves it. */
  readonly stopping: boolean;
}

/** The release's code, loaded when it is first needed. */
export interface Loader {
  load(): Promise<void>;
  /** With `timeoutMs`, the lease is not renewed: the caller has taken one that covers the call. */
  call(
    call: Call,
    options?: { readonly run?: Run; readonly timeoutMs?: number; readonly renews?: boolean },
  ): Promise<CallResult>;
  close(): Promise<void>;
}

/** No call but `onKill`, which has a lease of its own, goes on past `endBy`. */
export function loaderOf(ports: Ports, release: Release, hold: Hold, logs: LogWriter, endBy: number): Loader {
  const wasStopping = openStopOrder(hold.attempt) !== undefined;
  let session: Session | undefined;
  const open = async (): Promise<Session> => {
    // Once the visit has let go of the lease, renewing it would take it back.
    const opening = session ? Promise.resolve(session) : ports.runner.open(release);
    session = await (hold.remaining() > 0 ? underLease(ports, hold, logs, opening) : opening);
    return session;
  };
  const close = async (): Promise<void> => {
    await session?.close();
    session = undefined;
  };
  return {
    close,
    load: async () => void (await open()),
    async call(call, { run, timeoutMs, renews = timeoutMs === undefined } = {}) {
      const execution = (session ?? (await open())).call(call, {
        read: readerFor(ports, release.manifest, run && { run, task: hold.attempt.task }),
        log: logs.log,
      });
      // G8: a kill needs the lease, so an ordinary poll that hangs gives way to a stop order.
      let gaveWay = false;
      const giveWay = async (): Promise<void> => {
        await hold.refresh();
        gaveWay = openStopOrder(hold.attempt) !== undefined || !isWatched(hold.attempt);
        if (gaveWay) execution.stop("cancel", 0);
      };
      const limitMs = timeoutMs ?? Math.min(ports.timing.shortCall, endBy - ports.clock.now());
      const [{ result, cut }] = await Promise.all([
        withinTime(ports, execution, limitMs, Math.min(LATE_ANSWER_MS, ports.timing.killMargin / 2)),
        keepUp(ports, execution, {
          hold: renews ? hold : undefined,
          logs,
          everyMs: ports.timing.slowStopCheck,
          each: call.kind === "poll" && !wasStopping ? giveWay : undefined,
        }),
      ]);
      if (cut || gaveWay || result.kind === "died") await close();
      if (result.kind === "returned" || !(cut || gaveWay)) return result;
      const why = cut ? `did not finish within ${Math.round(limitMs / 1000)} s` : "gave way to a stop order";
      return { kind: "died", error: `${call.kind} ${why}.` };
    },
  };
}

export function errorOf(result: CallResult): string | undefined {
  return "error" in result ? result.error : undefined;
}

/** G3: claim, then read the header. Gives the run, or ends the attempt as never started. */
export async function checkWanted({ ports, hold }: Visit): Promise<Run | undefined> {
  const run = (await readHeader(ports, hold.attempt.run))?.run;
  const objection = objectionToClaim(run, hold.attempt);
  if (!objection) return run;
  await hold.decide((attempt) => endUnstarted(attempt, objection, ports.clock.now()), 0);
  return undefined;
}

/** Ends the attempt by what `args` or `env` did instead of returning. A call that died may simply be repeated. */
export function endUnprepared(visit: Visit, result: Exclude<CallResult, { kind: "returned" }>): Promise<void> {
  if (result.kind === "died" && (visit.hold.attempt.tries ?? 0) < 2) return retrySoon(visit, result.error);
  return conclude(visit, result.kind === "skipped" ? { state: "skipped" } : failureOf(result));
}

/** Lets go until `at`. At its timeout the attempt gets a stop order, and at its stop deadline it becomes a leak. */
export async function park(visit: Visit, at: number, change: Partial<Attempt> = {}): Promise<void> {
  const { ports, hold, spec, stopping } = visit;
  const now = ports.clock.now();
  if (stopping && now >= deadlineOf(hold.attempt, spec)) {
    const lastError = change.lastError ?? hold.attempt.lastError;
    const error = ["It was not seen to stop within its stopDeadline.", lastError].filter(Boolean).join(" Last error: ");
    return conclude(visit, { ...failure(error), leak: true }, noNewFactsSince(hold.attempt));
  }
  const seen = hold.attempt;
  await hold.decide((current) => {
    const attempt = { ...current, tries: undefined, lastError: undefined, ...change };
    // Something that calls for a poller at once has come in during this visit, and its hint found the lease taken.
    if ((openStopOrder(current) && !stopping) || !noNewFactsSince(seen)(current)) return { ...attempt, nextAt: 0 };
    // The gate can claim a container at any moment and tells nobody, so no visit is further off than the timeout.
    const deadline = Math.min(deadlineOf(attempt, spec), stopping ? Infinity : now + spec.timeoutMs);
    return now >= deadline && !stopping
      ? orderStop(attempt, "timeout", now)
      : { ...attempt, nextAt: Math.min(at, deadline) };
  }, 0);
}

/** A handle, an ECS event or a new orphan order can be recorded during a visit. A decision made before it may be wrong. */
export function noNewFactsSince(seen: Attempt): (current: Attempt) => boolean {
  return ({ trigger, container, orphan }) =>
    JSON.stringify(trigger?.handle) === JSON.stringify(seen.trigger?.handle) &&
    container?.stopped?.arn === seen.container?.stopped?.arn &&
    (!seen.orphan || orphan?.at === seen.orphan.at);
}

/** Parks for a wait that doubles with each visit in a row, up to `maxMs`. */
export function retrySoon(
  visit: Visit,
  lastError: string | undefined,
  maxMs = visit.ports.timing.recheck,
): Promise<void> {
  const { tries = 0, id } = visit.hold.attempt;
  const waitMs = Math.min(backoff(visit.ports.timing.retry, tries, id), maxMs);
  return park(visit, visit.ports.clock.now() + waitMs, { tries: tries + 1, lastError });
}

/**
 * Ends the attempt, or stops watching its orphaned job. If `stillValid` is false for the stored record, it ends nothing
 * and visits again now.
 */
export async function conclude(
  { ports, hold }: Visit,
  ending: Ending & Pick<Attempt, "output">,
  stillValid: (attempt: Attempt) => boolean = () => true,
): Promise<void> {
  const now = ports.clock.now();
  const { output, ...end } = ending;
  // No run folds an attempt twice, so an orphan's leak is recorded here, before the orphan is let go.
  const leak = { ...leakOf(hold.attempt, now), error: ending.error ?? "" };
  // A poller that has lost its lease may find the attempt ended by one that did see the job stop.
  if (hold.isOurs && hold.attempt.end && ending.leak) await recordLeak(ports, leak, true);

  let concluded = false;
  const change = (attempt: Attempt): Attempt => {
    concluded = stillValid(attempt);
    if (!concluded) return { ...attempt, nextAt: 0 };
    if (attempt.end) return { ...attempt, orphan: undefined };
    return endAttempt({ ...attempt, output: ending.state === "success" ? output : undefined }, end, now);
  };
  const ours = await withRetries(ports, () => hold.decide(change, 0));
  if (ours && concluded && !ending.leak && hold.attempt.end?.leak) {
    await withRetries(ports, () => closeLeak(ports, leakOf(hold.attempt, now), "its poller"));
  }
}
