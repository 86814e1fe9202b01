/** What the commands that call the API share. */

import { type Command, InvalidArgumentError } from "commander";
import type { Api } from "../infra/client/api.ts";
import type { Page, RunView } from "../shared/model/api/views.ts";
import { runHasEnded } from "../shared/model/states.ts";
import { connect } from "./client.ts";
import { shellWord, status } from "./format.ts";
import { type Output, outputOf } from "./output.ts";
import { targetOf } from "./target.ts";
import type { Text } from "./text.ts";

export interface Session {
  readonly api: Api;
  readonly out: Output;
  /** A command to suggest, with the flags that led to this target. */
  suggest(...words: readonly string[]): string;
}

export async function sessionOf(command: Command): Promise<Session> {
  return { api: await connect(targetOf(command)), out: outputOf(command), suggest: suggestionsOf(command) };
}

export function suggestionsOf(command: Command): Session["suggest"] {
  const flags = command.optsWithGlobals<Record<string, string | undefined>>();
  const shared = ["config", "stack", "data"].flatMap((name) => (flags[name] ? [`--${name}`, flags[name]] : []));
  return (...words) => `\`belay ${[...words, ...shared].map(shellWord).join(" ")}\``;
}

export function wholeNumber(least: number): (text: string) => number {
  return (text) => {
    if (/^\d{1,9}$/.test(text.trim()) && Number(text) >= least) return Number(text);
    throw new InvalidArgumentError(`Give a whole number, ${least} or more.`);
  };
}

/** An id, without the space that pasting leaves around it. It goes into a URL's path, which would drop "", "." or "..". */
export function id(text: string): string {
  if (/^\.{0,2}$/.test(text.trim())) throw new InvalidArgumentError("Give an id.");
  return text.trim();
}

export interface Paging {
  readonly limit: number;
  readonly cursor?: string;
}

export function paged(command: Command): Command {
  return command
    .option("-n, --limit <count>", "how many to list", wholeNumber(1), 20)
    .option("--cursor <cursor>", "go on from where an earlier list stopped");
}

/** Each heading, and how to fill its cell. */
export type Columns<T> = Readonly<Record<string, (item: T) => Text>>;

export function printTable<T>(out: Output, items: readonly T[], columns: Columns<T>): void {
  const rows = items.map((item) => Object.values(columns).map((cell) => cell(item)));
  out.table(Object.keys(columns), rows);
}

export function printPage<T>(out: Output, page: Page<T>, columns: Columns<T>, whenEmpty: string): void {
  out.result(page, () => {
    if (page.items.length === 0) out.note(whenEmpty);
    else printTable(out, page.items, columns);
    printCursor(out, page);
  });
}

export function printCursor(out: Output, { cursor }: Page<unknown>): void {
  if (cursor !== null) out.note(`For more, raise --limit or add --cursor ${cursor}`);
}

/** Reports a command that changed a run. */
export function printChange({ out, suggest }: Session, run: RunView, change: string): void {
  out.result(run, () => {
    out.line(`${change} The run ${run.id} is`, status(run.state, run.reason));
    if (!runHasEnded(run.state)) out.note(`Follow it with ${suggest("logs", run.id, "--follow")}.`);
  });
}

export function taskName(task: string, item: number | null | undefined): string {
  return typeof item === "number" ? `item ${item} of ${task}` : task;
}
