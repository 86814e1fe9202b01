import type { DeliveryOutcome } from "../states.ts";
import type { BlobRef } from "../values.ts";
import type { Position } from "./position.ts";

/** What a run keeps of a delivery that started or resumed it. */
export interface DeliveryHead {
  /** A hash of the webhook and the sender's id, which can be any text. */
  readonly ref: string;
  readonly webhook: string;
  readonly deliveryId: string;
  readonly event: string;
  readonly key?: string;
  /** The id of the keying that spelled its key. Absent if version 0.1 did. */
  readonly keying?: string;
  /** It has no key, though deliveries of its event usually have one. Its runs share a slot with nothing. */
  readonly lacksKey?: true;
  readonly position: Position;
  readonly payload: BlobRef;
}

/** A key by which a delivery also cancels and resumes. The runs that it starts are about its own. */
export interface OtherKey {
  readonly key: string;
  /** It is another spelling of one of the delivery's keys, under another name of its project. */
  readonly isAlias?: true;
  /** Set if it counts only for runs whose release has one of these keyings. */
  readonly keyings?: readonly string[];
}

export const DECISIONS = [
  "started",
  "skipped",
  "paused",
  "other_team",
  "removed",
  "already_ended",
  "cancel_requested",
  "no_key",
  "resumed",
] as const;

export const REQUEST_STATUSES = ["pending", "applied", "failed"] as const;

/** What a delivery came to for one workflow. */
export interface Decision {
  readonly workflow: string;
  readonly decision: (typeof DECISIONS)[number];
  readonly run?: string;
}

/** The place of a loop that goes through a key's records a slice at a time. */
export interface Bookmark {
  /** The last record that it has been through. */
  readonly after: string;
  /** It failed on some record and went on, so it must start again when it gets to the end. */
  readonly missed?: true;
}

/** A redelivery or a replay. */
export interface Repeat {
  readonly at: number;
  /** Who replayed it. Absent if the sender sent it again. */
  readonly by?: string;
  /** The workflows whose pause had held it until then. Its decisions no longer say so. */
  readonly paused: readonly string[];
}

export interface Delivery extends DeliveryHead {
  readonly otherKeys?: readonly OtherKey[];
  /** Its transaction had no room for all the entries under its other keys, so applying it writes them. */
  readonly owesEntries?: true;
  /** The id of its repository or project. */
  readonly project?: string;
  readonly action?: string;
  readonly timeNote?: string;
  /** Belay made it from a pull request's state. It cancels and resumes, but starts nothing. */
  readonly isRecovered?: true;
  /** It came after Belay had recovered it. That delivery has resumed the waits, and made these cancel requests. */
  readonly recoveredAs?: Pick<Delivery, "deliveryId" | "requests">;
  /** The release whose conditions it was last matched against. */
  readonly release: string;
  /** The number of redeliveries that were processed. */
  readonly round: number;
  /** The latest few of them. */
  readonly repeats?: readonly Repeat[];
  /** The workflows that it starts. */
  readonly starts: readonly string[];
  /** Their earlier ids, so that a redelivery to a release from before the rename does not start them again. */
  readonly formerNames?: readonly string[];
  /** The workflows for which it has a cancel request, under each of its keys. */
  readonly requests: readonly string[];
  readonly decisions: readonly Decision[];
  /** While this round is being applied: how far it has got through the waits on its key. */
  readonly waking?: Bookmark | "done";
  /** Set until this round is applied. */
  readonly dueAt?: number;
  readonly appliedAt?: number;
}

export interface CancelTargets {
  readonly run: boolean;
  readonly tasks: readonly string[];
}

/** One delivery's cancel of one workflow's runs. It outlives its application, to stop runs that are created late. */
export interface CancelRequest {
  readonly ref: string;
  readonly webhook: string;
  readonly deliveryId: string;
  readonly workflow: string;
  readonly position: Position;
  readonly targets: CancelTargets;
  /** Copied from the `OtherKey` that it is stored under, if it is under one. */
  readonly keyings?: OtherKey["keyings"];
  /** For a workflow that is not deployed: what each run matches against its own release, in place of `targets`. */
  readonly toMatch?: Pick<DeliveryHead, "event" | "payload">;
  readonly status: (typeof REQUEST_STATUSES)[number];
  /** While it is pending: how far it has got through the runs on its key. */
  readonly bookmark?: Bookmark;
  readonly failures?: number;
  readonly error?: string;
  readonly appliedAt?: number;
  /** The resource whose drop it ordered. */
  readonly resource?: string;
}

export function headOf(delivery: DeliveryHead): DeliveryHead {
  const { ref, webhook, deliveryId, event, key, keying, lacksKey, position, payload } = delivery;
  return { ref, webhook, deliveryId, event, key, keying, lacksKey, position, payload };
}

/** Its own key comes first. */
export function keysOf({ key, otherKeys = [] }: Pick<Delivery, "key" | "otherKeys">): OtherKey[] {
  return key === undefined ? [] : [{ key }, ...otherKeys];
}

export function requestOf(delivery: DeliveryHead, workflow: string, targets: CancelTargets): CancelRequest {
  const { ref, webhook, deliveryId, position } = delivery;
  return { ref, webhook, deliveryId, workflow, position, targets, status: "pending" };
}

/** The first outcome that applies. Whether an `early` one has expired depends on when it is looked at. */
export function outcomeOf(delivery: Delivery): Exclude<DeliveryOutcome, "expired"> {
  const decided = (decision: Decision["decision"]): boolean => delivery.decisions.some((d) => d.decision === decision);
  if (decided("resumed")) return "resumed_wait";
  if (delivery.starts.length > 0) return "accepted";
  if (delivery.requests.length > 0) return "cancel_requested";
  if (delivery.key !== undefined) return "early";
  return decided("paused") ? "workflow_paused" : "no_subscribers";
}

export function isDuplicate(delivery: Delivery): boolean {
  const outcome = outcomeOf(delivery);
  return outcome === "accepted" || outcome === "resumed_wait";
}

export function actorOf(delivery: Pick<DeliveryHead, "webhook" | "deliveryId">): string {
  return `webhook ${delivery.webhook} delivery ${delivery.deliveryId}`;
}
