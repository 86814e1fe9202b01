/** Which runs a cancel reaches, and what it does to them. `why` answers from these same functions. */

import { unreachable } from "../assert.ts";
import { actorOf, type CancelRequest, type CancelTargets } from "../deliveries/delivery.ts";
import { cameBefore, type Position } from "../deliveries/position.ts";
import type { CancelCause } from "../states.ts";
import { type Cell, type Decision, endOf, hasAttempt, type Unit } from "./cell.ts";
import { cellOf, type Run, stopCauseFor, withCells } from "./run.ts";

/** What decides whether a request on a run's workflow and key reaches it. */
export interface Subject {
  readonly position: Position;
  /** The delivery that started it. Any other run is about its key on every webhook. */
  readonly starter?: { readonly ref: string; readonly webhook: string };
}

export function subjectOf({ position, startedBy, delivery }: Run): Subject {
  const started = startedBy === "webhook" && delivery;
  return { position, starter: started ? { ref: delivery.ref, webhook: delivery.webhook } : undefined };
}

export function reach(
  request: Pick<CancelRequest, "ref" | "webhook" | "position">,
  { position, starter }: Subject,
): "reached" | "other_webhook" | "run_newer" {
  if (starter && starter.webhook !== request.webhook) return "other_webhook";
  return starter?.ref !== request.ref && cameBefore(position, request.position) ? "reached" : "run_newer";
}

export interface Cancel {
  readonly kind: "cancel";
  readonly cause: CancelCause;
  readonly actor: string;
  readonly at: number;
  readonly targets: CancelTargets;
  readonly force?: true;
  /** An operator's reason. */
  readonly note?: string;
  readonly request?: { readonly ref: string; readonly receivedAt: number };
}

/**
 * A note appended to a header without comparing its revision, so a busy run cannot starve it.
 * Every reader applies it, which makes it take effect at once. The next swap of the header absorbs it.
 */
export type Mail =
  | Cancel
  | { readonly kind: "wake"; readonly unit: Unit }
  /** The attempt's limit lets it start. */
  | { readonly kind: "grant"; readonly unit: Unit; readonly attempt: number }
  | { readonly kind: "decision"; readonly unit: Unit; readonly attempt: number; readonly decision: Decision }
  /** The run's resource or one of its leaks has changed, or is about to. */
  | { readonly kind: "review"; readonly againAt: number };

export const WHOLE_RUN: CancelTargets = { run: true, tasks: [] };

export function cancelFor(request: CancelRequest, now: number): Cancel {
  const { ref, position, targets } = request;
  const actor = actorOf(request);
  return {
    kind: "cancel",
    cause: "webhook",
    actor,
    at: now,
    targets,
    request: { ref, receivedAt: position.receivedAt },
  };
}

/** The part of a cancel that would change the run now. Applying a cancel twice therefore changes nothing. */
export function effectOf(run: Run, cancel: Cancel): CancelTargets | undefined {
  if (run.outcome || run.stop) return undefined;
  if (cancel.targets.run) return WHOLE_RUN;
  const tasks = cancel.targets.tasks.filter((id) => isCancellable(run.tasks.get(id), cancel));
  return tasks.length > 0 ? { run: false, tasks } : undefined;
}

function isCancellable(cell: Cell | undefined, cancel: Cancel): boolean {
  if (!cell || cell.cleanup || cell.decision || endOf(cell) || (cell.instruction && cell.instruction !== "clear"))
    return false;
  return heedsFrom(cell) <= (cancel.request?.receivedAt ?? cancel.at);
}

/** A forced clear outranks a task's cancel that was received before it, however late that is applied. In 0.1, any clear did. */
export function heedsFrom(cell: Cell): number {
  return cell.heedsFrom ?? cell.clearedAt ?? 0;
}

/** A header as it was read. */
export interface Header {
  /** With its mail applied. */
  readonly run: Run;
  /** As the last swap left it, with none of the mail since. */
  readonly swapped: Run;
  readonly rev: number;
  readonly hasMail: boolean;
  /** The cancels in that mail that had an effect. They are reported before a swap absorbs them. */
  readonly cancels: readonly Cancel[];
}

/** The run with its mail applied, and the cancels that changed it, each cut down to its effect. */
export function readMail(stored: Run, mail: readonly Mail[]): { run: Run; cancels: Cancel[] } {
  let run = stored;
  const cancels: Cancel[] = [];
  for (const note of mail) {
    if (note.kind !== "cancel") {
      run = applyNews(run, note);
      continue;
    }
    const targets = effectOf(run, note);
    if (targets) {
      cancels.push({ ...note, targets });
      run = applyCancel(run, { ...note, targets });
    }
    if (note.force && run.stop) run = { ...run, stop: { ...run.stop, force: true } };
  }
  return { run, cancels };
}

function applyNews(run: Run, note: Exclude<Mail, Cancel>): Run {
  if (note.kind === "review") return { ...run, reviewAt: Math.max(run.reviewAt ?? 0, note.againAt) };
  const { unit } = note;
  const cell = cellOf(run, unit);
  if (!cell || !hasAttempt(cell)) return run;
  switch (note.kind) {
    case "wake":
      return withCells(run, [{ unit, cell: { ...cell, woken: true } }]);
    case "grant":
      if (cell.attempt !== note.attempt || cell.granted) return run;
      return withCells(run, [{ unit, cell: { ...cell, granted: true, needs: cell.needs && "check" } }]);
    case "decision":
      if (cell.attempt !== note.attempt || cell.decision || stopCauseFor(run, { unit, cell })) return run;
      return withCells(run, [{ unit, cell: { ...cell, decision: note.decision, woken: true } }]);
    default:
      return unreachable(note);
  }
}

function applyCancel(run: Run, { cause, actor, at, targets, request, note: reason }: Cancel): Run {
  const cancels = request ? [...(run.cancels ?? []), { ref: request.ref, ...targets }] : run.cancels;
  if (targets.run) {
    const note = `${cause === "replaced" ? "Replaced" : "Cancelled"} by ${actor}${reason ? `: ${reason}` : ""}`;
    return { ...run, cancels, stop: { reason: "cancelled", cause, note, at } };
  }
  const tasks = new Map(run.tasks);
  for (const [id, cell] of tasks) if (targets.tasks.includes(id)) tasks.set(id, { ...cell, instruction: "cancel" });
  return { ...run, cancels, tasks };
}
