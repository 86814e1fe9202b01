import type { DeliverySummary, Page, RunSummary, RunView } from "../../../../shared/model/api/views.ts";
import { runHasEnded } from "../../../../shared/model/states.ts";
import { collect, get } from "../data/api.ts";
import { idOf } from "../deliveries/table.tsx";

export interface Story {
  readonly deliveries: readonly DeliverySummary[];
  readonly runs: readonly RunView[];
  /** Whether there is more, further back. */
  readonly partial: boolean;
}

/** The outcomes of deliveries that did something, or would have but for a pause. */
const TELLING = ["cancel_requested", "accepted", "resumed_wait", "workflow_paused"] as const;

/** The latest deliveries, and behind them those that did something, so that a flood of checks cannot hide a close. */
async function readDeliveries(key: string, depth: number): Promise<Page<DeliverySummary>> {
  const latest = await collect("/deliveries", { query: { key } }, 50 * depth);
  if (latest.cursor === null) return latest;
  const all = [...latest.items];
  for (const outcome of TELLING) {
    all.push(...(await get("/deliveries", { query: { key, outcome, limit: 10 } })).items);
  }
  return { ...latest, items: [...new Map(all.map((delivery) => [idOf(delivery), delivery])).values()] };
}

/**
 * Returns a function that reads a key's story: 50 deliveries and 10 runs for each step of `depth`.
 * It reads a settled run's tasks only once.
 */
export function storyReader(key: string): (depth: number) => Promise<Story> {
  const known = new Map<string, RunView>();

  async function detail(summary: RunSummary): Promise<RunView> {
    const cached = known.get(summary.id);
    // A run that `clear` reopens has no end, and later a new one.
    const isSameEnd = cached && runHasEnded(cached.state) && cached.endedAt === summary.endedAt;
    // A resource's owner has a teardown that runs after its end.
    if (isSameEnd && cached.resource?.ownedUntil !== null) return cached;
    const run = await get("/runs/{run}", { params: { run: summary.id } });
    known.set(run.id, run);
    return run;
  }

  return async (depth) => {
    const [deliveries, summaries] = await Promise.all([
      readDeliveries(key, depth),
      collect("/runs", { query: { key } }, 10 * depth),
    ]);
    // One at a time: a new account may have only ten Lambda invocations to share with ingress.
    const runs: RunView[] = [];
    for (const summary of summaries.items) runs.push(await detail(summary));
    return {
      deliveries: deliveries.items,
      runs,
      partial: [deliveries, summaries].some((page) => page.cursor !== null),
    };
  };
}
