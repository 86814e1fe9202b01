import { setTimeout as delay } from "node:timers/promises";
import type { Command } from "commander";
import pMap from "p-map";
import type { RunView } from "../../shared/model/api/views.ts";
import { runHasEnded } from "../../shared/model/states.ts";
import { id, type Session, sessionOf, wholeNumber } from "../action.ts";
import { type Confirming, confirm, confirmed } from "../bulk.ts";
import { status } from "../format.ts";

const LOOK_EVERY_MS = 500;

interface Options extends Confirming {
  readonly from: string;
  readonly to?: string;
  readonly parallel: number;
}

export function register(program: Command): void {
  confirmed(program.command("backfill"))
    .description("start a run for each past tick of a schedule that has none, oldest first, and wait for them")
    .argument("<workflow>", "a workflow's id", id)
    .requiredOption("--from <when>", "a day in the schedule's time zone, such as 2027-01-31, or a time with its zone")
    .option("--to <when>", "the last day or time to include (default: now)")
    .option("--parallel <count>", "how many runs at once", wholeNumber(1), 3)
    .action(async (workflow: string, options: Options, command: Command) => {
      const session = await sessionOf(command);
      const { api, out } = session;
      const { cron, concurrency } = await api.get("/workflows/{workflow}", { params: { workflow } });
      const query = {
        from: await momentOf(options.from, "00:00:00", cron?.timezone),
        to: await momentOf(options.to ?? new Date().toISOString(), "23:59:59", cron?.timezone),
      };
      const { ticks } = await api.get("/workflows/{workflow}/ticks", { params: { workflow }, query });
      if (options.dryRun || ticks.length === 0) {
        return out.result({ ticks, runs: [] }, () => {
          for (const tick of ticks) out.line(tick);
          out.note(`Ticks without a run: ${ticks.length}. Nothing was changed.`);
        });
      }
      if (!options.yes)
        await confirm(`Start a run of ${workflow} for each tick that has none, ${ticks.length} in all?`);
      async function fill(tick: string): Promise<object> {
        const started = await api.post("/workflows/{workflow}/ticks", { params: { workflow }, body: { tick } });
        const run = await waitForEnd(session, started);
        if (!out.isJson) out.line(tick, run.id, status(run.state, run.reason));
        return { tick, id: run.id, state: run.state };
      }
      // With `skip` or `replace`, runs that overlapped would skip or cancel each other, and with `queue` they would only wait.
      const runs = await pMap(ticks, fill, { concurrency: concurrency === "allow" ? options.parallel : 1 });
      out.result({ ticks, runs }, () => out.line(`Ticks filled: ${runs.length}.`));
    });
}

/** Makes a bare day a time on that day. The API reads, or refuses, anything else. */
async function momentOf(text: string, clock: string, timezone = "UTC"): Promise<string> {
  const day = text.trim();
  if (!/^\d{4}-\d\d-\d\d$/.test(day) || new Date(day).toJSON()?.slice(0, 10) !== day) return text;
  const { Cron } = await import("croner");
  return new Cron(`${day}T${clock}`, { timezone }).getOnce()?.toISOString() ?? text;
}

async function waitForEnd({ api }: Session, started: RunView): Promise<RunView> {
  let run = started;
  while (!runHasEnded(run.state)) {
    await delay(LOOK_EVERY_MS);
    run = await api.get("/runs/{run}", { params: { run: run.id } });
  }
  return run;
}
