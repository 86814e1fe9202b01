/** The operator's changes to a header: clear, retry and mark. */

import type { RerunView } from "../../model/api/views.ts";
import type { WorkflowSpec } from "../../model/app/manifest.ts";
import { BelayError } from "../../model/errors.ts";
import type { Unit } from "../../model/runs/cell.ts";
import { type Cleared, clear } from "../../model/runs/clear.ts";
import { refuseDeadlock } from "../../model/runs/deadlock.ts";
import { type RunCondition, requireMatch } from "../../model/runs/only-if.ts";
import { mark, unitsToRetry, upgrade } from "../../model/runs/operate.ts";
import type { Run } from "../../model/runs/run.ts";
import type { Ports } from "../ports.ts";
import { advanceOrHint } from "../runs/advance.ts";
import { reportCancels } from "../runs/effects.ts";
import { ownHints } from "../runs/step.ts";
import { sendHints } from "../send-hints.ts";
import { audit } from "../store/audit.ts";
import { contention } from "../store/records.ts";
import { loadWorkflow, storeDeployed } from "../store/releases.ts";
import { swapHeader } from "../store/runs.ts";
import { checkClear } from "./check-clear.ts";
import { requireHeader, requireHeir } from "./find.ts";

const MAX_TRIES = 50;

const EDITS_REMEMBERED = 4;

/** Swaps in the edit and makes the run due. Stop orders follow from the header, so they survive a crash here. */
export async function editRun(
  ports: Ports,
  id: string,
  edit: (run: Run, workflow: WorkflowSpec) => Run | Promise<Run>,
): Promise<Run> {
  const name = ports.random.token().slice(0, 8);
  let header = await requireHeader(ports, id);
  for (let tries = 0; tries < MAX_TRIES; tries++) {
    const { workflow } = await loadWorkflow(ports, header.run);
    const edited = await edit(header.run, workflow);
    await reportCancels(ports, header.run, header.cancels);
    const edits = [...(header.run.edits ?? []), name].slice(-EDITS_REMEMBERED);
    const swap = await swapHeader(ports, { ...edited, edits, dueAt: ports.clock.now() }, header);
    header = swap.header ?? (await requireHeader(ports, id));
    // A swap that seems lost can have been stored: its answer was lost, and a rival wrote next.
    if (!header.run.edits?.includes(name)) continue;
    // The edit may have moved the run's timer, and the records of a run that ended long ago may be about to expire.
    await sendHints(ports, ownHints(ports, edited, (await loadWorkflow(ports, edited)).workflow));
    await advanceOrHint(ports, header);
    return edited;
  }
  throw contention(`run ${id}`);
}

/** Without `task`, all that has failed. */
interface Rerun extends Partial<Unit> {
  readonly latest?: boolean;
  readonly force?: boolean;
}

/** Works out a clear and checks it, but writes nothing. */
async function planClear(ports: Ports, before: Run, own: WorkflowSpec, order: Rerun): Promise<Cleared> {
  const { task, item, latest = false, force = false } = order;
  const workflow = latest ? requireHeir(ports, before.workflow) : own;
  const { run, added } = latest ? upgrade(before, own, workflow, ports.deployed.id) : { run: before, added: [] };
  const targets = task === undefined ? unitsToRetry(run, workflow) : [{ task, item }];
  const cleared = clear(run, workflow, { targets, now: ports.clock.now(), force, added });
  refuseDeadlock(ports.deployed.manifest, workflow, run, cleared.run, "Let the run end, or cancel it, and then clear.");
  await checkClear(ports, run, cleared, force);
  return cleared;
}

/** `precondition` sees the header that the clear replaces, and throws to refuse. */
async function applyClear(ports: Ports, id: string, order: Rerun, precondition?: (run: Run) => void): Promise<Run> {
  if (order.latest) await storeDeployed(ports);
  return editRun(ports, id, async (before, own) => {
    precondition?.(before);
    return (await planClear(ports, before, own, order)).run;
  });
}

export async function clearTask(
  ports: Ports,
  id: string,
  order: Unit & Rerun,
  actor: string,
  precondition?: (run: Run) => void,
): Promise<void> {
  const { task, item = null, latest = false, force = false } = order;
  const { workflow } = await applyClear(ports, id, order, precondition);
  await audit(ports, { event: "task_clear", actor, workflow, run: id, detail: { task, item, latest, force } });
}

export async function retryRun(
  ports: Ports,
  id: string,
  { latest = false, force = false, onlyIf }: Omit<Rerun, keyof Unit> & { readonly onlyIf?: RunCondition },
  actor: string,
): Promise<void> {
  const { workflow } = await applyClear(ports, id, { latest, force }, (run) => requireMatch(run, onlyIf));
  await audit(ports, { event: "run_retry", actor, workflow, run: id, detail: { latest, force } });
}

/** What a clear or a retry would run now. It is refused as they would be. */
export async function previewRerun(ports: Ports, id: string, order: Rerun): Promise<RerunView> {
  if (order.task === undefined && order.item !== undefined)
    throw new BelayError("invalid", "Name the item's task too.");
  const { run } = await requireHeader(ports, id);
  const { repeated } = await planClear(ports, run, (await loadWorkflow(ports, run)).workflow, order);
  const tasks = [...new Set(repeated.map(({ unit }) => unit.task))].map((task) => {
    const cells = repeated.filter(({ unit }) => unit.task === task);
    const isWhole = cells.some(({ unit }) => unit.item === undefined);
    const items = isWhole ? null : cells.flatMap(({ unit }) => unit.item ?? []);
    return { task, items, hadSucceeded: cells.some(({ cell }) => cell.state === "success") };
  });
  const place = [...run.tasks.keys()];
  return { tasks: tasks.sort((a, b) => place.indexOf(a.task) - place.indexOf(b.task)) };
}

export async function markTask(
  ports: Ports,
  id: string,
  { task, item, state }: Unit & { readonly state: "success" | "failed" },
  actor: string,
): Promise<void> {
  const { workflow } = await editRun(ports, id, (run, own) => {
    const marked = mark(run, own, { task, item }, state);
    refuseDeadlock(ports.deployed.manifest, own, run, marked, "Mark the waiting task first, or let it end.");
    return marked;
  });
  await audit(ports, { event: "task_mark", actor, workflow, run: id, detail: { task, item: item ?? null, state } });
}
