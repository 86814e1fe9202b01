/** Gives a delivery the cancel requests that ingress could not: those for workflows that are no longer deployed. */
import type { Delivery } from "../../model/deliveries/delivery.ts";
import { forAll } from "../for-all.ts";
import type { Ports } from "../ports.ts";
import { ownTargets, requestToMatch } from "../runs/own-conditions.ts";
import { deliveryPlace, readDelivery } from "../store/deliveries.ts";
import { type Glance, readLinks } from "../store/keys.ts";
import { commit, contention, swapOf } from "../store/records.ts";
import { releaseHas } from "../store/releases.ts";
import { requestPlace } from "../store/requests.ts";
import { readHeader } from "../store/runs.ts";

const MAX_TRIES = 5;

/** Gives those workflows. Undefined if it must be tried again, as when the release that matched the delivery is not stored yet. */
export async function addRetiredRequests(
  ports: Ports,
  delivery: Delivery,
  glances: readonly Glance[],
): Promise<string[] | undefined> {
  const linked = glances.flatMap(({ key, workflows }) => workflows.map((workflow) => ({ workflow, key })));
  const unasked = linked.filter(({ workflow }) => !delivery.requests.includes(workflow));
  const added: string[] = [];
  for (const on of unasked) {
    const wasKnown = await releaseHas(ports, delivery, on.workflow);
    if (wasKnown === undefined) return undefined;
    if (wasKnown || added.includes(on.workflow)) continue;
    if (!(await mayCancel(ports, delivery, on))) continue;
    await addRequest(ports, delivery, on.workflow);
    added.push(on.workflow);
  }
  return added;
}

/** It looks at one slice of the runs. If there are more, the request goes through them all. */
async function mayCancel(ports: Ports, delivery: Delivery, on: { workflow: string; key: string }): Promise<boolean> {
  const { values, after, refusal } = await readLinks(ports, on);
  if (after !== undefined || refusal) return true;
  const runs = await forAll(values, async ({ id }) => (await readHeader(ports, id))?.run ?? []);
  const oneOfEachRelease = [...new Map(runs.flat().map((run) => [run.release, run])).values()];
  return (await forAll(oneOfEachRelease, (run) => ownTargets(ports, run, delivery))).some(Boolean);
}

/** It makes the delivery due, in case another pass has finished with it meanwhile. */
async function addRequest(ports: Ports, delivery: Delivery, workflow: string): Promise<void> {
  const { ref, key = "" } = delivery;
  const request = requestToMatch(delivery, workflow);
  for (let tries = 0; tries < MAX_TRIES; tries++) {
    const stored = await readDelivery(ports, ref);
    if (!stored || stored.value.requests.includes(workflow)) return;
    const { requests, dueAt = ports.clock.now() } = stored.value;
    const { won } = await commit(
      ports.inbox,
      swapOf(
        ports,
        deliveryPlace(ports, ref),
        { ...stored.value, requests: [...requests, workflow], dueAt },
        stored.rev,
      ),
      swapOf(ports, requestPlace(ports, key, request), request, 0),
    );
    if (won) return;
  }
  throw contention("this delivery");
}
