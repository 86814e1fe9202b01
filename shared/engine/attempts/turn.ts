/**
 * A worker's turn: the hint that it came for, and then each attempt that it queues itself, one at a time.
 *
 * It goes on to those only for `timing.turn`, so that other runs get this worker too, and only while the invocation has
 * time for a whole attempt. Cleanup goes on to nothing but teardowns.
 */
import type { TaskSpec } from "../../model/app/manifest.ts";
import type { AttemptRef } from "../../model/runs/attempt.ts";
import { type Hint, queueOf } from "../../model/runs/hints.ts";
import { codeOf } from "../../model/runs/kinds.ts";
import { cellOf } from "../../model/runs/run.ts";
import { isTeardown } from "../../model/runs/sharing.ts";
import type { Offer, Ports } from "../ports.ts";
import { takeIn } from "../runs/take-in.ts";
import { unwritten } from "../store/attempts.ts";
import { holdOf, leaseFromNow } from "./lease.ts";
import { boundsOf, claimAndWork, type Result, work } from "./work.ts";

/** What an invocation keeps back for loading code and recording a result. */
const RESERVE_MS = 20_000;

export interface Turn {
  /** Every step that is made with these ports may claim an attempt for this turn. */
  readonly ports: Ports;
  /** Claims and runs the attempt that a hint names. */
  work(attempt: AttemptRef): Promise<void>;
}

/** It settles only when `begin`, and every attempt that was taken on the way, has ended. */
export async function takeTurn(
  plain: Ports,
  hint: Hint,
  deadline: number,
  begin: (turn: Turn) => Promise<void>,
): Promise<void> {
  const { clock, timing } = plain;
  const endsAt = clock.now() + timing.turn;
  const onlyTeardowns = queueOf(hint) === "cleanup";
  const ports: Ports = { ...plain, taker: { offer } };
  const jobs: Promise<void>[] = [];
  const errors: unknown[] = [];
  let isFree = true;

  function add(job: Promise<void>): void {
    jobs.push(job.catch((error: unknown) => void errors.push(error)));
  }

  async function finish(working: Promise<Result | undefined>): Promise<void> {
    const result = await working;
    isFree = true;
    if (result) await takeIn(ports, result.stored, result.header);
  }

  function offer(ref: AttemptRef, spec: TaskSpec | undefined): Offer | undefined {
    const code = codeOf(ref.kind, spec);
    const now = clock.now();
    if (!isFree || !code || now > endsAt || (onlyTeardowns && !isTeardown(spec, ref))) return undefined;
    const { timeoutMs, graceMs } = boundsOf(plain, code);
    if (now + timeoutMs + graceMs + RESERVE_MS > deadline) return undefined;

    isFree = false;
    const claim = { ...leaseFromNow(plain), at: now };
    return {
      claim,
      settle(header) {
        const cell = header && cellOf(header.run, ref);
        const stored = cell?.claim?.epoch === claim.epoch && unwritten(ref, cell);
        if (stored) add(finish(work(plain, holdOf(plain, stored, claim.epoch), header)));
        else isFree = true;
      },
    };
  }

  add(begin({ ports, work: (attempt) => finish(claimAndWork(plain, attempt)) }));
  // The list grows as this goes through it.
  for (const job of jobs) await job;
  if (errors.length > 0) throw errors[0];
}
