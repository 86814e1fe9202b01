/** What would be abandoned if Belay stopped now. `belay drain` waits for it, and it holds up a stack's removal. */
import type { Unfinished } from "../../model/api/views.ts";
import { PREFIX } from "../../model/topology.ts";
import type { Ports } from "../ports.ts";
import { dueBy, idIn, listShards } from "../store/indexes.ts";
import { LEAK_LISTS } from "../store/leaks.ts";
import { RESOURCE_LISTS } from "../store/slots.ts";

/** It leaves out reports, so that an outage at GitHub cannot keep a stack from being removed. */
export type UnfinishedWork = Omit<Unfinished, "reports">;

const END_OF_TIME = 999_999_999_999_999;
const MOST = 100;

/**
 * Whatever is unfinished has a due time, so this reads only indexes. It therefore also finds a run that has ended but
 * whose callback has not, and the items that only a newer version can read.
 */
export async function showUnfinished({ inbox, runs }: Pick<Ports, "inbox" | "runs">): Promise<UnfinishedWork> {
  const [dueInInbox, dueInRuns, leaks] = await Promise.all([
    dueBy(inbox, END_OF_TIME, MOST),
    dueBy(runs, END_OF_TIME, MOST),
    runs.query({ index: "list", partition: LEAK_LISTS.open, limit: MOST }),
  ]);
  const keys = [...dueInInbox, ...dueInRuns].sort((a, b) => a.dueAt - b.dueAt).map(({ pk }) => pk);
  const idsUnder = (prefix: string): string[] =>
    keys
      .filter((pk) => pk.startsWith(prefix))
      .slice(0, MOST)
      .map(idIn);
  return {
    deliveries: idsUnder(PREFIX.delivery),
    runs: idsUnder(PREFIX.run),
    other: keys.filter((pk) => !pk.startsWith(PREFIX.delivery) && !pk.startsWith(PREFIX.run)).slice(0, MOST),
    leaks: leaks.map(({ pk }) => idIn(pk)),
  };
}

/** The ids of some of the resources that are up. Their owners are among the unfinished runs. */
export async function resourcesUp({ runs }: Pick<Ports, "runs">): Promise<string[]> {
  const shards = await Promise.all(
    listShards(RESOURCE_LISTS.all).map((partition) => runs.query({ index: "list", partition, limit: MOST })),
  );
  return shards.flat().map(({ listAt }) => idIn(String(listAt)));
}
