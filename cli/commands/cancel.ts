import type { Command } from "commander";
import { id, printChange, sessionOf } from "../action.ts";
import { type Confirming, confirmed, inBulk } from "../bulk.ts";
import {
  checkedFilter,
  matchingRuns,
  type RunFilter,
  type RunMatch,
  requireOneOrFilter,
  runFilters,
} from "../filters.ts";
import type { Spool } from "../spool.ts";

type Options = RunFilter & Confirming & { readonly force?: boolean; readonly note?: string };

export function register(program: Command): void {
  confirmed(runFilters(program.command("cancel")))
    .description("stop a run's tasks, then run its teardowns; or do that for every unended run that matches")
    .argument("[run]", "a run's id", id)
    .option("--force", "record the stops that are not yet confirmed as leaks, and go on to the teardowns")
    .option("--note <text>", "why, which is shown beside who cancelled")
    .action(async (runId: string | undefined, { force, note, dryRun, yes, ...filter }: Options, command: Command) => {
      requireOneOrFilter("run", runId, filter, dryRun);
      const session = await sessionOf(command);
      if (runId === undefined) {
        const query = { state: "unended" as const, ...(await checkedFilter(session, filter)) };
        const body = { force, note, onlyIf: { state: filter.state, release: filter.release } };
        return inBulk(
          session,
          {
            verb: "Cancel",
            done: "Cancelled",
            nouns: ["run", "runs"],
            matches: matchingRuns(session, query, ({ state }) => force || state !== "cancelling"),
            order: queuedFirst,
            atOnce: 4,
            act: ({ id: run }) => session.api.post("/runs/{run}/cancel", { params: { run }, body }),
          },
          { dryRun, yes },
        );
      }
      const run = await session.api.post("/runs/{run}/cancel", { params: { run: runId }, body: { force, note } });
      printChange(session, run, "Asked for a cancel.");
      if (run.resource?.ownedUntil === null && !session.out.isJson) {
        const drop = session.suggest("resources", "drop", run.resource.id);
        session.out.note(`A cancel by hand leaves its resource up. To tear that down, run ${drop}.`);
      }
    });
}

/** Otherwise each queued run would start as soon as the run ahead of it ended. */
async function* queuedFirst(runs: Spool<RunMatch>): AsyncIterable<RunMatch> {
  for await (const run of runs.forwards()) if (run.state === "queued") yield run;
  for await (const run of runs.forwards()) if (run.state !== "queued") yield run;
}
