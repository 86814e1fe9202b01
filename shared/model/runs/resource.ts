/**
 * A resource is what a setup has built, when its teardown has `keepFor`. It outlives its run, and passes from run to run.
 *
 * It is stored in its key's slot. One swap of that record therefore decides both who owns it and who may act on the key,
 * which is what keeps a drop from ever running beside another run (G11). These functions are those swaps.
 */
import { cameBefore, type Position } from "../deliveries/position.ts";
import type { StoredValue } from "../values.ts";
import { reach, type Subject } from "./cancel.ts";

/** One generation of a run. */
export interface Link extends Subject {
  readonly id: string;
  readonly generation: number;
  /** Its release has a teardown with `keepFor`. */
  readonly keeps?: true;
}

/** `up` until a drop begins. It is `leaked` after a drop that failed, and gone after one that worked. */
export const RESOURCE_STAGES = ["up", "dropping", "leaked"] as const;

export interface DropOrder {
  readonly position: Position;
  readonly actor: string;
  /** The delivery that gave it, if one did. */
  readonly delivery?: { readonly ref: string; readonly webhook: string };
  /** A run that waits for the drop. */
  readonly waiter?: string;
}

export interface LimitPlace {
  readonly limit: string;
  readonly id: string;
}

export interface Resource {
  readonly id: string;
  readonly workflow: string;
  readonly key?: string;
  /** Its owner's `alone`: set if no other run can share its slot. */
  readonly alone?: string;
  readonly since: number;
  readonly owner: Link;
  readonly stage: (typeof RESOURCE_STAGES)[number];
  /** How many drops have begun. */
  readonly drops: number;
  readonly order?: DropOrder;
  /** An order from a delivery if `order` is not, or the reverse. They go by two clocks, so neither stands for the other. */
  readonly otherOrder?: DropOrder;
  /** The first runs that wait for its drop. Any others find out at their rechecks. */
  readonly waiters?: readonly string[];
  /** Of the latest setup that succeeded, with the run that gave it and that run's `progressOf`. */
  readonly output?: { readonly value?: StoredValue; readonly run: string; readonly progress: number };
  readonly place?: LimitPlace;
  /** Whom the owner took it from. That is several runs only where `formerly` has joined two resources. */
  readonly takenFrom: readonly { readonly run: string; readonly place?: LimitPlace }[];
}

/** The part of a slot that is about its resource. */
export interface Keeping {
  readonly holder?: Link;
  readonly resource?: Resource;
  /** The latest takeover, by the run's `progressOf`, so that a slow step cannot make it a second time. */
  readonly claim?: { readonly run: string; readonly progress: number };
  /** The owner from whom a takeover moved the resource to another name's slot. */
  readonly movedFrom?: string;
  /** A cancel of the holder, which may be just about to take the resource over or to create it. */
  readonly closed?: { readonly run: string; readonly generation: number; readonly order: DropOrder };
}

const MAX_WAITERS = 10;

function comesAfter({ delivery, position }: DropOrder, run: Subject): boolean {
  return delivery ? reach({ ...delivery, position }, run) === "reached" : cameBefore(run.position, position);
}

/** Of two orders of one kind the later stands, because it outlasts more takeovers. */
export function withOrder(before: Resource, { waiter, ...order }: DropOrder): Resource {
  const { waiters = [] } = before;
  const hasRoom = waiter !== undefined && !waiters.includes(waiter) && waiters.length < MAX_WAITERS;
  const resource = hasRoom ? { ...before, waiters: [...waiters, waiter] } : before;
  const orders = [resource.order, resource.otherOrder].filter((one) => one !== undefined);
  const standing = orders.find(({ delivery }) => !delivery === !order.delivery);
  const isSame = standing?.actor === order.actor && standing.position.receivedAt === order.position.receivedAt;
  if (standing && (isSame || !cameBefore(standing.position, order.position))) return resource;
  return { ...resource, order, otherOrder: orders.find((one) => one !== standing) };
}

export interface Claim {
  readonly by: Link;
  /** For a resource that does not exist yet. */
  readonly fresh: Pick<Resource, "id" | "workflow" | "key" | "alone" | "since">;
  /** The place that the claiming run has got for its setup, if any, and the limit that the setup has. */
  readonly place?: LimitPlace;
  readonly limit?: string;
}

export function hasClaimed({ claim }: Keeping, run: string, progress: number): boolean {
  return claim?.run === run && claim.progress >= progress;
}

/** The resource once the slot's holder owns it. `slots` are those of all the workflow's names, its own first. */
export function takeOver(slots: readonly Keeping[], { by, fresh, place, limit }: Claim): Resource {
  const earlier = slots.flatMap(({ resource }) => resource ?? []);
  const closes = slots.flatMap(({ closed }) =>
    closed?.run === by.id && closed.generation === by.generation ? closed.order : [],
  );
  // A drop lapses only when a run that came after it takes over.
  const orders = earlier
    .flatMap(({ order, otherOrder }) => [otherOrder, order])
    .flatMap((order) => (order && comesAfter(order, by) ? order : []));
  const resource: Resource = {
    ...fresh,
    drops: 0,
    ...earlier[0],
    workflow: fresh.workflow,
    owner: by,
    stage: "up",
    order: undefined,
    otherOrder: undefined,
    waiters: undefined,
    place: place ?? earlier.find((one) => one.place?.limit === limit)?.place,
    takenFrom: earlier.map((one) => ({ run: one.owner.id, place: one.place })),
  };
  return [...closes, ...orders].reduce(withOrder, resource);
}
