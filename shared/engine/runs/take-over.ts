/**
 * How a run becomes a resource's owner, just before its setup starts (G11).
 *
 * The header says `claiming` first, and only then is the slot swapped. A run that is claiming cannot end, whatever stops
 * it. So a slow step can never make an ended run the owner, and a crash can never leave an owner that does not know it.
 */

import { keptOf, taskOf } from "../../model/app/graph.ts";
import type { WorkflowSpec } from "../../model/app/manifest.ts";
import { assert } from "../../model/assert.ts";
import { isOfCleanup, type Leak } from "../../model/runs/leak.ts";
import { handOver, holderOf } from "../../model/runs/limit.ts";
import { placeOfSetup, withPlaces } from "../../model/runs/places.ts";
import { hasClaimed, type Resource, takeOver } from "../../model/runs/resource.ts";
import { type HeldPlace, type Run, taskCell } from "../../model/runs/run.ts";
import { forAll } from "../for-all.ts";
import type { Ports } from "../ports.ts";
import { renewValue } from "../store/blobs.ts";
import { digest, leakIdsOf } from "../store/ids.ts";
import { linkOf, writeOwnerLink } from "../store/keys.ts";
import { readOpenLeaks } from "../store/leaks.ts";
import { commit, contention, MAX_SWAPS, read, type Swap, swapOf } from "../store/records.ts";
import { loadWorkflow } from "../store/releases.ts";
import { readHeader } from "../store/runs.ts";
import { slotPlace } from "../store/slots.ts";
import { familyOf, readSlots, resourcesIn } from "./family.ts";
import { askForReview, closeLeak } from "./review.ts";
import { serveLimit } from "./serve-limit.ts";

/** The open leaks of the setup and the kept teardown of a resource's owner, or of a former one. */
async function leaksOfOwner(ports: Ports, id: string): Promise<Leak[]> {
  const run = (await readHeader(ports, id))?.run;
  const kept = run && keptOf((await loadWorkflow(ports, run)).workflow);
  return kept ? readOpenLeaks(ports, leakIdsOf(run, [kept.setup, kept.teardown])) : [];
}

/** What a run must know before it claims: the resources on its key, and any leaked work of those or of removed ones. */
export async function surveyKey(ports: Ports, run: Run): Promise<{ resources: Resource[]; leak?: Leak }> {
  const slots = await readSlots(ports, await familyOf(ports, run));
  const resources = resourcesIn(slots);
  const leaks = await forAll(resources, ({ owner }) => leaksOfOwner(ports, owner.id));
  const left = await readOpenLeaks(
    ports,
    slots.flatMap(({ stored }) => stored?.value.leaks ?? []),
  );
  return { resources, leak: [...leaks.flat(), ...left].find((leak) => !isOfCleanup(leak)) };
}

/** Makes a claiming run the owner. Every write can be repeated, until the header that this gives is stored. */
export async function completeClaim(ports: Ports, run: Run, workflow: WorkflowSpec): Promise<Run> {
  const { setup } = keptOf(workflow) ?? {};
  const progress = run.resource?.claimedFor;
  assert(setup !== undefined && progress !== undefined, "a run claims a resource for an attempt of its setup");
  const [resource] = await Promise.all([swapOwner(ports, run, progress, workflow), writeOwnerLink(ports, run)]);
  // Only a step that is long out of date finds another owner. Its swap of the header will fail.
  if (resource?.owner.id !== run.id) return run;

  const { id, drops, output, place, takenFrom } = resource;
  // Its former owners kept it from expiring, and may each have ended before their first renewal.
  await renewValue(ports, output?.value);
  await forAll(takenFrom, async ({ run: former }) => {
    const failedDrops = (await leaksOfOwner(ports, former)).filter(
      (leak) => isOfCleanup(leak) && leak.attempt.run === former,
    );
    // A slow step can get here long after the takeover, and must not resolve a drop that has failed since.
    const current = failedDrops.length > 0 ? (await read(slotPlace(ports, run)))?.value.resource : undefined;
    const isStillOurs = current?.owner.id === run.id && current.stage === "up";
    await forAll(isStillOurs ? failedDrops : [], (leak) => closeLeak(ports, leak, `run ${run.id}`, run.id));
    if (former !== run.id) await askForReview(ports, former);
  });
  if (place && place.id !== placeOfSetup(run, setup)?.id) {
    const to = { task: setup, attempt: taskCell(run, setup).attempt, ...holderOf(run) };
    await serveLimit(ports, place.limit, { change: (limit) => handOver(limit, place.id, to) });
  }

  // The former owners forget their places. Any but the resource's own, as under a limit that the setup has lost, go back.
  const inherited = takenFrom.flatMap((former) => former.place ?? []);
  const others = (run.places ?? []).filter((held) => ![place, ...inherited].some((one) => one?.id === held.id));
  const places = [
    ...others,
    ...(place ? [{ ...place, task: setup, until: "teardown" } as const] : []),
    ...inherited.filter((one) => one.id !== place?.id).map((one): HeldPlace => ({ ...one, task: setup, until: "now" })),
  ];
  const owned = { id, from: run.owned?.id === id ? run.owned.from : ports.clock.now() };
  return withPlaces({ ...run, owned, resource: { stage: "owner", id, drops, generation: run.generation } }, places);
}

/** The resource moves to the slot under the run's own name, so all the names' slots are swapped together. */
async function swapOwner(
  ports: Ports,
  run: Run,
  progress: number,
  workflow: WorkflowSpec,
): Promise<Resource | undefined> {
  const setup = taskOf(workflow, keptOf(workflow)?.setup ?? "");
  const family = [run, ...(await familyOf(ports, run)).filter((on) => on.workflow !== run.workflow)];
  for (let tries = 0; tries < MAX_SWAPS; tries++) {
    const slots = await readSlots(ports, family);
    const values = slots.map(({ stored }) => stored?.value ?? {});
    const [own = {}] = values;
    const holdsSlot = own.holder?.id === run.id && own.holder.generation === run.generation;
    if (!holdsSlot || hasClaimed(own, run.id, progress)) return own.resource;

    const id = digest("resource", run.id, run.createdAt, progress).slice(0, 20);
    const fresh = { id, workflow: run.workflow, key: run.key, alone: run.alone, since: ports.clock.now() };
    const held = placeOfSetup(run, setup.id);
    const place = held && { limit: held.limit, id: held.id };
    const resource = takeOver(values, { by: linkOf(run), fresh, place, limit: setup.limit });
    const [first, ...rest] = slots.map(({ on, stored }, at) => {
      const change =
        at === 0
          ? { resource, claim: { run: run.id, progress }, movedFrom: undefined }
          : { resource: undefined, movedFrom: stored?.value.resource?.owner.id ?? stored?.value.movedFrom };
      return swapOf(ports, slotPlace(ports, on), { ...stored?.value, ...change, leaks: undefined }, stored?.rev ?? 0);
    });
    if ((await commit(ports.runs, first as Swap, ...rest)).won) return resource;
  }
  throw contention(`the slot of ${run.workflow}`);
}
