import { type Attempt, type AttemptRef, refOf } from "../../model/runs/attempt.ts";
import type { Lease } from "../../model/runs/cell.ts";
import { objectionTo, type Run } from "../../model/runs/run.ts";
import type { StopCause } from "../../model/states.ts";
import type { Ports } from "../ports.ts";
import { readAttempt, reviseAttempt } from "../store/attempts.ts";
import { executorId } from "../store/ids.ts";
import type { Stored } from "../store/records.ts";

/** An attempt in the hands of one executor. */
export interface Hold {
  /** The record as last seen. */
  readonly stored: Stored<Attempt>;
  readonly attempt: Attempt;
  /** Whether the record as last seen still has this holder's epoch. */
  readonly isOurs: boolean;
  /** How long the lease lasts by this process's clock, counted from before its write was sent. */
  remaining(): number;
  /** Writes a decision, on condition of the epoch, and leaves the lease `leaseMs` to run. False if it is lost. */
  decide(change: (attempt: Attempt) => Attempt, leaseMs?: number): Promise<boolean>;
  /** Writes a fact, which is true whoever holds the lease. */
  record(change: (attempt: Attempt) => Attempt): Promise<void>;
  refresh(): Promise<void>;
}

function newEpoch(ports: Ports): string {
  return ports.random.token().slice(0, 16);
}

/** A lease that runs from now. One of no length is given up: its end is 0, which is past by every clock. */
export function leaseFromNow(ports: Ports, epoch = newEpoch(ports), ms = ports.timing.lease): Lease {
  return { owner: ports.owner, epoch, until: ms === 0 ? 0 : ports.clock.now() + ms };
}

/** Takes the lease if `claim` gives the attempt as it should then be. The hold tells whether that happened. */
export async function takeLease(
  ports: Ports,
  attempt: AttemptRef,
  seen: Stored<Attempt> | undefined,
  claim: (attempt: Attempt, now: number) => Attempt | undefined,
): Promise<Hold> {
  const epoch = newEpoch(ports);
  const stored = await reviseAttempt(ports, refOf(attempt), seen, (current) => {
    const claimed = current.lease?.epoch === epoch ? undefined : claim(current, ports.clock.now());
    return claimed ? { ...claimed, lease: leaseFromNow(ports, epoch) } : current;
  });
  return holdOf(ports, stored, epoch);
}

/** For an executor that has tried to take the lease with this epoch. */
export function holdOf(ports: Ports, taken: Stored<Attempt>, epoch: string): Hold {
  const ref = refOf(taken.value);
  let stored = taken;
  const isOurs = (current: Attempt): boolean => current.lease?.epoch === epoch;
  const record = async (change: (attempt: Attempt) => Attempt): Promise<void> => {
    stored = await reviseAttempt(ports, ref, stored, change);
  };
  return {
    get stored() {
      return stored;
    },
    get attempt() {
      return stored.value;
    },
    get isOurs() {
      return isOurs(stored.value);
    },
    remaining: () => (isOurs(stored.value) ? (stored.value.lease?.until ?? 0) - ports.clock.now() : 0),
    record,
    async decide(change, leaseMs) {
      await record((current) =>
        isOurs(current) ? { ...change(current), lease: leaseFromNow(ports, epoch, leaseMs) } : current,
      );
      return isOurs(stored.value);
    },
    async refresh() {
      stored = (await readAttempt(ports, ref.id)) ?? stored;
    },
  };
}

/**
 * Why an attempt that was claimed on a hint's word must not start, if it must not. Ingress can send hints too, so one
 * that makes up an id must not run a task a second time (G10).
 */
export function objectionToClaim(run: Run | undefined, attempt: AttemptRef): StopCause | undefined {
  return run && executorId(run, attempt, attempt.number) === attempt.id ? objectionTo(run, attempt) : "orphan";
}

/** Tries a few times. It is for storage calls whose failure would waste work that cannot be done again. */
export async function withRetries<T>(ports: Ports, call: () => Promise<T>): Promise<T> {
  for (let waitMs = ports.timing.retry / 4; ; waitMs *= 2) {
    try {
      return await call();
    } catch (error) {
      if (waitMs > ports.timing.retry * 4) throw error;
      await ports.clock.sleep(waitMs);
    }
  }
}
