import { findHeir, namesOf } from "../../model/app/manifest.ts";
import type { Resource } from "../../model/runs/resource.ts";
import type { Run } from "../../model/runs/run.ts";
import { forAll } from "../for-all.ts";
import type { Ports } from "../ports.ts";
import type { Keyed } from "../store/keys.ts";
import { read, type Stored } from "../store/records.ts";
import { loadWorkflow } from "../store/releases.ts";
import { type Slot, slotPlace } from "../store/slots.ts";

/**
 * The run's key under each name that `formerly` joins to its workflow, sorted. Links, requests and slots stay under the
 * name that they were written with, so a run looks under them all.
 */
export async function familyOf(ports: Ports, run: Run): Promise<Keyed[]> {
  const { workflow } = await loadWorkflow(ports, run);
  const names = [workflow, findHeir(ports.deployed.manifest, run.workflow) ?? workflow].flatMap(namesOf);
  return [...new Set(names)].sort().map((name) => ({ workflow: name, key: run.key, alone: run.alone }));
}

export interface SeenSlot {
  readonly on: Keyed;
  readonly stored: Stored<Slot> | undefined;
}

/** A run needs the slot under each of its workflow's names, because a run of an older release knows only some of them. */
export function readSlots(ports: Ports, family: readonly Keyed[]): Promise<SeenSlot[]> {
  return forAll(family, async (on) => ({ on, stored: await read(slotPlace(ports, on)) }));
}

export function resourcesIn(slots: readonly SeenSlot[]): Resource[] {
  return slots.flatMap(({ stored }) => stored?.value.resource ?? []);
}
