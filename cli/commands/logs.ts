import { setTimeout as sleep } from "node:timers/promises";
import type { Command } from "commander";
import pMap from "p-map";
import type { Api } from "../../infra/client/api.ts";
import { logsPathOf } from "../../shared/model/api/paths.ts";
import type { QueryOf } from "../../shared/model/api/requests.ts";
import type { AttemptLogs, RunView } from "../../shared/model/api/views.ts";
import { BelayError } from "../../shared/model/errors.ts";
import { CALLBACK } from "../../shared/model/runs/cell.ts";
import { runHasEnded, type TaskState, taskHasEnded } from "../../shared/model/states.ts";
import { id, type Session, sessionOf, wholeNumber } from "../action.ts";
import { time } from "../format.ts";
import type { Output } from "../output.ts";
import { linesOf, styled } from "../text.ts";

type Options = QueryOf<"/runs/{run}/tasks/{task}/logs"> & { readonly follow?: boolean };

type Line = AttemptLogs["lines"][number] & { readonly task: string; readonly attempt: number };

/** A task or a callback. */
interface LogSource {
  readonly id: string;
  /** As the user wrote it, which for a callback is not its id. */
  readonly name: string;
  readonly state: TaskState;
  readonly attempts: number;
}

const POLL_MS = 500;

export function register(program: Command): void {
  program
    .command("logs")
    .description("print what a run's tasks logged, oldest first")
    .argument("<run>", "a run's id", id)
    .argument("[task]", "only this task, or onSuccess or onFailure", id)
    .option("--attempt <number>", "only this attempt of the task", wholeNumber(1))
    .option("--item <index>", "this item of a fan-out, from 0", wholeNumber(0))
    .option("-f, --follow", "keep printing until the task or the run ends")
    .action(async (run: string, task: string | undefined, options: Options, command: Command) => {
      if (task === undefined && (options.attempt ?? options.item) !== undefined) {
        throw new BelayError("invalid", "--attempt and --item are about one task. Name it after the run's id.");
      }
      // Following has no point once the pipe's reader has gone.
      if (options.follow) process.stdout.once("error", () => process.exit());
      await printLogs(await sessionOf(command), run, task, options);
    });
}

async function printLogs(session: Session, runId: string, task: string | undefined, options: Options): Promise<void> {
  const { api, out } = session;
  const readNew = newLinesOf(api, runId, options);
  for (;;) {
    // The state is read first, so that the last pass has every line written before the end.
    const run = await api.get("/runs/{run}", { params: { run: runId } });
    const all = sourcesOf(run);
    const named = all.find(({ id, name }) => id === task || name === task);
    const sources = task === undefined ? all.filter((source) => source.attempts > 0) : [named ?? unknownTask(task)];
    const lines = (await pMap(sources, readNew, { concurrency: 4 })).flat();
    lines.sort((a, b) => Date.parse(a.at) - Date.parse(b.at));
    if (!options.follow) {
      return out.result({ items: lines, cursor: null }, () => {
        printLines(out, lines, sources);
        if (lines.length === 0) out.note("Nothing has been logged.");
        if (options.item === undefined) mentionItems(session, run, task);
      });
    }
    if (out.isJson) for (const line of lines) out.json(line);
    else printLines(out, lines, task === undefined ? all : sources);
    const isRunOver = runHasEnded(run.state) && all.every(({ state }) => taskHasEnded(state));
    if (named ? taskHasEnded(named.state) : isRunOver) return;
    await sleep(POLL_MS);
  }
}

function sourcesOf({ tasks, callback }: RunView): LogSource[] {
  const named = tasks.map((task) => ({ ...task, name: task.id }));
  const sources = callback ? [...named, { ...callback, id: CALLBACK }] : named;
  return sources.map(({ id, name, state, attempts }) => ({ id, name, state, attempts: attempts.at(-1)?.number ?? 0 }));
}

/** Stands in for a task that the run lacks, so that the API refuses to read its logs and lists the tasks that there are. */
function unknownTask(task: string): LogSource {
  return { id: task, name: task, state: "pending", attempts: 0 };
}

/** Gives a function that reads a task's lines which it has not given before. */
function newLinesOf(api: Api, run: string, { attempt, item }: Options): (source: LogSource) => Promise<Line[]> {
  const given = new Map<string, ReadonlySet<string>>();
  // A task that has ended is read once, and again only if it gets another attempt.
  const complete = new Set<string>();
  return async ({ id: task, state, attempts }) => {
    if (complete.has(`${task} ${attempts}`)) return [];
    if (taskHasEnded(state)) complete.add(`${task} ${attempts}`);
    const { items } = await api.list(logsPathOf(task), {
      params: { run, task },
      query: { attempt, item },
    });
    return items.toReversed().flatMap(({ attempt, lines }) => {
      const before = given.get(`${task} ${attempt}`);
      const named = nameLines(lines);
      given.set(`${task} ${attempt}`, new Set(named.keys()));
      return [...named].flatMap(([name, line]) => (before?.has(name) ? [] : [{ task, attempt, ...line }]));
    });
  };
}

/** A long log shows only its end, so a line is known by its time and text and not by its place. */
function nameLines(lines: AttemptLogs["lines"]): Map<string, AttemptLogs["lines"][number]> {
  const repeats = new Map<string, number>();
  return new Map(
    lines.map((line) => {
      const content = `${line.at} ${line.text}`;
      const repeat = (repeats.get(content) ?? 0) + 1;
      repeats.set(content, repeat);
      return [`${repeat} ${content}`, line];
    }),
  );
}

function printLines(out: Output, lines: readonly Line[], sources: readonly LogSource[]): void {
  const names = new Map(sources.map(({ id, name }) => [id, name]));
  const labelOf = (task: string, attempt: number): string => `${names.get(task)}${attempt > 1 ? ` #${attempt}` : ""}`;
  const width = Math.max(0, ...sources.map((source) => labelOf(source.id, source.attempts).length));
  for (const { at, task, attempt, level, text } of lines) {
    const label = styled(level === "error" ? "red" : "cyan", labelOf(task, attempt).padEnd(width));
    for (const line of linesOf(text)) out.line(styled("dim", time(at) ?? ""), label, line);
  }
}

function mentionItems({ out, suggest }: Session, run: RunView, task: string | undefined): void {
  const fanOut = run.tasks.find(({ id, items }) => items?.total && (task === undefined || id === task));
  if (fanOut) out.note(`Each item has logs of its own: ${suggest("logs", run.id, fanOut.id, "--item", "0")}.`);
}
