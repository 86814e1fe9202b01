import {
  type CancelRequest,
  type CancelTargets,
  type Delivery,
  type OtherKey,
  REQUEST_STATUSES,
  requestOf,
} from "../../model/deliveries/delivery.ts";
import { earliestTime, latestTime, type Position, sortable } from "../../model/deliveries/position.ts";
import type { InboxPorts, Item, Key } from "../ports.ts";
import { type Codec, checkFormat, known } from "./codec.ts";
import { deliveryKey } from "./deliveries.ts";
import { readSlice, under } from "./indexes.ts";
import { formatFor, keyPartition } from "./keys.ts";
import { decode, ownedExpiry, type Place, read, revise, type Stored } from "./records.ts";

/** Keeps a result far below the limit on an item's size. The audit log has an entry for every run regardless. */
const MAX_RESULT_ENTRIES = 3_000;

/** A result is a set that writers add to, so it has no JSON and no codec. */
const RESULT_FORMAT = 1;

export const REQUEST: Codec<CancelRequest> = {
  name: "cancel request",
  formatOf: ({ keyings, toMatch, position }) => (keyings || toMatch ? 2 : formatFor(position)),
  check: ({ status }: CancelRequest) => known("status", status, REQUEST_STATUSES),
};

export function requestPlace(
  ports: InboxPorts,
  key: string,
  { workflow, ref, position }: Pick<CancelRequest, "workflow" | "ref" | "position">,
): Place<CancelRequest> {
  const sk = `request#${workflow}#${sortable(latestTime(position))}#${ref}`;
  return { table: ports.inbox, key: { pk: keyPartition(key), sk }, codec: REQUEST, fields: () => ownedExpiry(ports) };
}

/** For a request under another key that was not stored with the one under the delivery's own. */
export async function copyRequest(
  ports: InboxPorts,
  delivery: Delivery,
  { key, keyings }: OtherKey,
  workflow: string,
): Promise<Stored<CancelRequest> | undefined> {
  const original = (await read(requestPlace(ports, delivery.key ?? "", { ...delivery, workflow })))?.value;
  if (!original) return undefined;
  const copy = { ...requestOf(delivery, workflow, original.targets), toMatch: original.toMatch, keyings };
  return revise(ports, requestPlace(ports, key, copy), undefined, (current) => current ?? copy);
}

/**
 * A slice of the requests for each workflow, applied or not, that something at `position` may have come before.
 * The workflows must be sorted, because `after` is a place among all their requests.
 */
export async function readRequestsSince(
  ports: InboxPorts,
  on: { readonly workflows: readonly string[]; readonly key: string },
  position: Position,
  after: string | undefined,
): Promise<{ requests: CancelRequest[]; after?: string }> {
  const requests: CancelRequest[] = [];
  for (const workflow of on.workflows) {
    const range = {
      partition: keyPartition(on.key),
      ...under(`request#${workflow}#`, sortable(earliestTime(position))),
    };
    if (after !== undefined && after >= range.to) continue;
    const slice = await readSlice(
      ports.inbox,
      range,
      after !== undefined && after >= range.from ? after : undefined,
      ports.timing.slice,
    );
    requests.push(...slice.items.map((item) => decode(REQUEST, item).value));
    if (slice.after !== undefined) return { requests, after: slice.after };
  }
  return { requests };
}

/** A request's result lies beside its delivery, which keeps the records under a key small. */
export function resultKey(ref: string, workflow: string): Key {
  return { pk: deliveryKey(ref).pk, sk: `result#${workflow}` };
}

export async function addToResult(
  ports: InboxPorts,
  ref: string,
  run: { readonly id: string; readonly workflow: string },
  targets: CancelTargets,
): Promise<void> {
  const key = resultKey(ref, run.workflow);
  const reached = targets.run ? [run.id] : targets.tasks.map((task) => `${run.id}/${task}`);
  const set = { ...ownedExpiry(ports), format: RESULT_FORMAT };
  const result = await ports.inbox.update(
    key,
    { add: { reached }, set },
    { full: null, format: { atMost: RESULT_FORMAT } },
  );
  if (result.kind === "refused") checkFormat("result", result.current?.format);
  if (result.kind === "written" && (result.item.reached as ReadonlySet<string>).size > MAX_RESULT_ENTRIES) {
    await ports.inbox.update(key, { set: { full: 1 } });
  }
}

export function resultOf(item: Item | undefined): { runs: string[]; tasks: { run: string; task: string }[] } {
  if (item) checkFormat("result", item.format);
  const entries = [...((item?.reached ?? []) as Iterable<string>)].sort().map((entry) => entry.split("/"));
  return {
    runs: entries.flatMap(([run = "", task]) => (task === undefined ? [run] : [])),
    tasks: entries.flatMap(([run = "", task]) => (task === undefined ? [] : [{ run, task }])),
  };
}
