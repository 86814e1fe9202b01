/** Ingress's part: match a delivery against the deployed conditions, and store it with its cancel requests (G1). */

import type { Receipt } from "../../model/api/views.ts";
import { findHeir } from "../../model/app/manifest.ts";
import {
  type CancelRequest,
  type Decision,
  type Delivery,
  isDuplicate,
  keysOf,
  outcomeOf,
  requestOf,
} from "../../model/deliveries/delivery.ts";
import { MAX_SENDER_LEAD_MS } from "../../model/deliveries/position.ts";
import { type Message, type Routing, route } from "../../model/deliveries/routing.ts";
import type { Description } from "../../model/deliveries/sources/describe.ts";
import { BelayError } from "../../model/errors.ts";
import { isJsonObject } from "../../model/json.ts";
import { LIMITS } from "../../model/limits.ts";
import { PREFIX } from "../../model/topology.ts";
import { forAll } from "../for-all.ts";
import type { InboxPorts } from "../ports.ts";
import { sendHints } from "../send-hints.ts";
import { readBlob, writeBlob } from "../store/blobs.ts";
import { deliveryPlace, keyEntrySwap, readDelivery } from "../store/deliveries.ts";
import { deliveryRef } from "../store/ids.ts";
import { readPauses } from "../store/pauses.ts";
import { commit, contention, create, ownedExpiry, read, type Swap, swapOf } from "../store/records.ts";
import { requestPlace } from "../store/requests.ts";
import { hintsForNew } from "./delivery-hints.ts";
import { keysFor } from "./delivery-keys.ts";
import { addLateNames } from "./late-names.ts";
import { placePush } from "./place-push.ts";
import { forerunnerOf } from "./second-chances.ts";

const MAX_TRIES = 10;

const REPEATS_KEPT = 5;

/**
 * How many items a transaction holds besides the delivery. All that is under its own key always fits. Should what is
 * under its other keys not fit, the rest is written as the delivery is applied.
 */
const MAX_OTHER_ITEMS = 99;

const NOTES = {
  recovered: "GitHub did not deliver this close. Belay recovered it from the pull request, so it starts no run.",
  alreadyRecovered: "Belay had already recovered this close, so it cancels and resumes nothing a second time.",
  redelivered: "GitHub's first try failed, and Belay asked for it again. It counts as received at that first try.",
  capped: "The sender's time is in the future, so it counts as 5 minutes after receipt.",
  moved: "It is ordered by its commits, which put it next to another push.",
};

interface Effects {
  readonly delivery: Delivery;
  /** The cancel requests that this round adds under its own key, and the swaps that store them. */
  readonly made: readonly CancelRequest[];
  readonly requests: readonly Swap[];
  /** The same requests under its other keys. */
  readonly copies: readonly Swap[];
}

interface Matched extends Routing {
  readonly paused: readonly Decision[];
}

export async function receiveDelivery(ports: InboxPorts, arrival: Description, how?: "recovered"): Promise<Receipt> {
  const { webhook, deliveryId, event, lacksKey, payload } = arrival;
  const receivedAt = ports.clock.now();
  const ref = deliveryRef(webhook, deliveryId);
  const isRecovered = how === "recovered" || undefined;
  const [blob, matched, keys, { firstTriedAt, recoveredAs }] = await Promise.all([
    writeBlob(ports.inbox, PREFIX.payload + ref, JSON.stringify(payload), ownedExpiry(ports)),
    match(ports, { ...arrival, isRecovered }),
    keysFor(ports, arrival),
    forerunnerOf(ports, arrival),
  ]);
  const cap = receivedAt + MAX_SENDER_LEAD_MS;
  const capped = arrival.sentAt !== undefined && arrival.sentAt > cap;
  const times = { sentAt: capped ? cap : arrival.sentAt, receivedAt: firstTriedAt ?? receivedAt };
  const placed = await placePush(ports, { ref, webhook, key: keys.key, position: times }, arrival.push);
  // It is stored under the time that it really came, because a wait looks only at what was received since its last look.
  const position = firstTriedAt === undefined ? placed : { ...times, receivedAt, asIf: placed.asIf ?? times };
  const lateNote = isRecovered
    ? NOTES.recovered
    : recoveredAs
      ? NOTES.alreadyRecovered
      : firstTriedAt && NOTES.redelivered;
  const action = isJsonObject(payload) && typeof payload.action === "string" ? payload.action : undefined;
  const blank: Delivery = {
    ref,
    webhook,
    deliveryId,
    event,
    ...keys,
    lacksKey,
    position,
    payload: blob,
    action: action?.slice(0, LIMITS.eventLength),
    timeNote: lateNote || (position.asIf ? NOTES.moved : capped ? NOTES.capped : arrival.timeNote),
    isRecovered,
    recoveredAs,
    release: ports.deployed.id,
    round: 0,
    starts: [],
    requests: [],
    decisions: [],
  };
  const effects = withEffects(ports, blank, matched);
  const [entry, ...entries] = keysOf(blank).map((key) => keyEntrySwap(ports, key, blank));
  const all = entry ? [entry, ...effects.requests, ...entries, ...effects.copies] : [];
  // Waits find a delivery by its entries, and must not take one close twice.
  const swaps = (recoveredAs ? [...effects.requests, ...effects.copies] : all).slice(0, MAX_OTHER_ITEMS);
  const fits = recoveredAs || entries.every((each) => swaps.includes(each));
  const delivery: Delivery = fits ? effects.delivery : { ...effects.delivery, owesEntries: true };
  const { won, current } = await create(ports, deliveryPlace(ports, ref), delivery, ...swaps);
  if (won) await sendHints(ports, hintsForNew(ports, { value: delivery, rev: current?.rev as number }, effects.made));
  const receipt = won ? { deliveryId, outcome: outcomeOf(delivery) } : await redeliver(ports, ref);
  if (!receipt) throw contention(`delivery ${deliveryId}`);
  await addLateNames(ports, arrival, delivery);
  ports.telemetry.metric("webhooks.deliveries", 1, { outcome: receipt.outcome });
  return receipt;
}

interface Replay {
  readonly actor: string;
  /** Sees the record that the replay would replace, and its replacement. It throws to refuse. */
  check(before: Delivery, after: Delivery): Promise<void>;
}

/** A redelivery from the stored payload, which also gives failed requests another chance. */
export async function replayDelivery(
  ports: InboxPorts,
  webhook: string,
  deliveryId: string,
  replay: Replay,
): Promise<Receipt> {
  const receipt = await redeliver(ports, deliveryRef(webhook, deliveryId), replay);
  if (receipt) return receipt;
  throw new BelayError("not_found", `Webhook ${webhook} has no delivery ${deliveryId}. It may be past retention.`);
}

/**
 * The first body and position stand, so a redelivery can do only what the first delivery could have done. Each workflow
 * is started at most once and cancelled at most once, whatever the delivery has done to the others.
 */
async function redeliver(ports: InboxPorts, ref: string, replay?: Replay): Promise<Receipt | undefined> {
  for (let tries = 0; tries < MAX_TRIES; tries++) {
    const stored = await readDelivery(ports, ref);
    if (!stored) return undefined;
    const first = stored.value;
    const retries = replay ? await failedRequests(ports, first) : [];
    const matched = await match(ports, { ...first, payload: await readBlob(ports.inbox, first.payload) });
    const paused = first.decisions.filter(({ decision }) => decision === "paused").map(({ workflow }) => workflow);
    const repeats = [...(first.repeats ?? []), { at: ports.clock.now(), by: replay?.actor, paused }].slice(
      -REPEATS_KEPT,
    );
    const again = { ...first, round: first.round + 1, repeats, appliedAt: undefined, waking: undefined };
    const { delivery, requests, copies } = withEffects(ports, again, matched);
    await replay?.check(first, delivery);
    const outcome = outcomeOfRepeat(first, delivery);
    if (outcome === "duplicate" && retries.length === 0) return announce(ports, first, outcome);

    const swap = swapOf(ports, deliveryPlace(ports, ref), delivery, stored.rev);
    const { won } = await commit(ports.inbox, swap, ...[...requests, ...retries, ...copies].slice(0, MAX_OTHER_ITEMS));
    if (won) return announce(ports, delivery, outcome);
  }
  throw contention("this delivery");
}

/** What a redelivery adds, if it adds anything. */
function outcomeOfRepeat(first: Delivery, again: Delivery): Receipt["outcome"] {
  if (again.starts.length > first.starts.length) return "accepted";
  if (again.requests.length > first.requests.length) return "cancel_requested";
  return isDuplicate(first) ? "duplicate" : outcomeOf(again);
}

async function match(ports: InboxPorts, message: Message & Pick<Delivery, "isRecovered">): Promise<Matched> {
  const routed = route(ports.deployed.manifest, message);
  const routing = message.isRecovered ? { ...routed, starts: [] } : routed;
  const pauses = await readPauses(ports, routing.starts);
  return {
    ...routing,
    starts: routing.starts.filter((workflow) => !pauses.has(workflow)),
    paused: routing.starts.filter((id) => pauses.has(id)).map((workflow) => ({ workflow, decision: "paused" })),
  };
}

/** The delivery with what this round adds: a start and a request for each workflow that has had none from it. */
function withEffects(ports: InboxPorts, before: Delivery, matched: Matched): Effects {
  const { manifest, id } = ports.deployed;
  const started = new Set(
    [...before.starts, ...(before.formerNames ?? [])].map((name) => findHeir(manifest, name)?.id),
  );
  const starts = matched.starts.filter((workflow) => !started.has(workflow));
  const declined = [...matched.paused, ...matched.declined].filter(
    ({ workflow, decision }) => decision === "no_key" || !started.has(workflow),
  );
  const requested = [...before.requests, ...(before.recoveredAs?.requests ?? [])];
  const cancels = matched.cancels.filter(({ workflow }) => !requested.includes(workflow));
  const made = cancels.map(({ workflow, targets }) => requestOf(before, workflow, targets));
  const [requests = [], ...copies] = keysOf(before).map(({ key, keyings }) =>
    made.map((request) => swapOf(ports, requestPlace(ports, key, request), { ...request, keyings }, 0)),
  );
  const formerNames = [
    ...(before.formerNames ?? []),
    ...starts.flatMap((workflow) => findHeir(manifest, workflow)?.formerly ?? []),
  ];
  const delivery: Delivery = {
    ...before,
    formerNames: formerNames.length > 0 ? formerNames : undefined,
    // A start that is still to be applied needs the release that matched it.
    release: starts.length === 0 && before.starts.length > 0 ? before.release : id,
    starts: [...before.starts, ...starts],
    requests: [...before.requests, ...cancels.map(({ workflow }) => workflow)],
    decisions: [
      ...before.decisions.filter(({ run, decision }) => run !== undefined || decision === "removed"),
      ...declined,
    ],
    dueAt: ports.clock.now() + ports.timing.recheck,
  };
  return { delivery, made, requests, copies: copies.flat() };
}

async function failedRequests(ports: InboxPorts, delivery: Delivery): Promise<Swap[]> {
  const places = keysOf(delivery).flatMap(({ key }) =>
    delivery.requests.map((workflow) => requestPlace(ports, key, { ...delivery, workflow })),
  );
  const swaps = await forAll(places, async (place) => {
    const stored = await read(place);
    if (stored?.value.status !== "failed") return [];
    return swapOf(ports, place, { ...stored.value, status: "pending", failures: 0, error: undefined }, stored.rev);
  });
  return swaps.flat();
}

async function announce(ports: InboxPorts, delivery: Delivery, outcome: Receipt["outcome"]): Promise<Receipt> {
  if (delivery.dueAt !== undefined) await sendHints(ports, [{ kind: "delivery", ref: delivery.ref }]);
  return { deliveryId: delivery.deliveryId, outcome };
}
