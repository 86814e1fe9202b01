/**
 * Conditions come from the deployed release. A run whose workflow that release lacks obeys the `cancelOn` of its own
 * release instead. Ingress cannot read releases, so those conditions are matched here.
 */

import { findHeir, findSource } from "../../model/app/manifest.ts";
import {
  type CancelRequest,
  type CancelTargets,
  type DeliveryHead,
  requestOf,
} from "../../model/deliveries/delivery.ts";
import { isKeyFor } from "../../model/deliveries/keyings.ts";
import { cancelConditions, cancelTargets, matchesEvent, sharesTeam } from "../../model/deliveries/routing.ts";
import { WHOLE_RUN } from "../../model/runs/cancel.ts";
import type { Run } from "../../model/runs/run.ts";
import type { Ports } from "../ports.ts";
import { readBlob } from "../store/blobs.ts";
import { readDelivery } from "../store/deliveries.ts";
import { loadWorkflow, releaseHas } from "../store/releases.ts";

type Matchable = Pick<DeliveryHead, "webhook" | "event" | "payload">;

export function isRetired(ports: Ports, run: Run): boolean {
  return findHeir(ports.deployed.manifest, run.workflow) === undefined;
}

/**
 * Whether the delivery may cancel the run, and was matched by a release that lacks its workflow, as during a deploy.
 * Undefined while that release may yet be stored.
 */
export async function wasUnknownTo(ports: Ports, run: Run, delivery: DeliveryHead): Promise<boolean | undefined> {
  if (!matchesEvent(cancelConditions((await loadWorkflow(ports, run)).workflow), delivery)) return false;
  const stored = await readDelivery(ports, delivery.ref);
  if (!stored) return false;
  const wasKnown = await releaseHas(ports, stored.value, run.workflow);
  return wasKnown === undefined ? undefined : !wasKnown;
}

/** A request that leaves it to each run's release whether the delivery cancels anything. */
export function requestToMatch(delivery: DeliveryHead, workflow: string): CancelRequest {
  return { ...requestOf(delivery, workflow, WHOLE_RUN), toMatch: { event: delivery.event, payload: delivery.payload } };
}

export async function ownTargets(ports: Ports, run: Run, delivery: Matchable): Promise<CancelTargets | undefined> {
  const { workflow } = await loadWorkflow(ports, run);
  if (!matchesEvent(cancelConditions(workflow), delivery)) return undefined;
  if (!sharesTeam(ports.deployed.manifest, workflow, delivery.webhook)) return undefined;
  return cancelTargets(workflow, { ...delivery, payload: await readBlob(ports.inbox, delivery.payload) });
}

/** Whether what the request does to a run depends on the run's release. */
export function dependsOnRelease({ keyings, toMatch }: CancelRequest): boolean {
  return keyings !== undefined || toMatch !== undefined;
}

/** The request as it applies to this run, if it does. */
export async function requestFor(ports: Ports, run: Run, request: CancelRequest): Promise<CancelRequest | undefined> {
  if (!dependsOnRelease(request)) return request;
  const { webhook, keyings, toMatch } = request;
  const { release } = await loadWorkflow(ports, run);
  if (!isKeyFor(keyings, findSource(release.manifest, webhook), run.delivery)) return undefined;
  const targets = toMatch ? await ownTargets(ports, run, { webhook, ...toMatch }) : request.targets;
  return targets && { ...request, targets };
}
