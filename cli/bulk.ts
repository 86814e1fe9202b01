/** Work on all that a filter matches: list it, have the count confirmed, then ask the API about each in turn. */
import { createInterface } from "node:readline";
import { type Command, CommanderError } from "commander";
import { pMapIterable } from "p-map";
import type { Page } from "../shared/model/api/views.ts";
import { BelayError, messageOf } from "../shared/model/errors.ts";
import { MAX_PAGE_SIZE } from "../shared/model/limits.ts";
import type { Session } from "./action.ts";
import { counted } from "./format.ts";
import type { Output } from "./output.ts";
import { type Spool, withSpool } from "./spool.ts";
import { styled } from "./text.ts";

export interface Confirming {
  readonly dryRun?: boolean;
  readonly yes?: boolean;
}

export function confirmed(command: Command): Command {
  return command
    .option("--dry-run", "list what matches, and change nothing")
    .option("-y, --yes", "do not ask to confirm the count");
}

/** A run or a delivery that a filter matched. */
export interface Match {
  readonly id: string;
  /** What a person knows it by. */
  readonly about: string;
}

interface Bulk<T extends Match> {
  /** Such as "Cancel", "Cancelled" and ["run", "runs"]. */
  readonly verb: string;
  readonly done: string;
  readonly nouns: readonly [string, string];
  /** All of them are listed before any is acted on, so the work is exactly what was counted and confirmed. */
  readonly matches: AsyncIterable<readonly T[]>;
  /** The order in which to act, if it is not that of the list. */
  order?(matches: Spool<T>): AsyncIterable<T>;
  readonly atOnce: number;
  act(match: T): Promise<unknown>;
}

const PROGRESS_EVERY = 100;

/** Goes through one of the API's lists, a page at a time. */
export async function* pagesOf<T>(
  read: (paging: { readonly cursor: string | undefined; readonly limit: number }) => Promise<Page<T>>,
): AsyncIterable<readonly T[]> {
  let cursor: string | undefined;
  do {
    const page = await read({ cursor, limit: MAX_PAGE_SIZE });
    yield page.items;
    cursor = page.cursor ?? undefined;
  } while (cursor !== undefined);
}

export function inBulk<T extends Match>({ out }: Session, bulk: Bulk<T>, { dryRun, yes }: Confirming): Promise<void> {
  return withSpool(bulk.matches, async (matches) => {
    const ordered = bulk.order?.(matches) ?? matches.forwards();
    const all = counted(matches.length, ...bulk.nouns);
    if (dryRun) {
      for await (const { id, about } of ordered)
        out.result({ id, about, result: "matched" }, () => out.line(id, about));
      if (!out.isJson) out.note(`That would ${bulk.verb.toLowerCase()} ${all}. Nothing was changed.`);
      return;
    }
    if (matches.length > 0 && !yes) await confirm(`${bulk.verb} ${all}?`);
    await actOnAll(out, bulk, ordered, matches.length);
  });
}

/** A refusal is reported and the rest go on. Any other failure stops the work, which is safe to run again. */
async function actOnAll<T extends Match>(
  out: Output,
  bulk: Bulk<T>,
  ordered: AsyncIterable<T>,
  total: number,
): Promise<void> {
  let [done, refused] = [0, 0];
  async function actOn(match: T): Promise<void> {
    const { id, about } = match;
    try {
      await bulk.act(match);
      done++;
      if (out.isJson) out.json({ id, about, result: "done" });
    } catch (error) {
      if (!(error instanceof BelayError) || (error.code !== "conflict" && error.code !== "not_found")) {
        const next = `Stopped after ${done} of ${counted(total, ...bulk.nouns)}. Run the same command again to go on.`;
        throw new BelayError(error instanceof BelayError ? error.code : "unavailable", `${messageOf(error)}\n${next}`, {
          cause: error,
        });
      }
      refused++;
      const { message } = error;
      out.result({ id, about, result: "refused", message }, () =>
        out.line(styled("yellow", "Refused"), id, `(${about}):`, message),
      );
    }
  }
  let seen = 0;
  for await (const _ of pMapIterable(ordered, actOn, { concurrency: bulk.atOnce })) {
    if (++seen % PROGRESS_EVERY === 0 && !out.isJson) out.note(`${seen} of ${total}…`);
  }
  if (!out.isJson)
    out.line(`${bulk.done} ${counted(done, ...bulk.nouns)}.${refused > 0 ? ` ${refused} refused.` : ""}`);
  if (refused > 0) throw new CommanderError(1, "belay.refused", "Some were refused.");
}

export async function confirm(question: string): Promise<void> {
  if (!process.stdin.isTTY) {
    throw new BelayError(
      "invalid",
      `${question} Add --yes to go ahead, or --dry-run to list them. Nothing was changed.`,
    );
  }
  const terminal = createInterface({ input: process.stdin, output: process.stderr });
  terminal.setPrompt(`${question} [y/N] `);
  terminal.prompt();
  // Ctrl-C and Ctrl-D close the terminal, and so give no line.
  const { value: answer = "", done } = await terminal[Symbol.asyncIterator]().next();
  if (done) process.stderr.write("\n");
  terminal.close();
  if (!/^y(es)?$/i.test(answer.trim())) throw new BelayError("invalid", "Nothing was changed.");
}
