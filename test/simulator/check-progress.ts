/** G8: no step's work grows with a run's age or a key's history, no queue grows without bound, and no wait is silent. */
import type { Key } from "../../shared/engine/ports.ts";
import type { Hint } from "../../shared/model/runs/hints.ts";
import { cellOf, cellsWhere } from "../../shared/model/runs/run.ts";
import type { Evidence } from "./check-starts.ts";
import { NEVER } from "./history.ts";
import type { Invocation } from "./invocation.ts";
import { MINUTE, SIMULATED_TIMING } from "./timing.ts";
import type { World } from "./world.ts";

/** How many log items and deliveries one hint may make an invocation touch. The loads make more than this. */
export const MAX_HISTORY = 20 * SIMULATED_TIMING.slice;

/** A hint that is repeated after 1, 2, 4… rechecks stays under this for days, even if two rechecks at once double some. */
const MAX_COPIES = 24;

/** When the stack's alarm goes off. */
export const OVERDUE = 10 * MINUTE;

export interface Reading {
  readonly at: number;
  readonly value: number;
}

/** Counts the items that pile up with time: an attempt's log, and the deliveries on a key. */
export function checkTouched(world: World, invocation: Invocation, keys: readonly Key[]): void {
  for (const { pk, sk } of keys) {
    if (sk.startsWith("log#") || sk.startsWith("delivery#")) invocation.touched.add(pk + sk);
  }
  if (invocation.touched.size > MAX_HISTORY * invocation.hints) {
    world.violate(
      "G8",
      `${invocation.name} works through ${invocation.touched.size} log items or deliveries in one go`,
    );
  }
}

/** `stuck` are the hints that have been in their queues for a while. */
export function checkBacklog(world: World, stuck: readonly Hint[]): void {
  const copies = new Map<string, number>();
  // The copies that SQS itself makes are one object.
  for (const hint of new Set(stuck)) {
    if (!("attempt" in hint)) continue;
    const count = (copies.get(hint.attempt.id) ?? 0) + 1;
    copies.set(hint.attempt.id, count);
    if (count > MAX_COPIES) world.violate("G8", `${count} hints for ${hint.attempt.run}/${hint.attempt.task} pile up`);
  }
}

/** `reading` is the last value of `due.oldest_age` that was past the alarm's threshold. */
export function checkAlarm({ world, history }: Evidence, reading: Reading | undefined): void {
  const margin = 3 * SIMULATED_TIMING.recheck;
  for (const run of history.runs.values()) {
    const header = run.told.versions.at(-1)?.run;
    for (const { unit, cell } of header ? cellsWhere(header, ({ state }) => state === "active") : []) {
      const facts = { taskId: unit.task, item: unit.item, attempt: cell.attempt };
      // It is not free to start while it waits for a limit, or for a leak on its resource.
      const { versions } = run.told;
      const waited = versions.findLastIndex((version) => {
        const needs = cellOf(version.run, unit)?.needs;
        return needs === "check" ? !cell.needs : needs !== undefined;
      });
      const freeAt = Math.max(run.told.queuedAt(facts), versions[waited + 1]?.at ?? NEVER);
      if (history.hasSeen(run, facts) || world.now < freeAt + OVERDUE + margin) continue;
      if (reading && reading.at > world.now - margin) world.reach("unclaimed work raises the alarm");
      else world.violate("G8", `nobody has claimed ${run.id}/${unit.task} for ten minutes, and there is no alarm`);
    }
  }
}
