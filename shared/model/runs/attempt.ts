import type { TaskKind } from "../app/manifest.ts";
import type { DeliveryHead } from "../deliveries/delivery.ts";
import type { Json } from "../json.ts";
import type { StopCause, TaskReason } from "../states.ts";
import type { StoredValue } from "../values.ts";
import type { RetryAdvice } from "./calls.ts";
import type { Claim, Decision, Lease, Unit } from "./cell.ts";
import type { ContainerProgress } from "./container.ts";

/** Besides the tasks, a fan-out's call of `each` and a run's callback have attempts of their own. */
export type AttemptKind = TaskKind | "each" | "callback";

/** Names an attempt fully enough to claim it without reading anything first. */
export interface AttemptRef extends Unit {
  /** The executor id. */
  readonly id: string;
  readonly run: string;
  readonly workflow: string;
  readonly release: string;
  readonly number: number;
  readonly kind: AttemptKind;
  /** Its run is a teardown's child, so it is cleanup too. */
  readonly forCleanup?: true;
}

export interface StopOrder {
  readonly cause: StopCause;
  readonly at: number;
  /** For the cause `error`: what was thrown. */
  readonly error?: string;
}

/** What became of work after its stop order: it succeeded all the same, it was killed, or it ended in another way. */
export const AFTER_STOP = ["finished", "killed", "ended"] as const;

export interface Ending extends RetryAdvice {
  readonly state: "success" | "failed" | "skipped" | "cancelled";
  readonly reason?: TaskReason;
  readonly error?: string;
  /** Its work was not seen to stop. */
  readonly leak?: true;
  /** Work of its child was not. That leak is the child's own. */
  readonly childLeaked?: true;
  readonly exitCode?: number;
  /** It is kept only if there was a stop order. */
  readonly afterStop?: (typeof AFTER_STOP)[number];
}

export interface TriggerProgress {
  readonly args?: StoredValue;
  /** The trigger has no `start` and no `onKill`, so there is nothing to stop. Its handle is null. */
  readonly onlyWatches?: true;
  /** Whether some call of `start` may have taken effect without giving its handle. */
  readonly uncertain: boolean;
  readonly handle?: Json;
  /** `onKill` has returned. */
  readonly killed?: true;
  /** When an `onKill` that hung may be called again. */
  readonly killAgainAt?: number;
}

/** How far a wait has read through the deliveries on its key, so that it need not read them again. */
export interface Search {
  /** A hash of the conditions that it matched with. After a deploy that changes them, it starts afresh. */
  readonly conditions: string;
  /** No delivery that was received before this time is for the wait. */
  readonly from: number;
  /** The starts of the refs of later deliveries that are not for it either. */
  readonly rejected: readonly string[];
  /** Set while a pass through the deliveries takes more than one step. */
  readonly pass?: {
    readonly beganAt: number;
    readonly pausedAt: number;
    /** The place of the last delivery that it has dealt with. */
    readonly after?: string;
    /** The earliest match so far. */
    readonly best?: DeliveryHead;
    /** A delivery came during the pass, perhaps behind its place, so another pass must follow. */
    readonly again?: true;
  };
}

export interface Attempt extends AttemptRef {
  readonly createdAt: number;
  /** Absent until it is claimed, and when it has ended as never started. */
  readonly startedAt?: number;
  readonly lease?: Lease;
  readonly stop?: StopOrder;
  readonly end?: Ending & { readonly at: number };
  /** A stop order for a job that outlives its ended attempt. */
  readonly orphan?: StopOrder;
  readonly output?: StoredValue;
  /** The length of the list that `each` gave. */
  readonly count?: number;
  readonly wait?: {
    readonly key?: string;
    readonly until: number;
    readonly took?: DeliveryHead;
    readonly search?: Search;
    /** For an approval: what it shows to whoever must decide. */
    readonly question?: { readonly key?: string; readonly message?: string };
  };
  readonly decision?: Decision;
  /** Set once a call is free to create its child. From then it ends only when that child has. */
  readonly child?: { readonly input?: StoredValue };
  /** The leaks that were open in its child, at any depth, when that ended. They can outlast the child's records. */
  readonly childLeaks?: readonly string[];
  /** The rest is for remote work: when a poller is next needed, with 0 for "at once". */
  readonly nextAt?: number;
  /** When `nextAt` last became 0. */
  readonly calledAt?: number;
  /** How much of its log limit earlier visits have used. */
  readonly logBytes?: number;
  /** Visits in a row that called for a backoff. */
  readonly tries?: number;
  readonly lastError?: string;
  readonly trigger?: TriggerProgress;
  readonly container?: ContainerProgress;
}

export function refOf({ id, run, workflow, release, task, item, number, kind, forCleanup }: AttemptRef): AttemptRef {
  return { id, run, workflow, release, task, item, number, kind, forCleanup };
}

/** The attempt as its cell's claim describes it. */
export function claimedAttempt(ref: AttemptRef, { at, ...lease }: Claim): Attempt {
  return { ...ref, createdAt: at, startedAt: at, lease };
}

/** The id of the run that a call's attempt starts. */
export function childIdOf(executorId: string): string {
  return executorId.slice(0, 20);
}

/** The stop order that a poller has to serve. */
export function openStopOrder(attempt: Attempt): StopOrder | undefined {
  return attempt.end ? attempt.orphan : attempt.stop;
}

/** A rival allows for clocks that disagree before it counts a lease as expired. */
export function leaseIsFree({ lease }: Attempt, now: number, skew: number): boolean {
  return !lease || lease.until + skew < now;
}

/** From when a poller could make the next visit. Undefined for a first visit, which is due from when it was queued. */
export function visitDueAt({ nextAt, calledAt, lease }: Attempt, skew: number): number | undefined {
  const wantedAt = nextAt || calledAt;
  return lease?.until ? Math.max(wantedAt ?? 0, lease.until + skew + 1) : wantedAt;
}

/** A timeout runs from the start, so the wait for capacity and provisioning needs a bound of its own. */
const MAX_UNSTARTED_MS = 48 * 3_600_000;

/** When remote work times out, or, if it is stopping, when it becomes a leak. */
export function deadlineOf(
  attempt: Attempt,
  spec: { readonly timeoutMs: number; readonly stopDeadlineMs: number },
): number {
  const order = openStopOrder(attempt);
  if (order) return order.at + spec.stopDeadlineMs;
  return attempt.startedAt === undefined ? attempt.createdAt + MAX_UNSTARTED_MS : attempt.startedAt + spec.timeoutMs;
}

/** Whether remote work still needs visits. */
export function isWatched(attempt: Attempt): boolean {
  return !attempt.end || attempt.orphan !== undefined;
}

export function failure(error: string, reason: TaskReason = "error"): Ending {
  return { state: "failed", reason, error };
}

/** The failure that a call or a poll reported. */
export function failureOf({ error, final, retryAfter }: { readonly error: string } & RetryAdvice): Ending {
  return { ...failure(error), final, retryAfter };
}

/** A sender's mistake must not park work for ever. */
const MAX_RETRY_AFTER_MS = 365 * 86_400_000;

/** The earliest time at which to try again after a failure at `failedAt`. */
export function retryTimeOf({ retryAfter = { ms: 0 } }: RetryAdvice, failedAt: number): number {
  return Math.min("at" in retryAfter ? retryAfter.at : failedAt + retryAfter.ms, failedAt + MAX_RETRY_AFTER_MS);
}

const STOPPED_BY: Readonly<Record<StopCause, Ending>> = {
  cancel: { state: "cancelled", reason: "cancelled" },
  orphan: { state: "cancelled", reason: "cancelled" },
  clear: { state: "cancelled", reason: "cleared" },
  mark: { state: "cancelled", reason: "marked" },
  timeout: { state: "failed", reason: "timed_out" },
  error: { state: "failed", reason: "error", final: true },
};

/** Ends an attempt, unless it has ended. Under a stop order, whatever the work reports only confirms the stop. */
export function endAttempt(attempt: Attempt, ending: Ending, now: number): Attempt {
  if (attempt.end) return attempt;
  if (!attempt.stop) return { ...attempt, end: { ...ending, afterStop: undefined, at: now } };
  const { cause } = attempt.stop;
  const timedOut = ["It was stopped at its timeout.", attempt.lastError].filter(Boolean).join(" Last error: ");
  const { leak, childLeaked, exitCode } = ending;
  const error = leak ? ending.error : cause === "timeout" ? timedOut : attempt.stop.error;
  const afterStop = ending.afterStop ?? (ending.state === "success" ? "finished" : undefined);
  return {
    ...attempt,
    output: undefined,
    end: { ...STOPPED_BY[cause], error, leak, childLeaked, exitCode, afterStop, at: now },
  };
}

/** Ends an approval that is still waiting. */
export function withDecision(attempt: Attempt, decision: Decision, now: number): Attempt {
  const { verdict, by, note = null, at } = decision;
  if (attempt.end || !attempt.wait || at >= attempt.wait.until) return attempt;
  if (verdict === "rejected") {
    const ending = failure(note === null ? `Rejected by ${by}.` : `Rejected by ${by}: ${note}`, "rejected");
    return endAttempt({ ...attempt, decision }, { ...ending, final: true }, now);
  }
  const output = { json: { by, note, at: new Date(at).toISOString() } };
  return endAttempt({ ...attempt, decision, output }, { state: "success" }, now);
}

/** Takes back a claim before any code has run under it. */
export function endUnstarted(attempt: Attempt, cause: StopCause, now: number): Attempt {
  return attempt.end ? attempt : orderStop({ ...attempt, startedAt: undefined, trigger: undefined }, cause, now);
}

/** Adds a stop order. The first stands, so a repeated cancel cannot disturb a cleanup (G6). */
export function orderStop(attempt: Attempt, cause: StopCause, now: number, error?: string): Attempt {
  if (attempt.end) return attempt;
  const ordered = attempt.stop ? attempt : { ...attempt, stop: { cause, at: now, error }, nextAt: 0, tries: undefined };
  const nothingRuns =
    attempt.startedAt === undefined || (attempt.wait && !attempt.child) || attempt.trigger?.onlyWatches;
  return nothingRuns ? endAttempt(ordered, STOPPED_BY[cause], now) : ordered;
}

/** Ends a stopping attempt as a leak. A poller goes on trying to stop remote work, and then resolves the leak. */
export function forceStop(attempt: Attempt, isRemote: boolean, now: number): Attempt {
  // A call passes the force on to its child, and still waits for the child's teardowns.
  if (attempt.end || attempt.child) return attempt;
  const ending = { ...failure("The cancel was forced before the stop was confirmed."), leak: true } as const;
  return { ...endAttempt(attempt, ending, now), orphan: isRemote ? attempt.stop : undefined };
}
