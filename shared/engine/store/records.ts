/** How anything is stored: as one item with a revision, replaced whole by compare-and-swap. */

import { deflateRawSync, inflateRawSync } from "node:zlib";
import { BelayError } from "../../model/errors.ts";
import { TTL_FIELD } from "../../model/topology.ts";
import type { Basics, Expectation, Item, Key, Table } from "../ports.ts";
import { type Codec, FORMAT, fromText, toText } from "./codec.ts";

/** For a write that does not read first: it must not replace or alter an item that a newer version wrote. */
export const NOT_NEWER: Expectation = { format: { atMost: FORMAT } };

/** Below this, an item costs one write unit whether or not it is compressed. */
const COMPRESS_FROM = 640;

/** Most records are about 1 KB, and zlib would take longer to prepare its usual 256 KB than to compress one. */
const SMALL_WINDOW = { windowBits: 12, memLevel: 5, chunkSize: 1024 };

/** A swap is lost only when another is won, so this many losses in a row mean a stampede, not a deadlock. */
export const MAX_SWAPS = 20;

export interface Stored<T> {
  readonly value: T;
  readonly rev: number;
}

/** Index keys and the expiry, which are derived from the value at each write. */
export type Fields = Readonly<Record<string, string | number | undefined>>;

type Expiry = Readonly<Record<typeof TTL_FIELD, number>>;

/** Where one value lives. */
export interface Place<T> {
  readonly table: Table;
  readonly key: Key;
  readonly codec: Codec<T>;
  readonly fields: (value: T) => Fields;
}

export function decode<T>(codec: Codec<T>, { format, data, rev }: Item): Stored<T> {
  const text = (): string => (typeof data === "string" ? data : inflateRawSync(data as Uint8Array).toString());
  return { value: fromText(codec, format, text), rev: rev as number };
}

export function encode<T>(codec: Codec<T>, key: Key, value: T, fields: Fields): Item {
  const { format, text } = toText(codec, value);
  return { ...key, ...fields, format, data: text.length < COMPRESS_FROM ? text : deflateRawSync(text, SMALL_WINDOW) };
}

export function expiry(time: number): Expiry {
  return { [TTL_FIELD]: Math.ceil(time / 1000) };
}

/** TTL deletes days late, so readers check for themselves. */
export function hasExpired(item: Item, now: number): boolean {
  const seconds = item[TTL_FIELD];
  return typeof seconds === "number" && seconds * 1000 <= now;
}

/** How often a long run pushes back the expiry of what it owns. */
export function renewalMs(ports: Basics): number {
  return ports.retentionMs / 4;
}

/** For what a run may need: a whole retention is left even just before the run's next renewal. */
export function ownedExpiry(ports: Basics): Expiry {
  return expiry(ports.clock.now() + ports.retentionMs + renewalMs(ports));
}

/** It holds for an item of any format, because keeping one cannot harm it. The condition only stops it from creating one. */
export async function renewExpiry(ports: Basics, table: Table, { pk, sk }: Key): Promise<void> {
  await table.update({ pk, sk }, { set: ownedExpiry(ports) }, { pk });
}

export interface Swap {
  readonly item: Item;
  readonly expect: Expectation;
}

/** A put that holds only if the item is still at revision `rev`, or absent for 0. */
export function swapOf<T>(ports: Basics, place: Place<T>, value: T, rev: number): Swap {
  const fields = { ...place.fields(value), rev: rev + 1, nonce: ports.random.token().slice(0, 12) };
  return { item: encode(place.codec, place.key, value, fields), expect: rev === 0 ? { pk: null } : { rev } };
}

export interface Committed {
  readonly won: boolean;
  /** The first swap's item as it was written if they were won, and otherwise the item that was in the way. */
  readonly current: Item | undefined;
}

/** Writes the swaps, all or none. */
export async function commit(table: Table, first: Swap, ...rest: readonly Swap[]): Promise<Committed> {
  const result = await (rest.length === 0 ? table.put(first.item, first.expect) : table.putAll([first, ...rest]));
  // The SDK repeats a write whose answer was lost, and the repeat then fails against the write itself. Mail may have
  // raised the item's revision since, and the winner must not take that one for its own.
  const won = result.kind === "written" || result.current?.nonce === first.item.nonce;
  return { won, current: won ? first.item : result.current };
}

/**
 * Stores a new record, together with any other swaps. One that is past retention counts as gone, whether or not TTL has
 * got to it, so the new one can take its place.
 */
export async function create<T>(
  ports: Basics,
  place: Place<T>,
  value: T,
  ...rest: readonly Swap[]
): Promise<Committed> {
  const first = await commit(place.table, swapOf(ports, place, value, 0), ...rest);
  if (first.won || !first.current || !hasExpired(first.current, ports.clock.now())) return first;
  const second = await commit(place.table, swapOf(ports, place, value, first.current.rev as number), ...rest);
  // TTL may have deleted it between the two.
  return second.current ? second : commit(place.table, swapOf(ports, place, value, 0), ...rest);
}

export async function read<T>(place: Place<T>): Promise<Stored<T> | undefined> {
  const item = await place.table.get(place.key);
  return item && decode(place.codec, item);
}

/**
 * Applies `decide` to the stored value. It starts from what the caller last saw, and decides again if that was stale.
 * To change nothing, `decide` returns its argument.
 *
 * `decide` can be shown a value that already has its own change: the write's answer was lost, and a rival wrote next.
 * It must then change nothing. For the same reason, callers judge by the value that results, not by who wrote it.
 */
export async function revise<T, R extends T | undefined>(
  ports: Basics,
  place: Place<T>,
  seen: Stored<T> | undefined,
  decide: (current: T | undefined) => R,
): Promise<Stored<T> | Extract<R, undefined>> {
  let stored = seen;
  for (let swaps = 0; swaps < MAX_SWAPS; swaps++) {
    const next = decide(stored?.value);
    if (next === undefined || next === stored?.value) return stored as Stored<T>;
    const rev = stored?.rev ?? 0;
    const { won, current } = await commit(place.table, swapOf<T>(ports, place, next, rev));
    if (won) return { value: next, rev: rev + 1 };
    stored = current && decode(place.codec, current);
  }
  throw contention(place.key.pk);
}

export function contention(what: string): BelayError {
  return new BelayError("unavailable", `Too many writers are changing ${what} at once. Try again.`);
}
