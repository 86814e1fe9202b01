import type { DecisionView, DeliveryLink, DeliverySummary, DeliveryView } from "../../model/api/views.ts";
import { type Delivery, outcomeOf } from "../../model/deliveries/delivery.ts";
import { sortable } from "../../model/deliveries/position.ts";
import type { InboxPorts, Ports } from "../ports.ts";
import { readBlob } from "../store/blobs.ts";
import { deliveryKey, earlyExpiry, placeInList, readKeyEntries } from "../store/deliveries.ts";
import { hasExpired } from "../store/records.ts";
import { runKey } from "../store/runs.ts";
import { requireDelivery } from "./find.ts";
import { explainNotStarted } from "./not-started.ts";
import { explainOutcome } from "./outcome.ts";
import type { Entry } from "./paging.ts";
import { readRequests, requestView } from "./requests.ts";
import { iso, isoOrNull } from "./times.ts";

export async function showDelivery(ports: Ports, link: DeliveryLink): Promise<DeliveryView> {
  const delivery = await requireDelivery(ports, link);
  const [payload, views] = await Promise.all([readBlob(ports.inbox, delivery.payload), summaries(ports, [delivery])]);
  const summary = views[0] as DeliverySummary;
  const notStarted = explainNotStarted(ports.deployed.manifest, delivery, payload);
  return { ...summary, payload, notStarted, goneRuns: await goneRuns(ports, summary) };
}

/** Newest first, and strongly consistent. */
export async function entriesOfKey(
  ports: InboxPorts,
  webhook: string,
  key: string,
  limit: number,
  before?: string,
): Promise<Entry[]> {
  const since = ports.clock.now() - ports.retentionMs;
  if (before !== undefined && before < sortable(since)) return [];
  const { values: found } = await readKeyEntries(ports, webhook, key, {
    since,
    upTo: before,
    descending: true,
    limit: limit + 1,
  });
  const entries = found.map((entry) => ({ ...deliveryKey(entry.ref), listAt: placeInList(entry) }));
  return entries.filter((entry) => entry.listAt !== before).slice(0, limit);
}

export async function summaries(ports: InboxPorts, deliveries: readonly Delivery[]): Promise<DeliverySummary[]> {
  const expiries = new Map(ports.deployed.manifest.sources.map((source) => [source.name, earlyExpiry(ports, source)]));
  // A webhook that has left the app has no source, and no wait can take its deliveries.
  const isExpired = async (delivery: Delivery): Promise<boolean> =>
    expiries.get(delivery.webhook)?.(delivery) ?? outcomeOf(delivery) === "early";
  const [requestsOf, expired] = await Promise.all([
    readRequests(ports, deliveries),
    Promise.all(deliveries.map(isExpired)),
  ]);
  return deliveries.map((delivery, at) => {
    const facts = {
      webhook: delivery.webhook,
      deliveryId: delivery.deliveryId,
      event: delivery.event,
      action: delivery.action ?? null,
      key: delivery.key ?? null,
      outcome: expired[at] ? ("expired" as const) : outcomeOf(delivery),
      sentAt: isoOrNull(delivery.position.sentAt),
      recovered: delivery.isRecovered ?? false,
      timeNote: delivery.timeNote ?? null,
      receivedAt: iso(delivery.position.receivedAt),
      appliedAt: isoOrNull(delivery.appliedAt),
      redeliveries: delivery.round,
      repeats: (delivery.repeats ?? []).map(({ at, by = null, paused }) => ({ at: iso(at), replayedBy: by, paused })),
      runs: delivery.decisions.flatMap(({ decision, run }) => (run && decision !== "resumed" ? [run] : [])),
      decisions: decisionsOf(delivery),
      cancelRequests: requestsOf(delivery).map(requestView),
    };
    return { ...facts, explanation: explainOutcome(facts, delivery.starts) };
  });
}

/** A cancel request is its own record, so that decision is not stored a second time. */
function decisionsOf({ requests, decisions }: Delivery): DecisionView[] {
  return [
    ...requests.map((workflow): DecisionView => ({ workflow, decision: "cancel_requested", run: null })),
    ...decisions.map(({ workflow, decision, run }) => ({ workflow, decision, run: run ?? null })),
  ];
}

async function goneRuns(ports: Ports, { decisions, cancelRequests }: DeliverySummary): Promise<string[]> {
  const reached = cancelRequests.flatMap(({ result }) => [...result.runs, ...result.tasks.map(({ run }) => run)]);
  const ids = [...new Set([...decisions.flatMap(({ run }) => run ?? []), ...reached])];
  const headers = ids.length === 0 ? [] : await ports.runs.getMany(ids.map(runKey));
  const kept = new Set(headers.filter((item) => !hasExpired(item, ports.clock.now())).map((item) => item.pk));
  return ids.filter((id) => !kept.has(runKey(id).pk));
}
