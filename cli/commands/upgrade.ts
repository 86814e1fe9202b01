import type { Command } from "commander";
import { canUpgrade } from "../../shared/model/api/summaries.ts";
import type { RunSummary } from "../../shared/model/api/views.ts";
import { runHasEnded } from "../../shared/model/states.ts";
import { id, printChange, type Session, sessionOf } from "../action.ts";
import { type Confirming, confirmed, inBulk, type Match, pagesOf } from "../bulk.ts";
import { checkedFilter, matchingRuns, type RunFilter, requireOneOrFilter, runFilters } from "../filters.ts";

export function register(program: Command): void {
  confirmed(runFilters(program.command("upgrade")))
    .description("move an unended run or a resource's owner to the deployed code, or every one that matches")
    .argument("[run]", "a run's id", id)
    .action(async (runId: string | undefined, { dryRun, yes, ...filter }: RunFilter & Confirming, command: Command) => {
      requireOneOrFilter("run", runId, filter, dryRun);
      const session = await sessionOf(command);
      if (runId !== undefined) {
        const run = await session.api.post("/runs/{run}/upgrade", { params: { run: runId } });
        return printChange(session, run, `It is on the deployed release, ${run.release}.`);
      }
      const body = { onlyIf: { state: filter.state, release: filter.release } };
      await inBulk(
        session,
        {
          verb: "Upgrade",
          done: "Upgraded",
          nouns: ["run", "runs"],
          matches: outdated(session, await checkedFilter(session, filter)),
          atOnce: 4,
          act: ({ id: run }) => session.api.post("/runs/{run}/upgrade", { params: { run }, body }),
        },
        { dryRun, yes },
      );
    });
}

/** Owners are looked for under their resources' keys, which spares a walk through every run that has ever ended. */
async function* outdated(session: Session, filter: RunFilter): AsyncIterable<Match[]> {
  yield* matchingRuns(session, { state: "unended", ...filter }, canUpgrade);
  if (filter.state) return;
  const resources = pagesOf((paging) =>
    session.api.get("/resources", { query: { workflow: filter.workflow, key: filter.key, ...paging } }),
  );
  for await (const page of resources) {
    for (const { run: owner, workflow, key } of page) {
      const isEndedOwner = (run: RunSummary): boolean => run.id === owner && runHasEnded(run.state) && canUpgrade(run);
      yield* matchingRuns(session, { ...filter, workflow, key: key ?? undefined }, isEndedOwner);
    }
  }
}
