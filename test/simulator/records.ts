/**
 * What the engine has told an operator, and when. A guarantee such as "once a run is cancelling" takes its
 * condition from here. Its evidence always comes from the history.
 */

import type { Item, Key } from "../../shared/engine/ports.ts";
import { ATTEMPT, attemptKey, unwritten } from "../../shared/engine/store/attempts.ts";
import { attemptRef } from "../../shared/engine/store/ids.ts";
import { idIn } from "../../shared/engine/store/indexes.ts";
import { LEAK } from "../../shared/engine/store/leaks.ts";
import { decode } from "../../shared/engine/store/records.ts";
import { headerOf, runKey } from "../../shared/engine/store/runs.ts";
import { findHeir, type Release, type WorkflowSpec } from "../../shared/model/app/manifest.ts";
import type { Attempt } from "../../shared/model/runs/attempt.ts";
import { CALLBACK } from "../../shared/model/runs/cell.ts";
import type { Leak } from "../../shared/model/runs/leak.ts";
import { cellsWhere, type Run } from "../../shared/model/runs/run.ts";
import { PREFIX } from "../../shared/model/topology.ts";
import { MAX_SKEW_MS } from "./faults.ts";
import type { History } from "./history.ts";
import type { SimulatedTable } from "./storage.ts";
import type { World } from "./world.ts";

interface AttemptRecord {
  readonly attempt: Attempt;
  /** The run's header at the instant of the claim. */
  readonly headerAtClaim?: Item;
  readonly epochAtClaim?: string;
  readonly claim?: Claim;
}

/** A claim takes time to reach the table, and much time if its function is frozen on the way. Both are in true time. */
interface Claim {
  readonly sentBy: number;
  readonly landedAt: number;
}

export class Records {
  /** Every run that was ever created, with its header as last written. */
  readonly headers = new Map<string, Item>();
  /** How many times each leak has gone from absent or resolved to open. */
  readonly openings = new Map<string, number>();
  /** Every leak that was ever recorded, by its id. */
  readonly leaks = new Map<string, Leak>();
  /** Hears of each write to a child's header. The first comes before the child is in the history. */
  onChild: (child: Run, caller: Attempt) => void = () => {};
  readonly #attempts = new Map<string, AttemptRecord>();
  readonly #history: History;
  readonly #world: World;
  readonly #runs: SimulatedTable;

  constructor(world: World, history: History, runs: SimulatedTable) {
    this.#history = history;
    this.#world = world;
    this.#runs = runs;
  }

  noteWrite(key: Key): void {
    const item = this.#runs.store.get(key);
    if (item && key.sk === runKey("").sk) this.#noteHeader(key.pk.slice(PREFIX.run.length), item);
    else if (item && key.sk === attemptKey("").sk) this.#noteAttempt(decode(ATTEMPT, item).value);
    else if (item && key.sk === "leak") this.#noteLeak(decode(LEAK, item).value);
    else if (key.sk === "release" && !this.#history.storedAt.has(idIn(key.pk)))
      this.#history.storedAt.set(idIn(key.pk), this.#world.now);
  }

  attempt(executorId: string): Attempt | undefined {
    return this.#attempts.get(executorId)?.attempt;
  }

  attemptsWhere(test: (attempt: Attempt) => boolean): Attempt[] {
    return [...this.#attempts.values()].map(({ attempt }) => attempt).filter(test);
  }

  runAtClaim(executorId: string): Run | undefined {
    const item = this.#attempts.get(executorId)?.headerAtClaim;
    return item && headerOf(item).run;
  }

  hasChangedHands(executorId: string): boolean {
    const record = this.#attempts.get(executorId);
    return record?.epochAtClaim !== record?.attempt.lease?.epoch;
  }

  hasExpired(run: string): boolean {
    return this.#runs.store.get(runKey(run)) === undefined;
  }

  hasLeak(executorId: string): boolean {
    return this.leaks.has(executorId);
  }

  /** A leak that was resolved has given up its key and its place, and does not get them back if it opens again. */
  hasNeverResolvedLeak(executorId: string): boolean {
    return this.hasOpenLeak(executorId) && this.openings.get(executorId) === 1;
  }

  hasOpenLeak(executorId: string): boolean {
    return this.hasLeak(executorId) && !this.leaks.get(executorId)?.resolved;
  }

  leaksOf(run: string, task: string): Leak[] {
    return [...this.leaks.values()].filter(({ attempt }) => attempt.run === run && attempt.task === task);
  }

  claimOf(executorId: string): Claim | undefined {
    return this.#attempts.get(executorId)?.claim;
  }

  #noteHeader(id: string, item: Item): void {
    const isNew = !this.headers.has(id);
    const child = isNew || this.#history.run(id).caller ? headerOf(item).run : undefined;
    const [caller] = child?.parent ? this.attemptsWhere((attempt) => attempt.id.startsWith(id)) : [];
    if (child && caller) this.onChild(child, caller);
    else if (isNew) {
      const { workflow, key, delivery, input, scheduledAt } = headerOf(item).run;
      const start = input && "json" in input ? (input.json as { id: string }).id : delivery?.deliveryId;
      this.#history.addRun({ id, workflow, key }, start ?? scheduledAt ?? 0);
    }
    this.headers.set(id, item);
    this.#history.run(id).told.note(this.#world.now, item);
    // Only a header of format 2 can hold a claim, and decoding the others would cost time.
    if (item.format !== 1) this.#noteClaims(this.#history.run(id).told.versions.at(-1)?.run as Run);
  }

  /** A claim in a cell counts as the attempt's first write. */
  #noteClaims(run: Run): void {
    for (const { unit, cell } of cellsWhere(run, ({ claim }) => claim !== undefined)) {
      const releaseId = (unit.task === CALLBACK && run.callback?.release) || run.release;
      const { manifest } = this.#history.releases.find(({ id }) => id === releaseId) as Release;
      const ref = attemptRef(run, findHeir(manifest, run.workflow) as WorkflowSpec, unit, cell.attempt);
      const known = this.#attempts.get(ref.id);
      if (known && known.epochAtClaim !== cell.claim?.epoch) {
        this.#world.violate(
          "G4",
          `${run.id}/${unit.task}#${cell.attempt} was claimed both in its cell and by its record`,
        );
      }
      if (known) continue;
      this.#world.reach("swap claims an attempt");
      this.#noteAttempt(unwritten(ref, cell)?.value as Attempt);
    }
  }

  #noteLeak(leak: Leak): void {
    this.#world.reach(`leak of kind ${leak.kind}`);
    if (!leak.resolved && !this.hasOpenLeak(leak.id)) this.openings.set(leak.id, (this.openings.get(leak.id) ?? 0) + 1);
    this.leaks.set(leak.id, leak);
  }

  #noteAttempt(attempt: Attempt): void {
    const before = this.#attempts.get(attempt.id);
    if (before?.attempt.end && JSON.stringify(before.attempt.end) !== JSON.stringify(attempt.end)) {
      this.#world.violate("G3", `the ended attempt ${attempt.run}/${attempt.task}#${attempt.number} changed`);
    }
    if (attempt.wait?.key !== undefined && !before?.attempt.wait) this.#world.reach("wait opens");
    if (attempt.wait?.question && !before?.attempt.wait) this.#world.reach("approval asks");
    const claimed = (attempt.kind === "container" ? attempt.container?.taskArn : attempt.startedAt) !== undefined;
    const headerAtClaim = before?.headerAtClaim ?? (claimed ? this.headers.get(attempt.run) : undefined);
    const epochAtClaim = before?.epochAtClaim ?? (claimed ? attempt.lease?.epoch : undefined);
    const { now } = this.#world;
    const claim =
      before?.claim ??
      (attempt.startedAt === undefined
        ? undefined
        : { sentBy: Math.min(now, attempt.startedAt + MAX_SKEW_MS), landedAt: now });
    this.#attempts.set(attempt.id, { attempt, headerAtClaim, epochAtClaim, claim });
  }
}
