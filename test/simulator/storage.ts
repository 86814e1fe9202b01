import type { Item, Key, Query, Table } from "../../shared/engine/ports.ts";
import { type TableName, TTL_FIELD } from "../../shared/model/topology.ts";
import { MemoryStore, select } from "../../shared/testing/memory-store.ts";
import { checkTouched } from "./check-progress.ts";
import { type Invocation, MAX_LATENCY, type PortCall } from "./invocation.ts";
import { DAY, SECOND } from "./timing.ts";
import type { World } from "./world.ts";

/** An item that a transaction has written, which queries and batch reads do not show yet. */
interface Hidden {
  readonly key: Key;
  readonly before: Item | undefined;
}

const sameKey = (a: Key, b: Key): boolean => a.pk === b.pk && a.sk === b.sk;
const nameOf = ({ pk, sk }: Key): string => `${pk} ${sk}`;

/** The value that an item holds, without the fields that are derived from it. */
function show({ pk, sk, rev, data }: Item): string {
  const text = data instanceof Uint8Array ? Buffer.from(data).toString() : data;
  return sk.startsWith("blob#") ? `${pk} ${sk}` : `${pk} ${sk} rev ${rev} ${text}`;
}

/** One table as DynamoDB may really behave: latency, a limit on each item's writes, a lagging index, half-visible transactions and TTL. */
export class SimulatedTable {
  readonly store: MemoryStore;
  /** Called after each write that took effect. */
  onWrite: (key: Key) => void = () => {};
  /** Called before TTL deletes an item. */
  onExpire: (item: Item) => void = () => {};
  readonly #world: World;
  /** The write units that each item has taken in the second `#second`. */
  readonly #written = new Map<string, number>();
  #second = 0;
  #hidden: Hidden[] = [];
  #indexCatchesUpAt = 0;
  #unindexed = 0;

  constructor(world: World, name: TableName) {
    this.#world = world;
    this.store = new MemoryStore(name, (apply) => this.#lag(apply));
  }

  /** The port outlasts an invocation, as in a warm Lambda, and so do the engine's caches on it. */
  portFor(process: { readonly invocation: Invocation }): Table {
    const { store } = this;
    const call = <T>(what: PortCall<T>): Promise<T> =>
      process.invocation.call({ ...what, takesMs: this.#world.stack.storageMs });
    const write = async <T extends { kind: string }>(key: Key, what: () => string, effect: () => T): Promise<T> => {
      const { dice, faults } = this.#world;
      if (/^(link|slot|wait)#/.test(key.sk) && dice.chance(faults.slowMarker)) {
        await process.invocation.sleep(dice.between(0, MAX_LATENCY));
      }
      checkTouched(this.#world, process.invocation, [key]);
      return call({
        repeats: true,
        isThrottled: () => this.#isHot([key]),
        effect: () => {
          // This write follows the transaction, so nothing older may show.
          if (this.#hidden.length > 0) this.#hidden = this.#hidden.filter((hidden) => !sameKey(hidden.key, key));
          if (process.invocation.thawsAt > 0 && /^(place|start)#/.test(key.sk)) {
            this.#world.joinedAfterFreeze.add(JSON.parse((key as Item).data as string).run);
          }
          return this.#noted([key], effect());
        },
        describe: ({ kind }) => `${kind} ${what()}`,
      });
    };
    return {
      get: (key) =>
        call({
          effect: () => store.get(key),
          describe: (item) => `get ${nameOf(key)}${item ? "" : ": none"}`,
        }),
      getMany: (keys) =>
        call({
          effect: () => keys.map((key) => this.#visible(key, store.get(key))).filter((item) => item !== undefined),
          describe: (items) => `get ${items.length} of ${keys.map(nameOf).join(", ")}`,
        }),
      query: (query) =>
        this.#isIdleShard(query)
          ? Promise.resolve([])
          : call({
              effect: () => {
                const items = this.#query(query);
                checkTouched(this.#world, process.invocation, items);
                return items;
              },
              describe: (items) => `query ${query.partition} ${query.from ?? ""}: ${items.map(nameOf).join(", ")}`,
            }),
      put: (item, expect) =>
        write(
          item,
          () => show(item),
          () => store.put(item, expect),
        ),
      update: (key, change, expect) =>
        write(
          key,
          () => `${nameOf(key)} ${JSON.stringify(change)}`,
          () => store.update(key, change, expect),
        ),
      putAll: (puts) => this.#transact(process.invocation, puts),
      delete: (key) =>
        call({
          repeats: true,
          effect: () => store.delete(key),
          describe: () => `delete ${nameOf(key)}`,
        }),
    };
  }

  /** TTL, as soon as it may or days late. */
  expire(late: boolean): void {
    const cutoff = (this.#world.now - (late ? 3 * DAY : 0)) / 1000;
    for (const item of this.store.scan()) {
      const expiresAt = item[TTL_FIELD];
      if (typeof expiresAt !== "number" || expiresAt > this.#world.now / 1000) continue;
      this.#world.reach(expiresAt > cutoff ? "expired item still there" : "item deleted by TTL");
      if (expiresAt > cutoff) continue;
      this.#world.log?.("ttl", `deletes ${nameOf(item)}`);
      this.onExpire(item);
      this.store.delete(item);
    }
  }

  /** Charges a write to its items, whether or not its condition holds, unless one has used up this second. */
  #isHot(keys: readonly Key[]): boolean {
    const { now, faults } = this.#world;
    if (Math.floor(now / SECOND) !== this.#second) this.#written.clear();
    this.#second = Math.floor(now / SECOND);
    const used = (key: Key): number => this.#written.get(key.pk + key.sk) ?? 0;
    if (keys.some((key) => used(key) >= faults.itemWrites)) return this.#world.strikes(1, "hot item throttled");
    for (const key of keys) {
      const { length = 1 } = ((key as Item).data ?? this.store.get(key)?.data ?? {}) as { length?: number };
      this.#written.set(key.pk + key.sk, used(key) + Math.ceil(length / 1_024));
    }
    return false;
  }

  #noted<T extends { readonly kind: string }>(keys: readonly Key[], result: T): T {
    if (result.kind !== "written") return result;
    for (const key of keys) this.onWrite(key);
    return result;
  }

  /** The items appear one by one, and all of them before the caller hears. */
  async #transact(invocation: Invocation, puts: Parameters<Table["putAll"]>[0]): ReturnType<Table["putAll"]> {
    const { dice, clock, faults } = this.#world;
    const keys = puts.map(({ item }) => item);
    const spread = dice.chance(faults.slowCall * 5) ? dice.between(20, 600) : 0;
    const effect = (): ReturnType<MemoryStore["putAll"]> => {
      const lagging = keys.filter(() => spread > 0 && dice.chance(0.5));
      const hidden: Hidden[] = lagging.map((key) => ({ key, before: this.store.get(key) }));
      const result = this.store.putAll(puts);
      if (result.kind === "written" && hidden.length > 0) {
        this.#hidden.push(...hidden);
        clock.after(spread, () => {
          this.#hidden = this.#hidden.filter((entry) => !hidden.includes(entry));
        });
      }
      return this.#noted(keys, result);
    };
    const result = await invocation.call({
      effect,
      takesMs: 2 * this.#world.stack.storageMs,
      isThrottled: () => this.#isHot(keys),
      describe: ({ kind }) => `${kind} together ${keys.map(show).join(" + ")}`,
    });
    if (spread > 0) await invocation.sleep(spread);
    return result;
  }

  #visible(key: Key, item: Item | undefined): Item | undefined {
    const hidden = this.#hidden.find((entry) => sameKey(entry.key, key));
    if (!hidden) return item;
    this.#world.reach("half a transaction seen");
    return hidden.before;
  }

  /** Most of a sweep's queries are of empty shards. They race with nothing, so most skip the scheduler. */
  #isIdleShard(query: Query): boolean {
    return query.index !== undefined && this.store.query(query).length === 0 && this.#world.dice.chance(0.95);
  }

  #query(query: Query): Item[] {
    if (query.index && this.#unindexed > 0) this.#world.reach("lagging index read");
    if (query.index || this.#hidden.length === 0) return this.store.query(query);
    const items = this.store.query({ ...query, limit: undefined }).map((item) => this.#visible(item, item));
    return select(
      items.filter((item) => item !== undefined),
      query,
    );
  }

  #lag(apply: () => void): void {
    const { clock, dice, faults, now } = this.#world;
    if (faults.indexLagMs === 0 && this.#unindexed === 0) {
      apply();
      return;
    }
    this.#indexCatchesUpAt = Math.max(this.#indexCatchesUpAt, now + dice.between(0, faults.indexLagMs));
    this.#unindexed++;
    clock.after(this.#indexCatchesUpAt - now, () => {
      this.#unindexed--;
      apply();
    });
  }
}
