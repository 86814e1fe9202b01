/**
 * One step of a run: from the header as it was read, to one swap of that header.
 *
 * A step can crash at any line, or lose its swap to another. Its effects come in this order so that neither loses
 * anything:
 *
 * 1. Earlier cancels, then the slot. Both come before any task is queued, so that a run that was cancelled in advance,
 *    or whose key is taken, starts nothing.
 * 2. Its resource, its limits and stop orders. They follow only from the header that is stored, never from the one
 *    being planned: a takeover, a freed place or a kill cannot be taken back if the swap is lost. A step that decides
 *    on one of them therefore asks for another step.
 * 3. The plan, a pure function of the header and of the attempts that have ended.
 * 4. Leaks, audit entries and a delivery's results. The swap forgets the mail and the attempts that cause them, so they
 *    are written first, and each is safe to write twice.
 * 5. The swap. It is the only write that decides anything, and it leaves an unfinished run due. It can also claim
 *    one attempt for this invocation, which starts that attempt at once.
 * 6. Hints and tidying up. These come last because executors check the header, and because losing them costs only time.
 */

import { graphOf } from "../../model/app/graph.ts";
import type { WorkflowSpec } from "../../model/app/manifest.ts";
import { isNewsToReport } from "../../model/github/report.ts";
import type { Header } from "../../model/runs/cancel.ts";
import type { Hint } from "../../model/runs/hints.ts";
import { opensItself } from "../../model/runs/kinds.ts";
import { hasDealings, owesSomething } from "../../model/runs/owner.ts";
import { holdForChecks, withPlacesOfEnded } from "../../model/runs/places.ts";
import { callbackIsBusy, dueTime, nextRecheck, nextTimer, plan } from "../../model/runs/plan.ts";
import { cellsWhere, type Run } from "../../model/runs/run.ts";
import { newlyUnderWay, shareWorkers } from "../../model/runs/sharing.ts";
import { forAll } from "../for-all.ts";
import type { Ports } from "../ports.ts";
import { attemptHint, sendHints } from "../send-hints.ts";
import { recordDecision } from "../store/deliveries.ts";
import { attemptRef } from "../store/ids.ts";
import { loadWorkflow } from "../store/releases.ts";
import { sameRun } from "../store/runs.ts";
import { leaveKey } from "./admit.ts";
import { tellParent } from "./children.ts";
import type { Interrupted } from "./earlier-cancels.ts";
import { reportCancels, reportFold } from "./effects.ts";
import { enter } from "./enter.ts";
import { keepOutput, tendResource } from "./ownership.ts";
import { freePlaces, meetPrerequisites } from "./prerequisites.ts";
import { type Look, reconcileAttempts } from "./reconcile-attempts.ts";
import { renewalTime } from "./retain.ts";
import { countOutcome, streakLimit, withCount } from "./streaks.ts";
import { swapAndClaim } from "./swap-and-claim.ts";
import { mayHaveCausedSkips, unskip } from "./unskip.ts";
import { forgetWait } from "./waits.ts";

export interface AdvanceOptions extends Look {
  /** All that the run owns has been renewed as of this time. */
  readonly keptAt?: number;
}

export type Step =
  | { readonly kind: "swapped"; readonly header: Header; readonly more: boolean }
  | { readonly kind: "lost"; readonly header: Header | undefined }
  | { readonly kind: "idle" }
  | Interrupted;

export async function step(ports: Ports, header: Header, options: AdvanceOptions): Promise<Step> {
  const before = header.run;
  if (before.dueAt === undefined) {
    // The step that ended this run may have crashed before it woke the next run on the key. That run then hints at this one.
    if (options.readAll && before.concurrency !== "allow") await leaveKey(ports, before);
    return { kind: "idle" };
  }
  const beganAt = ports.clock.now();
  const scene = { ports, ...(await loadWorkflow(ports, before)) };
  const { workflow } = scene;
  const entered = await enter(ports, before);
  if (entered.kind === "interrupted") return entered;
  const entry = await meetPrerequisites(scene, await tendResource(ports, entered.run, workflow));
  if (entry.kind === "interrupted") return entry;

  const report = reportCancels(ports, before, header.cancels);
  const inspection = reconcileAttempts(ports, entry.run, workflow, options);
  await Promise.allSettled([report, inspection]);
  const [attempts] = await Promise.all([inspection, report]);
  if ("kind" in attempts) return attempts;

  const { run: planned, folded } = plan(entry.run, workflow, attempts, ports.clock.now(), ports.timing);
  await forAll(folded, ({ attempt, cell }) => reportFold(ports, before, attempt, cell));
  await forAll(folded, ({ attempt }) => keepOutput(ports, entry.run, workflow, attempt));
  const ended = folded.map(({ attempt }) => attempt);
  const placed = await freePlaces(
    scene,
    withPlacesOfEnded(entry.run, holdForChecks(before, planned, workflow), workflow, ended),
  );
  if (before.outcome) await forAll(afterOutcome(ports, before), (write) => write());
  const owesWrites = planned.outcome !== undefined && !before.outcome && afterOutcome(ports, planned).length > 0;
  const shared = shareWorkers(before, withCount(ports, before, placed), workflow, ports.caps, ports.clock.now());
  const keptAt = Math.max(before.keptAt, options.keptAt ?? 0);
  const reviewAt = (shared.reviewAt ?? 0) > beganAt ? shared.reviewAt : undefined;
  const isFreed = before.outcome && owesSomething(before) && !owesSomething(shared);
  const owedUntil = isFreed ? ports.clock.now() : before.owedUntil;
  const run = withDueTime(ports, { ...shared, keptAt, reviewAt, owedUntil }, workflow, owesWrites);

  const hasNews = header.hasMail || folded.some(({ attempt }) => attempt.end);
  if (!hasNews && sameRun(run, before)) {
    if (options.resend) await sendHints(ports, ownHints(ports, run, workflow));
    return { kind: "idle" };
  }
  const swap = await swapAndClaim(ports, run, workflow, header);
  if (!swap.won) return { kind: "lost", header: swap.header };
  const { opens } = await announce(ports, header, swap.header.run, workflow, options);
  await forAll(folded, ({ attempt }) => forgetWait(ports, attempt));
  // Stop orders follow the header that calls for them, never the reverse.
  const more =
    opens ||
    owesWrites ||
    hasDealings(run) ||
    cellsWhere(run, ({ needs }) => needs === "check").length > 0 ||
    run.screenedTo !== before.screenedTo ||
    (run.stop !== undefined && !before.stop && !run.outcome);
  return { kind: "swapped", header: swap.header, more };
}

/** Writes that depend on the outcome, and so lie between the swap that fixes it and the swap that settles the run. */
function afterOutcome(ports: Ports, run: Run): (() => Promise<void>)[] {
  const { delivery, workflow, id, parent } = run;
  if (parent) return [() => tellParent(ports, parent)];
  if (run.outcome?.reason === "skipped" && run.startedBy === "webhook" && run.generation === 0 && delivery) {
    return [
      () => recordDecision(ports, delivery.ref, { workflow, decision: "skipped", run: id }),
      () => unskip(ports, run),
    ];
  }
  if (mayHaveCausedSkips(run)) return [() => unskip(ports, run)];
  const limit = streakLimit(ports, run);
  return limit === undefined ? [] : [() => countOutcome(ports, run, limit)];
}

function withDueTime(ports: Ports, run: Run, workflow: WorkflowSpec, owesWrites: boolean): Run {
  const now = ports.clock.now();
  const renewAt = renewalTime(ports, run);
  // A run stays due until its renewal is done, even if it has ended: its records must outlast it by a whole retention.
  const isDone = run.outcome && !owesWrites && !callbackIsBusy(run) && !owesSomething(run);
  if (isDone && now < renewAt) return { ...run, dueAt: undefined, reviewAt: undefined };
  const lookAt = now < renewAt && !owesWrites ? renewAt : nextRecheck(run, now, ports.timing);
  return { ...run, dueAt: Math.min(dueTime(run, workflow, now, ports.timing), lookAt) };
}

function timerHint(run: Run, workflow: WorkflowSpec): Hint {
  return { kind: "run", run: run.id, at: nextTimer(run, workflow) };
}

/** The hints that the run itself, as opposed to one of its attempts, may have lost. */
export function ownHints(ports: Ports, run: Run, workflow: WorkflowSpec): Hint[] {
  const renew: Hint[] = ports.clock.now() >= renewalTime(ports, run) ? [{ kind: "renew", run: run.id }] : [];
  return [timerHint(run, workflow), ...renew];
}

/** Tells executors about what a swap has queued. `opens` says that some of it is for the next step instead. */
async function announce(
  ports: Ports,
  { run: before, swapped }: Header,
  run: Run,
  workflow: WorkflowSpec,
  { resend }: AdvanceOptions,
): Promise<{ opens: boolean }> {
  const timerMoved = nextTimer(run, workflow) !== nextTimer(swapped, workflow);
  const hints = resend ? ownHints(ports, run, workflow) : timerMoved ? [timerHint(run, workflow)] : [];
  for (const webhook of isNewsToReport(before, run) ? (run.reportsTo ?? []) : []) {
    // The wait lets the index catch up, and spares GitHub the states that a run only passes through.
    hints.push({ kind: "github", webhook, at: ports.clock.now() + (ports.github?.pace.writeMs ?? 0) });
  }
  let opens = false;
  for (const { unit, cell } of newlyUnderWay(before, run)) {
    const ref = attemptRef(run, workflow, unit, cell.attempt);
    const spec = graphOf(workflow).tasks.get(unit.task);
    if (opensItself(ref.kind, spec)) opens = true;
    else if (!cell.claim) hints.push(attemptHint(ref, spec));
  }
  await sendHints(ports, hints);
  if (run.outcome && !before.outcome) {
    await leaveKey(ports, run).catch((error: unknown) => ports.telemetry.warn(`Run ${run.id} kept its link.`, error));
  }
  return { opens };
}
