/**
 * What a run writes outside its header. Each write can be repeated, and comes before the swap that forgets its cause,
 * so a crash between the two loses nothing.
 */

import type { Json } from "../../model/json.ts";
import { type Attempt, refOf } from "../../model/runs/attempt.ts";
import type { Cancel } from "../../model/runs/cancel.ts";
import type { Cell } from "../../model/runs/cell.ts";
import { type Leak, leakOf } from "../../model/runs/leak.ts";
import type { Run } from "../../model/runs/run.ts";
import { forAll } from "../for-all.ts";
import type { Ports } from "../ports.ts";
import { audit } from "../store/audit.ts";
import { recordDecision } from "../store/deliveries.ts";
import { cleanupLeakId } from "../store/ids.ts";
import { leakPlace, recordLeak } from "../store/leaks.ts";
import { read } from "../store/records.ts";
import { addToResult } from "../store/requests.ts";
import { ancestorsOf, closeLeak } from "./review.ts";

const EVENT_OF = {
  webhook: "webhook_cancel",
  operator: "run_cancel",
  replaced: "run_replaced",
  parent: "run_cancel",
} as const;

/** Adds the run to each request's result, and to the audit log. */
export async function reportCancels(ports: Ports, run: Run, cancels: readonly Cancel[]): Promise<void> {
  const writes = cancels.flatMap(({ cause, actor, request, targets, force, note }) => {
    const detail: Json = targets.run ? { force: force ?? false, ...(note && { note }) } : { tasks: targets.tasks };
    const entry = { event: EVENT_OF[cause], actor, workflow: run.workflow, run: run.id, detail };
    const log = (): Promise<void> => audit(ports, entry, [run.generation, request?.ref ?? null]);
    return request ? [log, () => addToResult(ports, request.ref, run, targets)] : [log];
  });
  await forAll(writes, (write) => write());
}

/** For an attempt whose end the header is about to take in: records what it resumed on, a decision and any leak. */
export async function reportFold(ports: Ports, run: Run, attempt: Attempt, cell: Cell): Promise<void> {
  const { end, wait } = attempt;
  if (!end) return;
  const now = ports.clock.now();
  if (wait?.took)
    await recordDecision(ports, wait.took.ref, { workflow: run.workflow, decision: "resumed", run: run.id });

  if (attempt.decision) {
    const { verdict, by: actor, note = null } = attempt.decision;
    const detail = { task: attempt.task, item: attempt.item ?? null, note };
    const event = verdict === "approved" ? "task_approve" : "task_reject";
    await audit(ports, { event, actor, workflow: run.workflow, run: run.id, detail }, attempt.id);
  }

  const open = async (leak: Leak): Promise<void> =>
    recordLeak(ports, { ...leak, key: run.key, ancestors: run.parent && (await ancestorsOf(ports, run.id)) });
  if (end.leak) await open(leakOf(attempt, now));
  if (!cell.cleanup) return;
  if (cell.state === "failed") await open(cleanupLeak(run, attempt, now));
  if ((cell.state === "success" || cell.state === "fanned") && attempt.number > 1) {
    const leak = cleanupLeak(run, attempt, now);
    if (await read(leakPlace(ports, leak.id))) await closeLeak(ports, leak, `attempt ${attempt.number}`, run.id);
  }
}

/** A teardown or callback has one leak for all its attempts, which a later success resolves. */
function cleanupLeak(run: Run, attempt: Attempt, now: number): Leak {
  return {
    id: cleanupLeakId(run, attempt),
    kind: attempt.kind === "callback" ? "callback" : "teardown",
    attempt: refOf(attempt),
    key: run.key,
    error: attempt.end?.error ?? "It was stopped before it finished.",
    createdAt: now,
  };
}
