/** What a resource on its key means for a run that is about to be admitted (G11). */
import type { Link } from "../../model/runs/resource.ts";
import type { Run } from "../../model/runs/run.ts";
import type { Ports } from "../ports.ts";
import { resourcesIn, type SeenSlot } from "./family.ts";
import { orderDrop } from "./order-drop.ts";

export function ownersIn(slots: readonly SeenSlot[]): Link[] {
  return resourcesIn(slots).map(({ owner }) => owner);
}

/**
 * The owner whose drop the run must wait for. A run whose release keeps nothing cannot take a resource over, and the
 * resource's teardown would later destroy that run's work. Such a run therefore orders the drop itself, and
 * waits even if that fails: a retry would come after its work, and could be waiting for it while it waits for a limit.
 */
export async function ownerInTheWay(ports: Ports, run: Run, slots: readonly SeenSlot[]): Promise<Link | undefined> {
  let owner: Link | undefined;
  for (const { stored } of slots) {
    const resource = stored?.value.resource;
    if (!stored || !resource || resource.owner.id === run.id) continue;
    if (run.keeps !== undefined && resource.stage !== "dropping") continue;
    owner = resource.owner;
    if (run.keeps !== undefined || run.teardownOnly) continue;
    await orderDrop(ports, stored, { position: run.position, actor: `run ${run.id}`, waiter: run.id });
  }
  return owner;
}
