import { inspect } from "node:util";
import type { StandardSchemaV1 } from "@standard-schema/spec";
import ms from "ms";
import { LIMITS } from "../../model/limits.ts";
import { isRecord, type Options } from "../definition.ts";
import { parseDuration } from "../duration.ts";
import { nearest, suggest } from "./suggest.ts";

interface Bounds {
  readonly min?: number;
  readonly max?: number;
  /** Added to the message for a value above `max`. */
  readonly advice?: string;
}

/** Far enough for any real timer, and near enough that every due time is a valid date. */
const MAX_DURATION_MS = ms("3650d");

/** A value as it might be written in a config, on one short line. */
export function show(value: unknown): string {
  if (typeof value === "string") return JSON.stringify(value.length > 80 ? `${value.slice(0, 80)}…` : value);
  return inspect(value, { depth: 0, breakLength: Infinity, maxArrayLength: 5, maxStringLength: 40 });
}

function isSchema(value: unknown): value is StandardSchemaV1 {
  return typeof (value as Partial<StandardSchemaV1> | null)?.["~standard"]?.validate === "function";
}

/**
 * Reads one object of options. A mistake is noted and gives undefined, so that one load reports them all.
 * The options that exist are those that somebody reads, which `finish` relies on.
 */
export class Reader {
  readonly #place: string;
  readonly #options: Options;
  readonly #mistakes: string[];
  readonly #known = new Set<string>();

  constructor(place: string, options: Options, mistakes: string[]) {
    this.#place = place;
    this.#options = options;
    this.#mistakes = mistakes;
  }

  /** A reader for a part of this one, such as a workflow's task. */
  within(place: string, options: Options): Reader {
    return new Reader(`${this.#place}, ${place}`, options, this.#mistakes);
  }

  /** A reader for something that is named apart from this one, such as an app's workflow. */
  beside(place: string, options: Options): Reader {
    return new Reader(place, options, this.#mistakes);
  }

  mistake(message: string): undefined {
    this.#mistakes.push(`${this.#place}: ${message}`);
  }

  raw(name: string): unknown {
    this.#known.add(name);
    return this.#options[name];
  }

  has(name: string): boolean {
    return this.raw(name) !== undefined;
  }

  require(name: string, example: string): void {
    if (!this.has(name)) this.mistake(`\`${name}\` is missing. Add it, as in \`${name}: ${example}\`.`);
  }

  check<T>(name: string, expected: string, fits: (value: unknown) => value is T): T | undefined {
    const value = this.raw(name);
    if (value === undefined || fits(value)) return value;
    return this.mistake(`\`${name}\` is ${show(value)}. Make it ${expected}.`);
  }

  text(name: string): string | undefined {
    return this.check(name, "a string that is not empty", isText);
  }

  matching(name: string, pattern: RegExp, expected: string): string | undefined {
    return this.check(name, expected, (value): value is string => typeof value === "string" && pattern.test(value));
  }

  boolean(name: string): boolean | undefined {
    return this.check(name, "true or false", (value) => typeof value === "boolean");
  }

  hasFunction(name: string): boolean {
    return this.check(name, "a function", (value) => typeof value === "function") !== undefined;
  }

  schema(name: string): StandardSchemaV1 | undefined {
    return this.check(name, "a Standard Schema, such as z.object({ … })", isSchema);
  }

  list(name: string): readonly unknown[] {
    return this.check(name, "a list, in square brackets", Array.isArray) ?? [];
  }

  choice<T extends string>(name: string, choices: readonly T[]): T | undefined {
    const value = this.raw(name);
    if (value === undefined) return undefined;
    return (
      choices.find((choice) => choice === value) ??
      this.mistake(`\`${name}\` cannot be ${show(value)}. ${suggest(value, choices)}`)
    );
  }

  integer(name: string, { min = 0, max = Number.MAX_SAFE_INTEGER }: Bounds = {}): number | undefined {
    const range = max === Number.MAX_SAFE_INTEGER ? `of at least ${min}` : `from ${min} to ${max}`;
    const fits = (value: unknown): value is number =>
      typeof value === "number" && Number.isInteger(value) && value >= min && value <= max;
    return this.check(name, `a whole number ${range}`, fits);
  }

  duration(name: string, { min = 1, max = MAX_DURATION_MS, advice }: Bounds = {}): number | undefined {
    const value = this.raw(name);
    if (value === undefined) return undefined;
    const parsed = parseDuration(value);
    const is = `\`${name}\` is ${show(value)}.`;
    if (parsed === undefined) return this.mistake(`${is} Write one number and a unit, as in "30s", "90m" or "7d".`);
    if (parsed < min) return this.mistake(`${is} Make it at least "${ms(min)}".`);
    if (parsed > max) return this.mistake(`${is} Make it at most "${ms(max)}"${advice ? `, ${advice}` : ""}.`);
    return parsed;
  }

  /** Checks the id of the thing that this reader is about, and that it is the first with that id. */
  id(id: unknown, taken: Set<unknown>): void {
    if (typeof id !== "string" || !/^[\w-]+$/.test(id) || id.length > LIMITS.idLength) {
      this.mistake(`the name must be 1 to ${LIMITS.idLength} letters, digits, "_" or "-". Rename it.`);
    } else if (id === "__proto__") this.mistake("JavaScript reserves this name. Rename it.");
    else if (taken.has(id)) this.mistake("this name is used twice. Rename or remove one.");
    taken.add(id);
  }

  /** Reports the options that nobody read. */
  finish({ allowOthers = false } = {}): void {
    const known = [...this.#known];
    for (const name of Object.keys(this.#options)) {
      if (this.#known.has(name) || (allowOthers && nearest(name, known) === undefined)) continue;
      this.mistake(`there is no option \`${name}\`. ${suggest(name, known)}`);
    }
  }

  /** A reader for an option that is itself an object of options. */
  object(name: string, example: string): Reader | undefined {
    const options = this.check(name, `an object, as in ${example}`, isRecord);
    return options && this.within(name, options);
  }
}

export function isText(value: unknown): value is string {
  return typeof value === "string" && value.trim() !== "";
}
