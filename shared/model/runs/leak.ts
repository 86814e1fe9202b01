import type { Json } from "../json.ts";
import { type Attempt, type AttemptRef, refOf } from "./attempt.ts";
import { endOf, hasAttempt } from "./cell.ts";
import { KINDS } from "./kinds.ts";
import { cellOf, type Run } from "./run.ts";

export const LEAK_KINDS = ["job", "start_unknown", "process", "teardown", "callback"] as const;

/** The call of `onLeak` that a leak is owed. */
export interface Notice {
  /** A release that has an `onLeak`. */
  readonly release: string;
  readonly failures: number;
  /** When to call. While a call is under way, when to give its worker up for dead. */
  readonly dueAt: number;
  /** Random, and new for each call. */
  readonly claim?: string;
}

/** Work that Belay could not see to its end, kept until it is confirmed or an operator resolves it. */
export interface Leak {
  readonly id: string;
  readonly kind: (typeof LEAK_KINDS)[number];
  readonly attempt: AttemptRef;
  /** For a child's leak: the runs above it, which may wait for it after the child is past retention. */
  readonly ancestors?: readonly string[];
  /** Its run's, since an open leak outlasts its run. It is absent if a poller or an earlier version recorded it. */
  readonly key?: string;
  readonly handle?: Json;
  readonly taskArn?: string;
  readonly error: string;
  readonly createdAt: number;
  /** Set from the write that opens the leak until `onLeak` has returned, or has failed too often. */
  readonly notice?: Notice;
  readonly retriedAt?: number;
  readonly resolved?: { readonly at: number; readonly by: string };
}

/** The leak of an attempt whose work was not seen to stop. It has the attempt's executor id. */
export function leakOf(attempt: Attempt, now: number): Leak {
  return {
    id: attempt.id,
    kind: KINDS[attempt.kind].leakKind(attempt),
    attempt: refOf(attempt),
    handle: attempt.trigger?.handle,
    taskArn: attempt.container?.taskArn,
    error: attempt.end?.error ?? attempt.lastError ?? "It was not seen to stop.",
    createdAt: now,
  };
}

/** A teardown's or a callback's leak is mended by another attempt in its run. Any other, by a stop of the same attempt. */
export function isOfCleanup({ kind }: Leak): boolean {
  return kind === "teardown" || kind === "callback";
}

/** Whether the run is at work on the teardown or the callback of this leak again, or has been reopened to be. */
export function isTriedAgain(run: Run, { attempt }: Leak): boolean {
  const task = run.tasks.get(attempt.task);
  // A fan-out that starts over has no items until its `each` has run.
  const cell = task?.count === undefined ? task : cellOf(run, attempt);
  if (!cell || !task || endOf(cell) || endOf(task)) return false;
  if (cell.state === "pending") return run.teardownOnly === true || task.state === "fanned";
  // A leak is recorded just before the header takes in the attempt that failed.
  return !hasAttempt(cell) || cell.instruction !== undefined || cell.attempt !== attempt.number;
}
