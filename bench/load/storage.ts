/** Tables in memory that take time to answer, and count what DynamoDB would charge. */
import type { Clock, Item, Key, Table } from "../../shared/engine/ports.ts";
import { INDEXES, TABLES, type TableName } from "../../shared/model/topology.ts";
import type { MemoryStore } from "../../shared/testing/memory-store.ts";
import { sum } from "../figure.ts";
import { dollarsOf, LAMBDA_MS, type Metered, readUnitsOf, writeUnitsOf } from "../prices.ts";

export interface Amounts extends Metered {
  /** To DynamoDB. They cost only their units. */
  calls: number;
}

export class Usage {
  /** What was used, by who did what: "worker: put attempt". */
  readonly lines = new Map<string, Amounts>();
  /** By partition key, how many items were read by their keys. */
  readonly reads = new Map<string, number>();
  /** The most write units that one item took in one second. DynamoDB allows 1,000. */
  hottestItem = 0;
  /** Write units by item, in the latest second that had any. */
  #latest = { second: 0, units: new Map<string, number>() };

  get readUnits(): number {
    return this.total("readUnits");
  }

  get writeUnits(): number {
    return this.total("writeUnits");
  }

  get dollars(): number {
    return sum([...this.lines.values()].map(dollarsOf));
  }

  total(amount: keyof Amounts): number {
    return sum([...this.lines.values()].map((line) => line[amount]));
  }

  /** The amounts of that line, to add to. */
  line(name: string): Amounts {
    let line = this.lines.get(name);
    if (!line) {
      line = { calls: 0, readUnits: 0, writeUnits: 0, queueRequests: 0, invocations: 0, gbSeconds: 0 };
      this.lines.set(name, line);
    }
    return line;
  }

  /** Adds a multiple of another's lines to this one's. */
  add(other: Usage, times: number): this {
    for (const [name, amounts] of other.lines) {
      const line = this.line(name);
      for (const amount of Object.keys(line) as (keyof Amounts)[]) line[amount] += amounts[amount] * times;
    }
    return this;
  }

  noteWrite({ pk, sk }: Key, units: number, now: number): void {
    const second = Math.floor(now / 1_000);
    if (second !== this.#latest.second) this.#latest = { second, units: new Map() };
    const name = `${pk} ${sk}`;
    const total = (this.#latest.units.get(name) ?? 0) + units;
    this.#latest.units.set(name, total);
    this.hottestItem = Math.max(this.hottestItem, total);
  }
}

export function sizeOf(item: Item | undefined): number {
  let bytes = 0;
  for (const name in item) {
    const value = item[name] ?? "";
    if (typeof value === "number") bytes += name.length + 8;
    else if (typeof value === "string" || value instanceof Uint8Array) bytes += name.length + value.length;
    else bytes += name.length + [...value].join(",").length;
  }
  return bytes;
}

/** An entry holds only keys, so it is one unit. A change of an index's key is a delete and a put there. */
function indexWrites(table: TableName, before: Item | undefined, after: Item | undefined): number {
  let units = 0;
  for (const index of TABLES[table].indexes) {
    const { partition, sort } = INDEXES[index];
    if (before?.[partition] === after?.[partition] && before?.[sort] === after?.[sort]) continue;
    units += Number(before?.[partition] !== undefined) + Number(after?.[partition] !== undefined);
  }
  return units;
}

/** The first word of each key: "attempt", or "attempt log". */
function kindOf(key: Key | undefined): string {
  const [partition, sort] = [key?.pk, key?.sk].map((text = "") => /^[a-z]*/.exec(text)?.[0]);
  return partition === sort || !sort ? `${partition}` : `${partition} ${sort}`;
}

export interface Caller {
  readonly name: string;
  readonly clock: Clock;
  usage(): Usage;
  /** Called when a write has taken effect, and before its writer hears of that. */
  wrote(): void;
}

export function slowTable(store: MemoryStore, { name, clock, usage, wrote }: Caller): Table {
  const slowly = async <T>(what: string, effect: (line: Amounts) => T): Promise<T> => {
    await clock.sleep(LAMBDA_MS.call);
    const line = usage().line(`${name}: ${what}`);
    line.calls++;
    return effect(line);
  };
  /** A write is charged by the larger of the old item and the new, whether or not its condition holds. */
  const write = <T>(verb: string, keys: readonly Key[], effect: () => T): Promise<T> =>
    slowly(`${verb} ${kindOf(keys[0])}`, (line) => {
      const old = keys.map((key) => store.get(key));
      const result = effect();
      for (const [at, key] of keys.entries()) {
        const [before, after] = [old[at], store.get(key)];
        const units = (keys.length > 1 ? 2 : 1) * writeUnitsOf(Math.max(sizeOf(before), sizeOf(after)));
        usage().noteWrite(key, units, clock.now());
        line.writeUnits += units;
        const entries = indexWrites(store.name, before, after);
        if (entries > 0) usage().line(`${name}: index entries of ${kindOf(key)}`).writeUnits += entries;
      }
      wrote();
      return result;
    }).then((result) => clock.sleep(0).then(() => result));
  const get = (key: Key, line: Amounts): Item | undefined => {
    const [item, { reads }] = [store.get(key), usage()];
    line.readUnits += readUnitsOf(sizeOf(item));
    reads.set(key.pk, (reads.get(key.pk) ?? 0) + 1);
    return item;
  };
  return {
    get: (key) => slowly(`get ${kindOf(key)}`, (line) => get(key, line)),
    getMany: (keys) => slowly(`get many ${kindOf(keys[0])}`, (line) => keys.flatMap((key) => get(key, line) ?? [])),
    query: (query) =>
      slowly(`query ${query.index ?? kindOf({ pk: query.partition, sk: "" })}`, (line) => {
        const items = store.query(query);
        // An index is read without strong consistency, at half the price.
        line.readUnits += readUnitsOf(sum(items.map(sizeOf))) * (query.index ? 0.5 : 1);
        return items;
      }),
    put: (item, expect) => write("put", [item], () => store.put(item, expect)),
    update: (key, change, expect) => write("update", [key], () => store.update(key, change, expect)),
    putAll: (puts) =>
      write(
        "put all",
        puts.map(({ item }) => item),
        () => store.putAll(puts),
      ),
    delete: (key) => write("delete", [key], () => store.delete(key)),
  };
}
