/**
 * A project's new name can become known while a delivery under its old name is being stored. Whoever records the name then
 * looks for the key under the old one, and this delivery, once stored, looks at the names again. So either the old
 * spelling is kept, or this delivery gets the new one before its sender is answered (G2, G9).
 */
import { type Delivery, keysOf, type OtherKey } from "../../model/deliveries/delivery.ts";
import { matchesAny } from "../../model/deliveries/routing.ts";
import type { Description } from "../../model/deliveries/sources/describe.ts";
import { waitsFor } from "../../model/runs/kinds.ts";
import { forAll } from "../for-all.ts";
import type { InboxPorts } from "../ports.ts";
import { sendHints } from "../send-hints.ts";
import { deliveryPlace, keyEntrySwap, readDelivery } from "../store/deliveries.ts";
import { commit, revise } from "../store/records.ts";
import { copyRequest } from "../store/requests.ts";
import { keysFor } from "./delivery-keys.ts";

/** `received` is what this arrival was made into, whether or not an earlier arrival was stored in its place. */
export async function addLateNames(ports: InboxPorts, arrival: Description, received: Delivery): Promise<void> {
  if (received.project === undefined || !mayReachRuns(ports, arrival, received)) return;
  const keys = keysOf(await keysFor(ports, arrival));
  const stored = keys.some(({ isAlias }) => isAlias) ? await readDelivery(ports, received.ref) : undefined;
  // The first body stands, so an arrival that is about something else adds nothing.
  if (!stored || !keys.some(({ key }) => key === stored.value.key)) return;
  const delivery = stored.value;
  const missing = lacking(delivery, keys).map((key): OtherKey => ({ ...key, isAlias: true }));
  if (missing.length === 0) return;

  await forAll(missing, async (key) => {
    // Waits find a delivery by its entries, and must not take one close twice.
    if (!delivery.recoveredAs) await commit(ports.inbox, keyEntrySwap(ports, key, delivery));
    for (const workflow of delivery.requests) await copyRequest(ports, delivery, key, workflow);
  });
  const again = { appliedAt: undefined, waking: undefined, dueAt: ports.clock.now() + ports.timing.recheck };
  await revise(ports, deliveryPlace(ports, delivery.ref), stored, (current) => {
    const added = current ? lacking(current, missing) : [];
    return current && added.length > 0
      ? { ...current, ...again, otherKeys: [...(current.otherKeys ?? []), ...added] }
      : current;
  });
  await sendHints(ports, [{ kind: "delivery", ref: delivery.ref }]);
}

/** One that only starts runs needs no other spelling: later deliveries have them all. */
function mayReachRuns({ deployed }: InboxPorts, arrival: Description, { requests }: Delivery): boolean {
  const waits = deployed.manifest.workflows.flatMap(({ tasks }) => tasks.flatMap(waitsFor));
  return requests.length > 0 || matchesAny(waits, arrival);
}

function lacking(delivery: Delivery, keys: readonly OtherKey[]): OtherKey[] {
  return keys.filter(({ key }) => !keysOf(delivery).some((own) => own.key === key));
}
