import { BelayError } from "../../model/errors.ts";
import { isOfCleanup } from "../../model/runs/leak.ts";
import type { Resource } from "../../model/runs/resource.ts";
import type { Ports } from "../ports.ts";
import { advanceById } from "../runs/advance.ts";
import { orderDrop } from "../runs/order-drop.ts";
import { askForReview } from "../runs/review.ts";
import { leakIdsOf } from "../store/ids.ts";
import { readOpenLeaks } from "../store/leaks.ts";
import type { Stored } from "../store/records.ts";
import { readHeader } from "../store/runs.ts";
import { findSlotOf, type Slot } from "../store/slots.ts";

/** Orders the drop. An owner that is still at work finishes first. Gives the resource as it was last seen. */
export async function dropResource(ports: Ports, id: string, actor: string): Promise<Resource> {
  const slot = /^[0-9a-f]{20}$/.test(id) ? await findSlotOf(ports, id) : undefined;
  const resource = slot && (await dropFrom(ports, slot, actor));
  if (resource) return resource;
  throw new BelayError("not_found", `There is no resource ${id}. It may have been dropped. List the resources to see.`);
}

export async function dropFrom(ports: Ports, slot: Stored<Slot>, actor: string): Promise<Resource | undefined> {
  const seen = slot.value.resource;
  if (!seen) return undefined;
  // A drop that fails from now on is not tried again, since nobody has looked at what it leaked.
  const again = seen.stage === "leaked";
  if (again) await refuseBesideLeak(ports, seen);
  // Asked before the order too, so that the owner finds it even if this crashes in between.
  await askForReview(ports, seen.owner.id);
  const order = { position: { receivedAt: ports.clock.now() }, actor };
  const ordered = await orderDrop(ports, slot, order, { again });
  if (!ordered) return { ...seen, stage: "dropping", order };
  await advanceById(ports, ordered.owner.id, {});
  return ordered;
}

/** G7: a teardown does not start beside an earlier attempt of itself, or of its child run, that may still be running. */
async function refuseBesideLeak(ports: Ports, { id, owner }: Resource): Promise<void> {
  const run = (await readHeader(ports, owner.id))?.run;
  const leaks = run?.keeps === undefined ? [] : await readOpenLeaks(ports, leakIdsOf(run, [run.keeps]));
  const leak = leaks.find((one) => !isOfCleanup(one));
  if (!leak) return;
  throw new BelayError(
    "conflict",
    `The last drop of resource ${id} may still be running: its leak ${leak.id} is open. Retry or resolve that leak, then drop again.`,
  );
}
