import type { Clock } from "../engine/ports.ts";

export interface Timer {
  readonly at: number;
  /** Cleared to cancel the timer. */
  action: (() => void) | undefined;
}

/** Resolves when every promise that can settle without a timer or I/O has settled. */
export function promisesSettled(): Promise<void> {
  // A tick that a microtask queues runs only once no microtask is left.
  return new Promise((resolve) => void Promise.resolve().then(() => process.nextTick(resolve)));
}

/** Sleeps on any kind of timer. */
export function sleepOn(timers: Pick<VirtualClock, "after">, ms: number, unless?: Promise<unknown>): Promise<void> {
  return new Promise((resolve) => {
    const timer = timers.after(ms, resolve);
    const wake = (): void => {
      timer.action = undefined;
      resolve();
    };
    unless?.then(wake, wake);
  });
}

/** Time that passes only when its owner says so. Timers set for one instant fire in the order they were set. */
export class VirtualClock implements Clock {
  #now: number;
  /** The instants that have timers. The latest is first, so that the next is the cheapest to take. */
  readonly #instants: number[] = [];
  readonly #timers = new Map<number, Timer[]>();

  constructor(start: number) {
    this.#now = start;
  }

  now(): number {
    return this.#now;
  }

  sleep(ms: number, unless?: Promise<unknown>): Promise<void> {
    return sleepOn(this, ms, unless);
  }

  after(ms: number, action: () => void): Timer {
    const timer = { at: this.#now + Math.max(0, ms), action };
    const others = this.#timers.get(timer.at);
    if (others) others.push(timer);
    else {
      this.#timers.set(timer.at, [timer]);
      this.#instants.splice(placeAmong(this.#instants, timer.at), 0, timer.at);
    }
    return timer;
  }

  /** Fires the next timer if it is due by `until`. Otherwise moves to `until`, and gives false. */
  step(until: number): boolean {
    const next = this.#next();
    const timer = next && next.at <= until ? this.#timers.get(next.at)?.shift() : undefined;
    this.#now = Math.max(this.#now, timer?.at ?? until);
    timer?.action?.();
    return timer !== undefined;
  }

  /** Drops the cancelled timers that come before it. */
  #next(): Timer | undefined {
    for (let at = this.#instants.at(-1); at !== undefined; at = this.#instants.at(-1)) {
      const timers = this.#timers.get(at) ?? [];
      while (timers[0] && !timers[0].action) timers.shift();
      if (timers[0]) return timers[0];
      this.#timers.delete(at);
      this.#instants.pop();
    }
    return undefined;
  }
}

/** Where a number belongs in a list that is in falling order. */
function placeAmong(falling: readonly number[], value: number): number {
  let [low, high] = [0, falling.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if ((falling[middle] as number) > value) low = middle + 1;
    else high = middle;
  }
  return low;
}
