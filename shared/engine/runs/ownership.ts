/**
 * What an owner does about its resource at each step (G11): it learns that it was taken over, or begins a drop that is
 * due, or records how a drop ended.
 *
 * A drop is the owner's own teardown, which can run long after the run has ended. The slot says `dropping` for all that
 * time, and no other run is admitted meanwhile.
 */
import { graphOf, keptOf } from "../../model/app/graph.ts";
import type { WorkflowSpec } from "../../model/app/manifest.ts";
import { assert, unreachable } from "../../model/assert.ts";
import type { Attempt } from "../../model/runs/attempt.ts";
import { endOf } from "../../model/runs/cell.ts";
import { isOfCleanup } from "../../model/runs/leak.ts";
import { beginDrop, expiryOf, letGo } from "../../model/runs/owner.ts";
import { scopeHasEnded } from "../../model/runs/readiness.ts";
import type { Resource } from "../../model/runs/resource.ts";
import { type Ownership, progressOf, type Run, taskCell } from "../../model/runs/run.ts";
import type { Ports } from "../ports.ts";
import { sendHints } from "../send-hints.ts";
import { leakIdsOf } from "../store/ids.ts";
import { readOpenLeaks } from "../store/leaks.ts";
import { read, revise, type Stored } from "../store/records.ts";
import { isOpen } from "../store/runs.ts";
import { type Slot, slotPlace } from "../store/slots.ts";
import { completeClaim } from "./take-over.ts";

interface Owned {
  readonly ports: Ports;
  readonly run: Run;
  readonly workflow: WorkflowSpec;
  readonly own: Ownership;
  readonly teardown: string;
  readonly slot: Stored<Slot>;
  readonly resource: Resource;
}

/** It acts on the header as stored, and gives the header to plan from. */
export async function tendResource(ports: Ports, stored: Run, workflow: WorkflowSpec): Promise<Run> {
  const run = stored.resource?.stage === "claiming" ? await completeClaim(ports, stored, workflow) : stored;
  const own = run.resource;
  if (!own || own.stage === "claiming") return run;
  const teardown = keptOf(workflow)?.teardown;
  assert(teardown !== undefined, "an owner's release has a teardown with keepFor");

  // Nothing can happen to a resource in the middle of its drop. A slot that says otherwise is ahead of this header.
  if (own.stage === "dropping" && !endOf(taskCell(run, teardown))) return run;

  const slot = await read(slotPlace(ports, run));
  const resource = slot?.value.resource;
  if (!slot || !resource || !isOwnedBy(run, resource)) {
    // If the run was ending its resource, an earlier try at this step removed it. Otherwise another run has taken it.
    const wasRemoved = (own.stage === "dropping" || own.stage === "ending") && !livesOn(run, slot?.value);
    return letGo(run, workflow, wasRemoved ? "removed" : "taken_over", ports.clock.now());
  }

  const owned = { ports, run, workflow, own, teardown, slot, resource };
  switch (own.stage) {
    case "owner":
    case "leaked":
      return resource.stage === "leaked" ? awaitResolution(owned) : dropIfDue(owned);
    case "dropping":
      return taskCell(run, teardown).state === "failed" ? recordFailedDrop(owned) : remove(owned);
    case "ending":
      return remove(owned);
    default:
      return unreachable(own.stage);
  }
}

function isOwnedBy(run: Run, resource: Resource | undefined): resource is Resource {
  return resource?.owner.id === run.id && resource.id === run.resource?.id;
}

/** Whether the resource that the run has lost is another run's now, in this slot or under another name. */
function livesOn(run: Run, { resource, movedFrom }: Slot = {}): boolean {
  return resource?.id === run.resource?.id || movedFrom === run.id;
}

/** Swaps the slot, as long as the run still owns the resource. Gives the slot as it then is. */
async function reviseOwned(
  ports: Ports,
  run: Run,
  seen: Stored<Slot> | undefined,
  decide: (resource: Resource, slot: Slot) => Resource,
): Promise<Slot> {
  const after = await revise(ports, slotPlace(ports, run), seen, (slot) => {
    if (!slot || !isOwnedBy(run, slot.resource)) return slot;
    const resource = decide(slot.resource, slot);
    return resource === slot.resource ? slot : { ...slot, resource };
  });
  return after?.value ?? {};
}

/** A drop begins once it is wanted, the teardown's scope has ended, and no other run is at work on the key. */
async function dropIfDue({ ports, run, workflow, own, teardown, slot, resource }: Owned): Promise<Run> {
  const isIdle = ports.clock.now() >= expiryOf(run, workflow);
  // A delivery that cancels the owner orders the drop too, but only after it has posted the cancel.
  const isWanted =
    resource.order !== undefined || resource.stage === "dropping" || isIdle || run.stop?.cause === "webhook";
  const waiting: Run = { ...run, resource: { ...own, stage: "owner", isWanted: isWanted || undefined } };
  // After a drop that failed, a clear can set the teardown's scope going again and leave the teardown as it is.
  const hasEnded = endOf(taskCell(run, teardown)) && scopeHasEnded(run, graphOf(workflow), teardown);
  if (!isWanted || !hasEnded || !(run.outcome || run.phase === "admitted")) return waiting;

  const { holder } = slot.value;
  const isFree =
    holder?.id === run.id ? holder.generation <= run.generation : !holder || !(await isOpen(ports, holder));
  const { resource: after } = await reviseOwned(ports, run, slot, (current, latest) => {
    const isUnchanged = latest.holder?.id === holder?.id && latest.holder?.generation === holder?.generation;
    const mayBegin = isFree && isUnchanged && current.stage === "up";
    return mayBegin ? { ...current, stage: "dropping", drops: current.drops + 1 } : current;
  });
  return isOwnedBy(run, after) && after.stage === "dropping" ? beginDrop(run, workflow, after.drops) : waiting;
}

/** The teardown's leak is on record by now. The key is free again, so that a later run can take the resource over. */
async function recordFailedDrop(owned: Owned): Promise<Run> {
  const { ports, run, own, slot } = owned;
  const after = await reviseOwned(ports, run, slot, (current) =>
    current.stage === "dropping" && current.drops === own.drops ? { ...current, stage: "leaked" } : current,
  );
  await wakeWaiting(ports, run, after);
  return awaitResolution(owned);
}

/** An operator who resolves the leak says that the resource is gone. */
async function awaitResolution({ ports, run, own, teardown }: Owned): Promise<Run> {
  const leaks = await readOpenLeaks(ports, leakIdsOf(run, [teardown]));
  return { ...run, resource: { ...own, stage: leaks.some(isOfCleanup) ? "leaked" : "ending", isWanted: undefined } };
}

async function remove({ ports, run, workflow, slot }: Owned): Promise<Run> {
  const open = await readOpenLeaks(ports, leakIdsOf(run, Object.values(keptOf(workflow) ?? {})));
  const ids = open.filter((leak) => !isOfCleanup(leak)).map(({ id }) => id);
  const leaks = ids.length > 0 ? ids : undefined;
  // The swap removes the list of those who wait, together with the resource.
  let latest = slot.value;
  const stored = await revise(ports, slotPlace(ports, run), slot, (current) => {
    latest = current ?? latest;
    return current && isOwnedBy(run, current.resource) ? { ...current, resource: undefined, leaks } : current;
  });
  await wakeWaiting(ports, run, latest);
  return letGo(run, workflow, livesOn(run, stored?.value) ? "taken_over" : "removed", ports.clock.now());
}

/** The slot must be as the swap that ended the drop found it, since a run can join those who wait at any moment. */
function wakeWaiting(ports: Ports, run: Run, { newest, resource }: Slot): Promise<void> {
  const waiting = new Set([newest?.id, ...(resource?.waiters ?? [])]);
  const ids = [...waiting].filter((id) => id !== undefined).filter((id) => id !== run.id);
  return sendHints(
    ports,
    ids.map((id) => ({ kind: "run", run: id })),
  );
}

/** Gives the resource the output of a setup that has succeeded. It comes before the swap that takes the attempt in. */
export async function keepOutput(ports: Ports, run: Run, workflow: WorkflowSpec, attempt: Attempt): Promise<void> {
  if (attempt.task !== keptOf(workflow)?.setup || attempt.end?.state !== "success") return;
  const output = { value: attempt.output, run: run.id, progress: progressOf(run) };
  await reviseOwned(ports, run, await read(slotPlace(ports, run)), (current) =>
    current.output?.run === run.id && current.output.progress >= output.progress ? current : { ...current, output },
  );
}

/** For a setup that got its place only after it had taken the resource over. */
export async function keepPlace(ports: Ports, run: Run, place: Resource["place"]): Promise<void> {
  await reviseOwned(ports, run, await read(slotPlace(ports, run)), (current) =>
    current.place?.id === place?.id ? current : { ...current, place },
  );
}
