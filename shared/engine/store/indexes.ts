/** The sharded indexes. Shards keep each partition under DynamoDB's 1,000 writes a second. */
import { sortable } from "../../model/deliveries/position.ts";
import { INDEXES, type IndexName } from "../../model/topology.ts";
import type { Item, Table } from "../ports.ts";
import type { Fields } from "./records.ts";

const DUE_SHARDS = 8;
const LIST_SHARDS = 4;

function shard(name: string, hexId: string, shards: number): string {
  return `${name}#${Number.parseInt(hexId.slice(0, 2), 16) % shards}`;
}

function allShards(name: string, shards: number): string[] {
  return Array.from({ length: shards }, (_, index) => `${name}#${index}`);
}

export function dueFields(hexId: string, dueAt: number | undefined): Fields {
  return dueAt === undefined ? {} : { dueShard: shard("due", hexId, DUE_SHARDS), dueAt: sortable(dueAt) };
}

/** What is due by `time`, the longest overdue first in each shard. */
export async function dueBy(table: Table, time: number, perShard: number): Promise<{ pk: string; dueAt: number }[]> {
  const pages = await Promise.all(
    allShards("due", DUE_SHARDS).map((partition) =>
      table.query({ index: "due", partition, to: sortable(time), limit: perShard }),
    ),
  );
  return pages.flat().map((item) => ({ pk: item.pk, dueAt: Number(item.dueAt) }));
}

export function listShard(name: string, hexId: string): string {
  return shard(name, hexId, LIST_SHARDS);
}

export function listShards(name: string): string[] {
  return allShards(name, LIST_SHARDS);
}

/** An item's place in every list that it is in. */
export function listAt(time: number, id: string): string {
  return `${sortable(time)}#${id}`;
}

/** The id in a partition key or in a `listAt`, which is all that follows the first `#`. */
export function idIn(text: string): string {
  return text.slice(text.indexOf("#") + 1);
}

export interface Listing {
  readonly index: Exclude<IndexName, "due">;
  readonly partitions: readonly string[];
  /** An inclusive lower bound and an exclusive upper bound on `listAt`. */
  readonly from?: string;
  readonly before?: string;
  readonly limit: number;
}

/** The newest entries of several partitions together: keys and `listAt`, one query per partition. */
export async function newestFirst(table: Table, { index, partitions, from, before, limit }: Listing): Promise<Item[]> {
  const pages = await Promise.all(
    partitions.map((partition) =>
      table.query({ index, partition, from, to: before, descending: true, limit: limit + 1 }),
    ),
  );
  const at = (item: Item): string => item[INDEXES[index].sort] as string;
  // A lagging index can show an item in its old partition and its new one.
  const distinct = new Map(pages.flat().map((item) => [at(item), item]));
  if (before !== undefined) distinct.delete(before);
  return [...distinct.values()].sort((a, b) => (at(a) < at(b) ? 1 : -1)).slice(0, limit);
}

/** The bounds of a query for the sort keys that start with `prefix`, from `prefix + from` on. */
export function under(prefix: string, from = ""): { from: string; to: string } {
  return { from: prefix + from, to: `${prefix}~` };
}

export interface Slice {
  readonly items: readonly Item[];
  /** Where the next slice starts. It is absent if this one is the last. */
  readonly after?: string;
}

/** Up to `size` of a partition's items within the bounds, from just past the sort key `after`. */
export async function readSlice(
  table: Table,
  { partition, from, to }: { readonly partition: string; readonly from?: string; readonly to?: string },
  after: string | undefined,
  size: number,
): Promise<Slice> {
  // A space sorts before every other character in a key.
  const items = await table.query({ partition, from: after === undefined ? from : `${after} `, to, limit: size });
  return { items, after: items.length === size ? items.at(-1)?.sk : undefined };
}
