/**
 * Who applies a new delivery. If it may lead straight to a task or a teardown, the function that can run that one is told
 * first, which saves a second trip through a queue. That function may be busy, so `apply` is told too, a second later.
 */
import { findHeir, type Manifest, type TaskSpec, type WorkflowSpec } from "../../model/app/manifest.ts";
import type { CancelRequest, Delivery } from "../../model/deliveries/delivery.ts";
import type { Copy, DeliveryHint, Hint } from "../../model/runs/hints.ts";
import { attemptKindOf, codeOf } from "../../model/runs/kinds.ts";
import type { InboxPorts } from "../ports.ts";
import { type Codec, fromText, toText } from "../store/codec.ts";
import { DELIVERY, readDelivery } from "../store/deliveries.ts";
import type { Stored } from "../store/records.ts";
import { REQUEST } from "../store/requests.ts";

/** A delivery, and those of its cancel requests that need not be read. */
export interface Hinted {
  readonly stored: Stored<Delivery> | undefined;
  readonly requests: readonly Stored<CancelRequest>[];
}

export function hintsForNew(
  ports: InboxPorts,
  { value, rev }: Stored<Delivery>,
  made: readonly CancelRequest[],
): Hint[] {
  const hint = { kind: "delivery", ref: value.ref } as const;
  const by = executorFor(ports.deployed.manifest, value);
  // A request that names tasks can be too long for a message.
  const requests = made
    .filter(({ targets }) => targets.run)
    .map((request) => ({ ...toText(REQUEST, request), rev: 1 }));
  const first = { ...hint, by, copy: { ...toText(DELIVERY, value), rev }, requests };
  return by ? [first, { ...hint, at: ports.clock.now() + ports.timing.headStart }] : [first];
}

/** A cancel never waits behind ordinary tasks, and a start under `replace` is a cancel too. */
function executorFor(manifest: Manifest, { starts, requests }: Delivery): "worker" | "cleanup" | undefined {
  const workflows = (ids: readonly string[]): WorkflowSpec[] => ids.flatMap((id) => findHeir(manifest, id) ?? []);
  const hasCode = (ids: readonly string[], test: (spec: TaskSpec) => boolean): boolean =>
    workflows(ids).some(({ tasks }) =>
      tasks.some((spec) => test(spec) && codeOf(attemptKindOf(spec, { task: spec.id }), spec)),
    );
  if (requests.length > 0)
    return hasCode(requests, ({ teardownOf }) => teardownOf !== undefined) ? "cleanup" : undefined;
  if (workflows(starts).some(({ concurrency }) => concurrency === "replace")) return undefined;
  return hasCode(starts, ({ after, teardownOf }) => after.length === 0 && teardownOf === undefined)
    ? "worker"
    : undefined;
}

/** The hint's copies while they are fresh. After the head start, `apply` has most likely finished with the delivery. */
export async function readHinted(ports: InboxPorts, { ref, copy, requests = [] }: DeliveryHint): Promise<Hinted> {
  const stored = copy && fromCopy(DELIVERY, copy);
  if (stored && ports.clock.now() < stored.value.position.receivedAt + ports.timing.headStart) {
    return { stored, requests: requests.map((request) => fromCopy(REQUEST, request)) };
  }
  return { stored: await readDelivery(ports, ref), requests: [] };
}

function fromCopy<T>(codec: Codec<T>, { format, text, rev }: Copy): Stored<T> {
  return { value: fromText(codec, format, () => text), rev };
}
