/** Counts the engine's ways of coping with load and with races, which show only in its hints and records. No check rests on these. */
import type { Item, Key } from "../../shared/engine/ports.ts";
import { deliveryKey } from "../../shared/engine/store/deliveries.ts";
import type { Hint } from "../../shared/model/runs/hints.ts";
import { cellsWhere } from "../../shared/model/runs/run.ts";
import type { MemoryStore } from "../../shared/testing/memory-store.ts";
import type { History } from "./history.ts";
import type { World } from "./world.ts";

export function noteHint(world: World, hint: Hint): void {
  if (hint.kind === "delivery" && hint.by) world.reach(`delivery goes first to ${hint.by}`);
  if (hint.kind !== "run") return;
  if (hint.backedUp?.length) world.reach("sweeper finds a queue backed up");
  if (hint.from !== undefined) world.reach("step goes on where another stopped");
}

export function noteItem(world: World, { sk, data, ended }: Item): void {
  const has = (field: string): boolean => (data as string | Buffer | undefined)?.includes(`"${field}":`) === true;
  if (sk === "ends" && (ended as readonly string[] | undefined)?.[1]) world.reach("ends are taken in together");
  if (sk === "renewal" && has("within")) world.reach("renewal saves its place in a log");
  if (sk === "attempt" && has("pass")) world.reach("wait saves its place");
  if (sk === "run" && has("screenedTo")) world.reach("earlier cancels are read in slices");
  if (sk === "delivery" && has("after")) world.reach("waits are woken in slices");
  if (sk.startsWith("request#") && has("bookmark")) world.reach("cancel saves its place");
}

/** An entry under an alias usually comes in one transaction with its delivery, which then lists that alias. */
export function noteLateName(world: World, inbox: MemoryStore, key: Key): void {
  const isAliased = (item: Item | undefined): boolean => String(item?.data).includes('"isAlias":');
  if (!key.sk.startsWith("delivery#") || !isAliased(inbox.get(key))) return;
  if (!isAliased(inbox.get(deliveryKey(key.sk.split("#").at(-1) ?? ""))))
    world.reach("delivery gets a name after it was stored");
}

export function noteHeld(world: World, history: History): void {
  const versions = [...history.runs.values()].flatMap(({ told }) => told.versions);
  if (versions.some(({ run }) => cellsWhere(run, ({ held }) => held === true).length > 0))
    world.reach("attempt is held back");
}
