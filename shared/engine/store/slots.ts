/** A workflow's slot under a key: which run may act on that key, and the resource that its runs keep there. */
import type { Latest } from "../../model/runs/newest.ts";
import { type Keeping, type Link, RESOURCE_STAGES } from "../../model/runs/resource.ts";
import type { GatePorts, Item } from "../ports.ts";
import { type Codec, known } from "./codec.ts";
import { listAt, listShard, under } from "./indexes.ts";
import { formatFor, type Keyed, keyPartition, partitionOf } from "./keys.ts";
import { decode, type Fields, ownedExpiry, type Place, type Stored } from "./records.ts";

/** Nobody gives a slot back: it is free once its `holder` has ended. */
export interface Slot extends Keeping {
  /** For `replace`: the latest run by position that has asked for it. */
  readonly newest?: Link;
  /** For `replace`: how far the runs before the newest had got. */
  readonly latest?: Latest;
  /** For `skip`: the latest run that was skipped, and the id of the holder at that time. */
  readonly skipped?: { readonly run: Link; readonly holder: string };
  /** The leaks of the last resource's setup and teardown that were open when it was removed. The next setup waits for them. */
  readonly leaks?: readonly string[];
}

export const SLOT: Codec<Slot> = {
  name: "slot",
  formatOf: ({ holder, newest, resource }) =>
    resource || holder?.keeps ? 2 : formatFor(holder?.position, newest?.position),
  check: ({ resource }: Slot) => known("stage", resource?.stage, RESOURCE_STAGES),
};

/** The lists that a slot is in while it has a resource. */
export const RESOURCE_LISTS = {
  all: "resources",
  workflow: (workflow: string): string => `resources#${workflow}`,
  /** This one is not sharded. */
  id: (id: string): string => `resource#${id}`,
};

/** A slot never expires while it has a resource, or remembers the leaks of one. */
export function slotPlace(ports: GatePorts, on: Keyed): Place<Slot> {
  const fields = ({ resource, leaks }: Slot): Fields => {
    if (!resource) return leaks ? { hasLeaks: 1 } : ownedExpiry(ports);
    const { id, workflow, since } = resource;
    return {
      listAt: listAt(since, id),
      list: listShard(RESOURCE_LISTS.all, id),
      byWorkflow: listShard(RESOURCE_LISTS.workflow(workflow), id),
      byKey: RESOURCE_LISTS.id(id),
    };
  };
  return { table: ports.runs, key: { pk: partitionOf(on), sk: `slot#${on.workflow}` }, codec: SLOT, fields };
}

/** The condition passes over a slot that must not expire: one with a resource has `listAt`, and one with leaks `hasLeaks`. */
export async function renewSlot(ports: GatePorts, on: Keyed): Promise<void> {
  const { key } = slotPlace(ports, on);
  await ports.runs.update(key, { set: ownedExpiry(ports) }, { pk: key.pk, listAt: null, hasLeaks: null });
}

export async function findSlotOf(ports: GatePorts, resource: string): Promise<Stored<Slot> | undefined> {
  // A takeover can move a resource to another name's slot, and the index can then show both for a moment.
  const entries = await ports.runs.query({ index: "byKey", partition: RESOURCE_LISTS.id(resource), limit: 10 });
  const items = entries.length === 0 ? [] : await ports.runs.getMany(entries.map(({ pk, sk }) => ({ pk, sk })));
  return items.map((item) => decode(SLOT, item)).find(({ value }) => value.resource?.id === resource);
}

export function readSlotsOfKey(ports: GatePorts, key: string): Promise<readonly Item[]> {
  return ports.runs.query({ partition: keyPartition(key), ...under("slot#"), limit: 1_000 });
}
