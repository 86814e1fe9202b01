import type { Change, Expectation, Item, Key, Query, Refused, Table, Value } from "../engine/ports.ts";
import { INDEXES, type IndexName, TABLES, type TableName } from "../model/topology.ts";
import { checkItem, checkTransaction } from "./item-limits.ts";

type Written = { readonly kind: "written" };
type Put = Parameters<Table["putAll"]>[0][number];
type Partitions = Map<string, Map<string, Item>>;

/** Decides when a change reaches the indexes. Changes must be applied in the order given. */
export type Propagate = (apply: () => void) => void;

const WRITTEN: Written = { kind: "written" };

/** A DynamoDB table as plain synchronous state. Items are never changed in place, so readers may keep them. */
export class MemoryStore {
  readonly name: TableName;
  /** Rises with every write. */
  revision = 0;
  readonly #partitions: Partitions = new Map();
  readonly #indexes: ReadonlyMap<IndexName, Partitions>;
  readonly #propagate: Propagate;

  constructor(name: TableName, propagate: Propagate = (apply) => apply()) {
    this.name = name;
    this.#indexes = new Map(TABLES[name].indexes.map((index) => [index, new Map()]));
    this.#propagate = propagate;
  }

  get(key: Key): Item | undefined {
    return this.#partitions.get(key.pk)?.get(key.sk);
  }

  getMany(keys: readonly Key[]): Item[] {
    return keys.map((key) => this.get(key)).filter((item) => item !== undefined);
  }

  query(query: Query): Item[] {
    const partition = this.#partitionsOf(query.index).get(query.partition);
    return partition ? select(partition.values(), query) : [];
  }

  /** Every item of the table, or every entry of an index. */
  scan(index?: IndexName): Item[] {
    const items: Item[] = [];
    for (const partition of this.#partitionsOf(index).values()) for (const item of partition.values()) items.push(item);
    return items;
  }

  put(item: Item, expect?: Expectation): Written | Refused {
    const stored = this.#checked(withoutUndefined(item));
    const current = this.get(item);
    if (!holds(expect, current)) return { kind: "refused", current };
    this.#replace(item, current, stored);
    return WRITTEN;
  }

  update(key: Key, change: Change, expect?: Expectation): (Written & { readonly item: Item }) | Refused {
    const current = this.get(key);
    if (!holds(expect, current)) return { kind: "refused", current };
    const item = this.#checked(changed(current ?? { pk: key.pk, sk: key.sk }, change));
    this.#replace(key, current, item);
    return { kind: "written", item };
  }

  putAll(puts: readonly Put[]): Written | Refused {
    const items = puts.map(({ item }) => this.#checked(withoutUndefined(item)));
    checkTransaction(items);
    const failed = puts.find(({ item, expect }) => !holds(expect, this.get(item)));
    if (failed) return { kind: "refused", current: this.get(failed.item) };
    for (const item of items) this.#replace(item, this.get(item), item);
    return WRITTEN;
  }

  delete(key: Key): void {
    this.#replace(key, this.get(key), undefined);
  }

  #partitionsOf(index: IndexName | undefined): Partitions {
    const partitions = index === undefined ? this.#partitions : this.#indexes.get(index);
    if (!partitions) throw new Error(`The ${this.name} table has no index ${index}.`);
    return partitions;
  }

  #checked(item: Item): Item {
    checkItem(item, TABLES[this.name].indexes);
    return item;
  }

  #replace(key: Key, before: Item | undefined, after: Item | undefined): void {
    this.revision++;
    setOrDelete(this.#partitions, key.pk, key.sk, after);
    for (const [index, partitions] of this.#indexes) {
      const { partition, sort } = INDEXES[index];
      if (before?.[partition] === after?.[partition] && before?.[sort] === after?.[sort]) continue;
      this.#propagate(() => {
        const id = `${key.pk}\0${key.sk}`;
        const [from, to] = [before?.[partition], after?.[partition]];
        if (typeof from === "string") setOrDelete(partitions, from, id, undefined);
        if (typeof to !== "string" || after?.[sort] === undefined) return;
        setOrDelete(partitions, to, id, { pk: key.pk, sk: key.sk, [partition]: to, [sort]: after[sort] });
      });
    }
  }
}

/** The `Table` port over a store. */
export function memoryTable(store: MemoryStore): Table {
  return {
    get: async (key) => store.get(key),
    getMany: async (keys) => store.getMany(keys),
    query: async (query) => store.query(query),
    put: async (item, expect) => store.put(item, expect),
    update: async (key, change, expect) => store.update(key, change, expect),
    putAll: async (puts) => store.putAll(puts),
    delete: async (key) => store.delete(key),
  };
}

/** The items of one partition that a query gives, in its order. */
export function select(items: Iterable<Item>, { index, from, to, descending, limit }: Query): Item[] {
  const field = index === undefined ? "sk" : INDEXES[index].sort;
  const [low, high] = [from && inByteOrder(from), to && inByteOrder(to)];
  const found: { readonly order: string; readonly item: Item }[] = [];
  for (const item of items) {
    const order = inByteOrder(String(item[field]));
    if ((low === undefined || order >= low) && (high === undefined || order <= high)) found.push({ order, item });
  }
  found.sort((a, b) => (a.order < b.order ? -1 : Number(a.order > b.order)));
  if (descending) found.reverse();
  return found.slice(0, limit).map(({ item }) => item);
}

/** DynamoDB sorts by UTF-8 bytes and JavaScript by UTF-16 units, which disagree about emoji. */
function inByteOrder(text: string): string {
  return /[^ -~]/.test(text) ? Buffer.from(text).toString("latin1") : text;
}

function setOrDelete(partitions: Partitions, name: string, id: string, item: Item | undefined): void {
  const partition = partitions.get(name);
  if (item === undefined) partition?.delete(id);
  else if (partition) partition.set(id, item);
  else partitions.set(name, new Map([[id, item]]));
}

function holds(expect: Expectation | undefined, item: Item | undefined): boolean {
  for (const field in expect) if (!meets(item?.[field] ?? null, expect[field] ?? null)) return false;
  return true;
}

/** Null stands for an absent field, which also meets any `atMost`. */
function meets(value: Value | null, expected: Expectation[string]): boolean {
  if (expected === null || typeof expected !== "object") return value === expected;
  return value === null || (typeof value === "number" && value <= expected.atMost);
}

function withoutUndefined(item: Item): Item {
  const stored: Key & Record<string, Value> = { pk: item.pk, sk: item.sk };
  for (const field in item) {
    const value = item[field];
    if (value !== undefined) stored[field] = value;
  }
  return stored;
}

function changed(item: Item, { set, increment = {}, append = {}, add = {} }: Change): Item {
  const fields = [set ?? {}, increment, append, add].flatMap((part) => Object.keys(part));
  if (new Set(fields).size < fields.length) throw new Error("An update cannot change one field twice.");
  const next: Key & Record<string, Value | undefined> = { ...item, ...set };
  const members = (field: string): string[] => [...((item[field] as Iterable<string> | undefined) ?? [])];
  for (const [field, by] of Object.entries(increment)) next[field] = Number(item[field] ?? 0) + by;
  for (const [field, more] of Object.entries(append)) next[field] = [...members(field), ...more];
  for (const [field, more] of Object.entries(add)) {
    if (more.length > 0) next[field] = new Set([...members(field), ...more]);
  }
  return next;
}
