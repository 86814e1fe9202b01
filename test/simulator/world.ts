import { promisesSettled, VirtualClock } from "../../shared/testing/virtual-clock.ts";
import { Dice } from "./dice.ts";
import { type Faults, NO_FAULTS } from "./faults.ts";
import type { SeenRun } from "./history.ts";
import type { Situation } from "./situations.ts";
import { chooseStack, type Stack } from "./stack.ts";
import { EPOCH } from "./timing.ts";

/** A guarantee, or another promise of the product's. `engine` is an error that no injected fault explains. */
export type Rule =
  | `G${1 | 2 | 3 | 4 | 5 | 6 | 7 | 8 | 9 | 10 | 11 | 12 | 13}`
  | "clear"
  | "failures"
  | "concurrency"
  | "rollback"
  | "approval"
  | "retries"
  | "report"
  | "cron"
  | "launch"
  | "data"
  | "release"
  | "assertion"
  | "engine";

export interface Violation {
  readonly rule: Rule;
  readonly message: string;
}

/** The time, the chance and the findings of one simulation. */
export class World {
  readonly dice: Dice;
  readonly stack: Stack;
  readonly clock = new VirtualClock(EPOCH);
  readonly reached = new Set<Situation>();
  /** The runs that a function put in a limit's line after it had been frozen. */
  readonly joinedAfterFreeze = new Set<string>();
  readonly lines: string[] = [];
  /** Undefined unless tracing, so that `log?.(…)` costs nothing. */
  readonly log: ((who: string, what: string) => void) | undefined;
  faults: Faults = NO_FAULTS;
  violation: Violation | undefined;
  calls = 0;
  /** Asked before a violation that names its key is recorded. */
  isExcused: (about: SeenRun) => boolean = () => false;
  onReach: (situation: Situation) => void = () => {};

  constructor(seed: number, tracing: boolean) {
    this.dice = new Dice(seed);
    this.stack = chooseStack(this.dice);
    this.log = tracing
      ? (who, what) => this.violation || this.lines.push(`${stamp(this.now)} ${who.padEnd(12)} ${shorten(what)}`)
      : undefined;
  }

  get now(): number {
    return this.clock.now();
  }

  reach(situation: Situation): void {
    this.reached.add(situation);
    this.onReach(situation);
  }

  /** Rolls for a fault, and counts it if it strikes. */
  strikes(probability: number, situation: Situation): boolean {
    if (!this.dice.chance(probability)) return false;
    this.reach(situation);
    this.log?.("FAULT", situation);
    return true;
  }

  /** The first violation ends the simulation. `onKeyOf` is for a rule about the runs on one key. */
  violate(rule: Rule, message: string, onKeyOf?: SeenRun): void {
    if (this.violation || (onKeyOf && this.isExcused(onKeyOf))) return;
    this.log?.("VIOLATION", `${rule}: ${message}`);
    this.violation = { rule, message };
  }

  /** Fires timers up to `until`, one at a time. After each, everything that it woke runs to its next port call. */
  async runUntil(until: number, done?: () => boolean): Promise<void> {
    await promisesSettled();
    while (!this.violation && !done?.() && this.clock.step(until)) await promisesSettled();
  }
}

/** Times as seconds, ids as their first six digits, and JSON without its quotes. */
function shorten(text: string): string {
  return text
    .replace(/\b0*(1[89]\d{11})\b/g, (_, time) => stamp(Number(time)).trim())
    .replace(/\b([0-9a-f]{6})[0-9a-f]{10,}\b/g, "$1")
    .replace(/\\*"/g, "");
}

/** Seconds since the simulation began. */
function stamp(time: number): string {
  return ((time - EPOCH) / 1000).toFixed(3).padStart(8);
}
