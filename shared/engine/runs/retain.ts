/**
 * Pushes back the expiry of all that a long run owns. Most runs end before their first renewal, so TTL deletes their
 * records for free and no write is spent on retention.
 *
 * A run can own any number of records, so this is no part of its steps, where it would hold up a cancel. It has hints of
 * its own, does one slice for each, and keeps its place in a record beside the header.
 */

import { waitsFor } from "../../model/runs/kinds.ts";
import { cellsWhere, type Run } from "../../model/runs/run.ts";
import { forAll } from "../for-all.ts";
import type { Item, Ports } from "../ports.ts";
import { sendHints } from "../send-hints.ts";
import { ATTEMPT, attemptKey } from "../store/attempts.ts";
import { renewBlob, renewValue } from "../store/blobs.ts";
import { renewKeyEntry } from "../store/deliveries.ts";
import { executorId } from "../store/ids.ts";
import { readSlice } from "../store/indexes.ts";
import { needsLink, renewLink, writeOwnerLink } from "../store/keys.ts";
import { commit, decode, ownedExpiry, type Place, read, renewalMs, renewExpiry, swapOf } from "../store/records.ts";
import { loadWorkflow } from "../store/releases.ts";
import { readHeader, runKey } from "../store/runs.ts";
import { renewSlot, slotPlace } from "../store/slots.ts";
import { conditionsOfWait, readCandidates } from "./candidates.ts";
import { familyOf } from "./family.ts";

/** A slice reads the records of this many attempts at once. */
const ATTEMPTS_AT_ONCE = 25;

/** What is renewed next. The run's attempts come first, then the deliveries that its waits may yet take. */
type Progress =
  /** `done` counts whole attempts. `after` is the last item renewed of the attempt with that `id`. */
  | {
      readonly stage: "attempts";
      readonly done: number;
      readonly within?: { readonly id: string; readonly after: string };
    }
  | { readonly stage: "deliveries"; readonly after?: string }
  | { readonly stage: "finished" };

interface Renewal {
  readonly beganAt: number;
  readonly progress: Progress;
}

function renewalPlace(ports: Ports, id: string): Place<Renewal> {
  const key = { pk: runKey(id).pk, sk: "renewal" };
  return { table: ports.runs, key, codec: { name: "renewal" }, fields: () => ownedExpiry(ports) };
}

export function renewalTime(ports: Ports, run: Run): number {
  return run.keptAt + renewalMs(ports);
}

/** Does the next slice. Once none is left, it gives the time as of which all that the run owns has been renewed. */
export async function renewSlice(ports: Ports, id: string): Promise<number | undefined> {
  const run = (await readHeader(ports, id))?.run;
  if (run?.dueAt === undefined || ports.clock.now() < renewalTime(ports, run)) return undefined;
  const place = renewalPlace(ports, id);
  const stored = await read(place);
  const { beganAt, progress: before } =
    stored && stored.value.beganAt > run.keptAt ? stored.value : await begin(ports, run);
  if (before.stage === "finished") return beganAt;

  const progress = await (before.stage === "attempts"
    ? renewAttempts(ports, run, before)
    : renewDeliveries(ports, run, before.after));
  // Of two hints that did the same slice, only one goes on.
  const { won } = await commit(ports.runs, swapOf(ports, place, { beganAt, progress }, stored?.rev ?? 0));
  if (progress.stage === "finished") return beganAt;
  if (won) await sendHints(ports, [{ kind: "renew", run: id }]);
  return undefined;
}

async function begin(ports: Ports, run: Run): Promise<Renewal> {
  const beganAt = ports.clock.now();
  // Its entry is what keeps the key's spelling after a rename.
  if (run.delivery?.key !== undefined && (!run.outcome || run.resource))
    await renewKeyEntry(ports, run.delivery.key, run.delivery);
  else if (run.delivery) await renewBlob(ports, ports.inbox, run.delivery.payload);
  await renewValue(ports, run.input);
  if (needsLink(run) && !run.outcome) await renewLink(ports, run);
  const slots = run.concurrency === "allow" ? [] : await familyOf(ports, run);
  await forAll(slots, (on) => renewSlot(ports, on));
  const resource = run.resource && (await read(slotPlace(ports, run)))?.value.resource;
  if (resource) await Promise.all([writeOwnerLink(ports, run), renewValue(ports, resource.output?.value)]);
  return { beganAt, progress: { stage: "attempts", done: 0 } };
}

/** A run only ever gains attempts. One that is added before `skip` makes a slice repeat an attempt, and never miss one. */
function nextAttemptIds(run: Run, skip: number): string[] {
  const ids: string[] = [];
  let passed = 0;
  for (const { unit, cell } of cellsWhere(run, ({ attempt }) => attempt > 0)) {
    for (let number = Math.max(skip - passed, 0) + 1; number <= cell.attempt; number++) {
      if (ids.push(executorId(run, unit, number)) === ATTEMPTS_AT_ONCE) return ids;
    }
    passed += cell.attempt;
  }
  return ids;
}

async function renewAttempts(
  ports: Ports,
  run: Run,
  from: Extract<Progress, { stage: "attempts" }>,
): Promise<Progress> {
  const { slice: size } = ports.timing;
  const ids = nextAttemptIds(run, from.done);
  if (ids.length === 0) return renewDeliveries(ports, run, undefined);
  const slices = await forAll(ids, async (id) => {
    const after = id === from.within?.id ? from.within.after : undefined;
    return { id, ...(await readSlice(ports.runs, { partition: attemptKey(id).pk }, after, size)) };
  });

  const items: Item[] = [];
  let { done } = from;
  let within: typeof from.within;
  for (const { id, after, items: found } of slices) {
    items.push(...found);
    if (after === undefined) done++;
    else within = { id, after };
    if (items.length >= size) break;
  }
  await forAll(items, (item) => renewItem(ports, item));
  return { stage: "attempts", done, within };
}

/** An item in an attempt's partition: a batch of its log, or the attempt with the blobs that it names. */
async function renewItem(ports: Ports, item: Item): Promise<void> {
  await renewExpiry(ports, ports.runs, item);
  const isLog = item.sk !== attemptKey("").sk;
  if (isLog) return;
  const { output, trigger, wait, child } = decode(ATTEMPT, item).value;
  for (const value of [output, trigger?.args, child?.input]) await renewValue(ports, value);
  if (wait?.took) await renewBlob(ports, ports.inbox, wait.took.payload);
}

/** G9 for a long run: the deliveries on its key that a wait may yet take must outlast retention. */
async function renewDeliveries(ports: Ports, run: Run, from: string | undefined): Promise<Progress> {
  const { key } = run;
  if (key === undefined || run.outcome) return { stage: "finished" };
  const { workflow } = await loadWorkflow(ports, run);
  const waits = workflow.tasks.filter((spec) => waitsFor(spec).length > 0);
  const conditions = waits.flatMap(({ id }) => conditionsOfWait(ports, workflow, id));
  const { candidates, after } = await readCandidates(ports, run, key, conditions, { after: from });
  await forAll(candidates, ({ delivery }) => renewKeyEntry(ports, key, delivery));
  return after === undefined ? { stage: "finished" } : { stage: "deliveries", after };
}
