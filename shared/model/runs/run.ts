import { keptOf } from "../app/graph.ts";
import type { CallbackName, Concurrency, WorkflowSpec } from "../app/manifest.ts";
import { assert } from "../assert.ts";
import type { CancelTargets, DeliveryHead } from "../deliveries/delivery.ts";
import type { Position } from "../deliveries/position.ts";
import type { CancelCause, EndedRunState, EndedTaskState, RunReason, RunState, StopCause } from "../states.ts";
import type { StoredValue } from "../values.ts";
import type { CallbackFacts } from "./calls.ts";
import { CALLBACK, type Cell, endOf, hasAttempt, indexesWhere, type Unit } from "./cell.ts";

export const STARTERS = ["webhook", "operator", "cron", "parent"] as const;

/** How a run came to be. */
export interface Origin {
  readonly id: string;
  readonly release: string;
  readonly createdAt: number;
  readonly startedBy: (typeof STARTERS)[number];
  readonly key?: string;
  readonly delivery?: DeliveryHead;
  readonly input?: StoredValue;
  readonly scheduledAt?: number;
  /** For a child: the task that called it. `isCleanup` says that it does a teardown's work. */
  readonly parent?: Unit & { readonly run: string; readonly generation: number; readonly isCleanup?: true };
  /** A hash of a manual start that had an idempotency key, to tell a repeat from a reuse. */
  readonly fingerprint?: string;
}

export interface RunStop {
  readonly reason: Exclude<RunReason, "task_failure">;
  readonly cause?: CancelCause;
  readonly note: string;
  readonly at: number;
  /** Unconfirmed stops become leaks at once. */
  readonly force?: true;
}

/** `screened`: the run has read the cancels that came before it existed. `admitted`: it holds its slot, or needs none. */
export const PHASES = ["unscreened", "screened", "admitted"] as const;

/**
 * `claiming`: about to swap the slot, which makes it the owner. `dropping`: its teardown is at work.
 * `leaked`: that teardown failed. `ending`: the leak is resolved, and the resource is about to be removed.
 */
export const OWNERSHIP_STAGES = ["claiming", "owner", "dropping", "leaked", "ending"] as const;

/** A run's own note of its resource. The slot has the last word, and each step compares the two. */
export interface Ownership {
  readonly stage: (typeof OWNERSHIP_STAGES)[number];
  readonly id?: string;
  /** The generation of the run that claimed it. */
  readonly generation: number;
  /** How many of the resource's drops it knows to have begun. */
  readonly drops: number;
  /** While it is claiming: the run's `progressOf` when it began to. */
  readonly claimedFor?: number;
  /** A drop is due, and waits for the teardown's scope or for another run on the key. */
  readonly isWanted?: true;
}

/** A limit's place that the run must give back: after its setup's teardown, once its leak is resolved, or at once. */
export interface HeldPlace extends Unit {
  readonly limit: string;
  readonly id: string;
  readonly until: "teardown" | "leak" | "now";
  /** Its attempt ended while it was still in line, where this time finds its ticket. */
  readonly askedAt?: number;
}

/** How a run had ended when a clear reopened it. It is only for people to read. */
export interface EarlierEnd extends Pick<Run, "startedAt" | "stop"> {
  readonly outcome: NonNullable<Run["outcome"]>;
  readonly reopenedAt: number;
  readonly callback?: { readonly name: CallbackName; readonly attempt: number; readonly state?: EndedTaskState };
}

/** A run's header. */
export interface Run extends Origin {
  readonly workflow: string;
  readonly concurrency: Concurrency;
  /** Raised when `clear` reopens an ended run. */
  readonly generation: number;
  readonly position: Position;
  readonly phase: (typeof PHASES)[number];
  /** While it is unscreened: the last of the cancel requests that earlier steps have read. */
  readonly screenedTo?: string;
  readonly blockedBy?: string;
  readonly startedAt?: number;
  /** It was reopened only to run a teardown again. */
  readonly teardownOnly?: true;
  readonly stop?: RunStop;
  /** The deliveries that cancelled it or its tasks. */
  readonly cancels?: readonly ({ readonly ref: string } & CancelTargets)[];
  readonly outcome?: { readonly state: EndedRunState; readonly reason?: RunReason; readonly at: number };
  /** Oldest first. */
  readonly earlier?: readonly EarlierEnd[];
  /** Kept apart from `outcome`, because a clear can reopen the run while its callback is at work. */
  readonly callback?: {
    readonly name: CallbackName;
    readonly release: string;
    /** Like `tasks`, it is set when the ended run is changed, so that a retry is told the same errors. */
    readonly failed?: readonly Placed[];
  } & Partial<Pick<CallbackFacts, "reason" | "cause" | "tasks">>;
  /** The outcome that `maxConsecutiveFailures` knows it by. */
  readonly counted?: EndedRunState;
  /** The id of its release's teardown with `keepFor`. */
  readonly keeps?: string;
  /** Its own id, if its delivery lacked its key. Its resource is then in a slot that no other run shares. */
  readonly alone?: string;
  readonly resource?: Ownership;
  /** The resource that it owns or last owned, and for how long. */
  readonly owned?: { readonly id: string; readonly from: number; readonly until?: number };
  readonly places?: readonly HeldPlace[];
  /** The webhooks through which GitHub is told of its state. */
  readonly reportsTo?: readonly string[];
  /** When it gave up the last of its resource and its places, if that was after its end. Retention counts from then. */
  readonly owedUntil?: number;
  /** Names the latest few changes by an operator, so that one whose write seemed to fail can tell that it did not. */
  readonly edits?: readonly string[];
  /** When it must look at its resource and its places again. */
  readonly reviewAt?: number;
  /** When it is next looked at if no hint comes. A settled run has none. */
  readonly dueAt?: number;
  /** When the expiry of all that it owns was last pushed back. */
  readonly keptAt: number;
  readonly tasks: ReadonlyMap<string, Cell>;
  /** A fan-out's items. Cells past its `count` remember the attempt numbers of a longer, cleared list. */
  readonly items: ReadonlyMap<string, readonly Cell[]>;
}

export function concurrencyOf(workflow: WorkflowSpec, keyed: boolean): Concurrency {
  // Without the queue, one run's teardown would destroy what the next run on that key has just set up.
  const safe = keyed && workflow.tasks.some((task) => task.teardownOf !== undefined) ? "queue" : "allow";
  return workflow.concurrency ?? safe;
}

/** What a run's header notes of its workflow, and so must note again when it moves to another release. */
export function sharingOf(workflow: WorkflowSpec, origin: Origin): Pick<Run, "concurrency" | "keeps" | "alone"> {
  if (origin.parent) return { concurrency: "allow" };
  const keeps = keptOf(workflow)?.teardown;
  const concurrency = concurrencyOf(workflow, origin.key !== undefined);
  if (!lacksKey(origin)) return { concurrency, keeps };
  return keeps === undefined ? { concurrency: "allow" } : { concurrency, keeps, alone: origin.id };
}

/** A delivery that lacks its key is about something, but there is no telling which other runs are about that too. */
export function lacksKey({ key, delivery }: Origin): boolean {
  return key === undefined && delivery?.lacksKey === true;
}

export function newCells(workflow: WorkflowSpec): Map<string, Cell> {
  const pending: Cell = { state: "pending", attempt: 0 };
  const teardown: Cell = { ...pending, cleanup: true };
  return new Map(workflow.tasks.map((task) => [task.id, task.teardownOf === undefined ? pending : teardown]));
}

export function newRun(workflow: WorkflowSpec, origin: Origin, dueAt: number): Run {
  const { createdAt, delivery } = origin;
  return {
    ...origin,
    workflow: workflow.id,
    ...sharingOf(workflow, origin),
    reportsTo: workflow.report && [...new Set(workflow.report.map(({ webhook }) => webhook))],
    generation: 0,
    position: origin.startedBy === "webhook" && delivery ? delivery.position : { receivedAt: createdAt },
    phase: "unscreened",
    dueAt,
    keptAt: delivery?.position.receivedAt ?? createdAt,
    tasks: newCells(workflow),
    items: new Map(),
  };
}

export function runStateOf(run: Run): RunState {
  if (run.outcome) return run.outcome.state;
  if (run.stop) return "cancelling";
  return run.phase === "admitted" ? "running" : "queued";
}

export function cellOf(run: Run, unit: Unit): Cell | undefined {
  return unit.item === undefined ? run.tasks.get(unit.task) : run.items.get(unit.task)?.[unit.item];
}

export function taskCell(run: Run, task: string): Cell {
  const cell = run.tasks.get(task);
  assert(cell, "a run has a cell for each task of its release");
  return cell;
}

export interface Placed {
  readonly unit: Unit;
  readonly cell: Cell;
}

export function cellsWhere(run: Run, test: (cell: Cell) => boolean): Placed[] {
  const found: Placed[] = [];
  run.tasks.forEach((cell, task) => {
    if (test(cell)) found.push({ unit: { task }, cell });
  });
  for (const [task, cells] of run.items) {
    for (const item of indexesWhere(cells, test)) found.push({ unit: { task, item }, cell: cells[item] as Cell });
  }
  return found;
}

export function withCells(run: Run, changes: readonly Placed[]): Run {
  if (changes.length === 0) return run;
  const tasks = new Map(run.tasks);
  const copies = new Map<string, Cell[]>();
  for (const { unit, cell } of changes) {
    if (unit.item === undefined) {
      tasks.set(unit.task, cell);
      continue;
    }
    const cells = copies.get(unit.task) ?? [...(run.items.get(unit.task) ?? [])];
    cells[unit.item] = cell;
    copies.set(unit.task, cells);
  }
  return { ...run, tasks, items: new Map([...run.items, ...copies]) };
}

/** An item follows its task's instruction unless it has its own. */
export function instructionFor(run: Run, { unit, cell }: Placed): Cell["instruction"] {
  return cell.instruction ?? (unit.item === undefined ? undefined : run.tasks.get(unit.task)?.instruction);
}

/** Why the header wants this cell's attempt stopped, if it does. */
export function stopCauseFor(run: Run, placed: Placed): StopCause | undefined {
  const instruction = instructionFor(run, placed);
  if (instruction === "clear") return "clear";
  if (instruction === "mark_success" || instruction === "mark_failed") return "mark";
  if (placed.cell.cleanup) return undefined;
  if (run.stop?.reason === "timed_out") return "timeout";
  return run.stop || instruction === "cancel" ? "cancel" : undefined;
}

/** The check that follows a claim: why the attempt must not start, if it must not. */
export function objectionTo(run: Run | undefined, attempt: Unit & { readonly number: number }): StopCause | undefined {
  const cell = run && cellOf(run, attempt);
  if (!run || !cell || !hasAttempt(cell) || cell.attempt !== attempt.number) return "orphan";
  return stopCauseFor(run, { unit: attempt, cell });
}

/** The tasks' states, as a callback is told them once all have ended. */
export function endedTasks(run: Run): CallbackFacts["tasks"] {
  return [...run.tasks]
    .filter(([id]) => id !== CALLBACK)
    .map(([id, cell]) => ({ id, state: endOf(cell) ?? "pending" }));
}

/** Call it before changing an ended run's cells. It saves how the tasks ended, so each call of the callback is told the same. */
export function withCallbackFixed(run: Run): Run {
  if (!run.outcome || !run.callback) return run;
  return { ...run, callback: { tasks: endedTasks(run), failed: failedUnits(run), ...run.callback } };
}

/** For each failed task, where its error is: in its own last attempt, or in its first failed item's. */
export function failedUnits(run: Run): readonly Placed[] {
  return [...run.tasks]
    .filter(([task, { state }]) => task !== CALLBACK && state === "failed")
    .map(([task, cell]): Placed => {
      const items = cell.reason === "item_failed" ? (run.items.get(task) ?? []) : [];
      const item = items.findIndex(({ state }) => state === "failed");
      const { state, attempt, reason } = items[item] ?? cell;
      return { unit: item < 0 ? { task } : { task, item }, cell: { state, attempt, reason } };
    });
}

/**
 * A number that rises whenever a task gets an attempt. It tells which of a run's setups is the later, as an attempt's own
 * number cannot: that starts over when the run moves to a release in which the setup has another name.
 */
export function progressOf(run: Run): number {
  return [...run.tasks.values()].reduce((sum, { attempt }) => sum + attempt, 0);
}
