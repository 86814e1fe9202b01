/** Brings a run's attempts into line with its header, and collects the results that the header can take in. */

import { graphOf } from "../../model/app/graph.ts";
import type { TaskSpec, WorkflowSpec } from "../../model/app/manifest.ts";
import { LIMITS } from "../../model/limits.ts";
import {
  type Attempt,
  endAttempt,
  failure,
  forceStop,
  leaseIsFree,
  orderStop,
  withDecision,
} from "../../model/runs/attempt.ts";
import { hasAttempt, type Unit } from "../../model/runs/cell.ts";
import type { Hint, Recheck } from "../../model/runs/hints.ts";
import { attemptKindOf, isRemote, opensItself, waitingOf } from "../../model/runs/kinds.ts";
import { cellsWhere, type Run, stopCauseFor } from "../../model/runs/run.ts";
import { isUnderWay } from "../../model/runs/sharing.ts";
import type { StopCause } from "../../model/states.ts";
import { forAll } from "../for-all.ts";
import type { Ports } from "../ports.ts";
import { sendHints, stopHint } from "../send-hints.ts";
import { readAttempts, reviseAttempt, unwritten } from "../store/attempts.ts";
import { attemptRef, executorId } from "../store/ids.ts";
import type { Stored } from "../store/records.ts";
import { lookAtChild } from "./children.ts";
import type { Interrupted } from "./earlier-cancels.ts";
import { deliveryFinder, type Finder } from "./find-delivery.ts";
import { lostHints, type Queued, reportDelay } from "./unclaimed.ts";
import { lookAtWait, openWait } from "./waits.ts";

export interface Look extends Recheck {
  /** An attempt that the caller has just written. */
  readonly known?: Stored<Attempt>;
  /** The `shortId`s of other attempts that have ended. */
  readonly ended?: ReadonlySet<string>;
  /** Read every attempt that is under way, in case its executor could not report its end. */
  readonly readAll?: boolean;
}

/** One step deals with this many slices of attempts. Most need only a read, and those come a hundred to a call. */
const SLICES = 20;

/** Two attempts with the same short id cost only a needless read. */
export function shortId(executorId: string): string {
  return executorId.slice(0, 6);
}

interface Live extends Queued {
  readonly cause: StopCause | undefined;
}

export async function reconcileAttempts(
  ports: Ports,
  run: Run,
  workflow: WorkflowSpec,
  look: Look,
): Promise<readonly Attempt[] | Interrupted> {
  const known = look.known?.value;
  const { chosen: worthALook, next } = chooseAttempts(ports, run, workflow, look);

  // A wait that is about to be opened most likely has no record, and the write finds out if it has.
  const unread = worthALook.filter(
    ({ ref, cell, spec }) => ref.id !== known?.id && !(cell.state === "active" && opensItself(ref.kind, spec)),
  );
  const ids = unread.map(({ ref }) => ref.id);
  const records = await readAttempts(ports, ids);
  if (look.known) records.set(look.known.value.id, look.known);
  for (const { ref, cell } of unread) {
    const claimed = records.has(ref.id) ? undefined : unwritten(ref, cell);
    if (claimed) records.set(ref.id, claimed);
  }

  const hints: Hint[] = [];
  const findDelivery = deliveryFinder(ports, run, workflow);
  const results = await forAll(worthALook, async (live) => {
    const before = records.get(live.ref.id);
    const after = await reconcile(ports, run, findDelivery, live, before);
    if (!after || "value" in after) hints.push(...hintsFor(ports, run, live, before?.value, after?.value, look));
    return after;
  }).finally(() => {
    const { resend, backedUp } = look;
    if (next !== undefined) hints.push({ kind: "run", run: run.id, resend, backedUp, from: next });
    return sendHints(ports, hints);
  });
  if (look.resend) reportDelay(ports, run, worthALook, records);

  const attempts: Attempt[] = [];
  for (const result of results) {
    if (result && "kind" in result) return result;
    if (result?.value.end || result?.value.wait) attempts.push(result.value);
  }
  return attempts;
}

/** The attempts that may have changed, or must. `next` is where another step must go on, if they are too many for one. */
function chooseAttempts(ports: Ports, run: Run, workflow: WorkflowSpec, look: Look): { chosen: Live[]; next?: number } {
  const now = ports.clock.now();
  const { tasks } = graphOf(workflow);
  const known = look.known?.value;
  const indexes = new Map([...run.tasks.keys()].map((task, index) => [task, index]));
  const placeOf = ({ task, item = -1 }: Unit): number => (indexes.get(task) ?? 0) * (LIMITS.items + 1) + item + 1;

  const chosen: Live[] = [];
  let next: number | undefined;
  for (const placed of cellsWhere(run, hasAttempt).sort((a, b) => placeOf(a.unit) - placeOf(b.unit))) {
    const { unit, cell } = placed;
    const spec = tasks.get(unit.task);
    const cause = stopCauseFor(run, placed);
    const isKnown = known?.task === unit.task && known.item === unit.item && known.number === cell.attempt;
    const hasEnded = isKnown || (isUnderWay(cell) && look.ended?.has(shortId(executorId(run, unit, cell.attempt))));
    // An attempt that is held back has not begun, so a wake was meant for the one before it.
    const isDue =
      cell.state === "waiting"
        ? cell.woken || (cell.at ?? 0) <= now
        : !cell.held && (cell.woken || look.readAll || opensItself(attemptKindOf(spec, unit), spec));
    if (!hasEnded) {
      if ((!cause && !isDue) || placeOf(unit) < (look.from ?? 0)) continue;
      if (chosen.length >= SLICES * ports.timing.slice) next ??= placeOf(unit);
      if (next !== undefined) continue;
    }
    chosen.push({ ref: attemptRef(run, workflow, unit, cell.attempt), cell, spec, cause });
  }
  return { chosen, next };
}

async function reconcile(
  ports: Ports,
  run: Run,
  findDelivery: Finder,
  { ref, cell, spec, cause }: Live,
  seen: Stored<Attempt> | undefined,
): Promise<Stored<Attempt> | Interrupted | undefined> {
  const waiting = waitingOf(ref.kind, spec);
  const opens = !cell.held && opensItself(ref.kind, spec);
  if (!seen && !cause && !opens) return undefined;

  // A stop order for an attempt that nobody has claimed creates its record, which then refuses the claim.
  const stored = await reviseAttempt(ports, ref, seen, (current) => {
    const now = ports.clock.now();
    const decided = cell.decision ? withDecision(current, cell.decision, now) : current;
    const attempt = endIfLost(cause ? stop(decided, run, spec, cause, now) : decided, now, ports.timing.skew);
    return waiting && opens ? openWait(attempt, waiting, { key: run.key }, now) : attempt;
  });
  if (waiting?.child) return lookAtChild(ports, run, waiting.child, stored);
  return waiting ? lookAtWait(ports, run, findDelivery, waiting, stored) : stored;
}

function stop(attempt: Attempt, run: Run, spec: TaskSpec | undefined, cause: StopCause, now: number): Attempt {
  if (run.stop?.force && spec?.teardownOf === undefined)
    return forceStop(orderStop(attempt, cause, now), isRemote(attempt), now);
  const byOperator = cause === "clear" || cause === "mark";
  const mayFinish = spec?.interruptible === false && attempt.startedAt !== undefined && !byOperator;
  return mayFinish ? attempt : orderStop(attempt, cause, now);
}

/** A function dies with its worker, so an expired lease ends its attempt. Remote work is handed over instead. */
function endIfLost(attempt: Attempt, now: number, skew: number): Attempt {
  if (isRemote(attempt) || attempt.wait || !attempt.lease || !leaseIsFree(attempt, now, skew)) return attempt;
  return endAttempt(attempt, failure("Its worker died, or was cut off for longer than its lease.", "lost"), now);
}

function hintsFor(
  ports: Ports,
  run: Run,
  live: Live,
  before: Attempt | undefined,
  after: Attempt | undefined,
  look: Look,
): Hint[] {
  const isNewOrder = after && ((after.stop && !before?.stop) || (after.orphan && !before?.orphan));
  if (isNewOrder && isRemote(after))
    return !after.end || after.orphan || after.container?.launched ? [stopHint(after)] : [];
  return look.resend ? lostHints(ports, run, live, after, look) : [];
}
