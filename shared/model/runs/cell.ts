import { unreachable } from "../assert.ts";
import { ENDED_TASK_STATES, type EndedTaskState, type TaskReason, type VERDICTS } from "../states.ts";

/** The task id under which a run keeps `onSuccess` or `onFailure`. No user's id has a `$`. */
export const CALLBACK = "$callback";

/** What has attempts: a task, or one item of a fan-out. A fan-out's own attempts are its calls of `each`. */
export interface Unit {
  readonly task: string;
  readonly item?: number;
}

/** What becomes of a cell once its attempt has stopped. `again` lets a teardown finish, then clears it. */
export const INSTRUCTIONS = ["cancel", "clear", "again", "mark_success", "mark_failed"] as const;

/** `active`: its attempt is queued or at work. `waiting`: parked until `at`. `fanned`: its items are under way. */
export const CELL_STATES = ["pending", "active", "waiting", "retrying", "fanned", ...ENDED_TASK_STATES] as const;

/**
 * What keeps an attempt from executors. `check`: the next step must find out. `limit`: it is in line for its limit.
 * `leak`: work of its resource's owner may still be running.
 */
export const NEEDS = ["check", "limit", "leak"] as const;

/** A person's answer to an approval. */
export interface Decision {
  /** Random, so that its sender can tell it from another like it. */
  readonly id: string;
  readonly verdict: (typeof VERDICTS)[number];
  readonly by: string;
  readonly note?: string;
  readonly at: number;
}

/** An executor's hold on an attempt. */
export interface Lease {
  /** The process, for people to read. */
  readonly owner: string;
  /** New at each taking. Every decision of the holder is conditional on it. */
  readonly epoch: string;
  /** 0 once it is given back. */
  readonly until: number;
}

/** A worker's claim of an attempt that it queues itself. It is stored with the swap that queues the attempt. */
export interface Claim extends Lease {
  readonly at: number;
}

/** A unit's few bytes in its run's header. The attempt's own record has the rest. */
export interface Cell {
  readonly state: (typeof CELL_STATES)[number];
  /** The number of its latest attempt, or 0. */
  readonly attempt: number;
  /** A teardown or the callback, which no cancel stops. */
  readonly cleanup?: true;
  /** Some attempt was claimed and not ended as never started. */
  readonly started?: true;
  readonly clearedAt?: number;
  /** An operator has overruled the cancels of this task that were received before this time. */
  readonly heedsFrom?: number;
  /** This task's work was undone by a teardown that has since been cleared, so that teardown's cell no longer shows it. */
  readonly tornDown?: true;
  /** For a wait: its attempts that had succeeded when it was cleared. No cleared wait takes their deliveries again. */
  readonly spent?: readonly number[];
  /** Failed attempts since it was last cleared. */
  readonly failures?: number;
  readonly at?: number;
  readonly reason?: TaskReason;
  readonly instruction?: (typeof INSTRUCTIONS)[number];
  /** When its active attempt became free to start. */
  readonly queuedAt?: number;
  /** Its attempt is queued, but no executor has been told: it `needs` something, or its run is using all the workers. */
  readonly held?: true;
  readonly needs?: (typeof NEEDS)[number];
  /** It stands for the attempt's record until that is first written. */
  readonly claim?: Claim;
  /** The id of the leak that it waits for. */
  readonly leak?: string;
  /** Its limit has let this attempt start. */
  readonly granted?: true;
  /** A delivery may have come for this wait, or this call's child may have ended. */
  readonly woken?: true;
  /** The first answer to its approval, until its attempt has ended by it. */
  readonly decision?: Decision;
  /** The length of a fan-out's list. */
  readonly count?: number;
  /** Only for a fan-out. Any other cell's times are in its attempts. */
  readonly endedAt?: number;
}

export function hasAttempt(cell: Cell): boolean {
  return cell.state === "active" || cell.state === "waiting";
}

export function endOf(cell: Cell): EndedTaskState | undefined {
  switch (cell.state) {
    case "pending":
    case "active":
    case "waiting":
    case "retrying":
    case "fanned":
      return undefined;
    case "success":
    case "failed":
    case "upstream_failed":
    case "skipped":
    case "cancelled":
    case "kept":
      return cell.state;
    default:
      return unreachable(cell.state);
  }
}

/** The cell in another state, with only what outlasts a state and what `more` adds. */
export function moveTo(cell: Cell, state: Cell["state"], more?: Partial<Cell>): Cell {
  const { attempt, cleanup, started, clearedAt, heedsFrom, tornDown, spent } = cell;
  return { state, attempt, cleanup, started, clearedAt, heedsFrom, tornDown, spent, ...more };
}

/** A wait's cell, once the delivery that its latest attempt took is used up. */
export function spend(cell: Cell): Cell {
  return { ...cell, spent: [...(cell.spent ?? []), cell.attempt] };
}

export function nextAttempt(cell: Cell): Cell {
  return moveTo(cell, "active", { attempt: cell.attempt + 1, failures: cell.failures });
}

/** Neighbouring items in the same state share one cell object, so `test` is called once for each such stretch. */
export function indexesWhere(cells: readonly Cell[], test: (cell: Cell) => boolean): number[] {
  const found: number[] = [];
  let passes = false;
  for (let index = 0; index < cells.length; index++) {
    const cell = cells[index] as Cell;
    if (index === 0 || cell !== cells[index - 1]) passes = test(cell);
    if (passes) found.push(index);
  }
  return found;
}
