import type { Page, RunSummary } from "../../model/api/views.ts";
import { findWorkflow, namesOf } from "../../model/app/manifest.ts";
import { sortable } from "../../model/deliveries/position.ts";
import { meets, type RunCondition } from "../../model/runs/only-if.ts";
import { type Run, runStateOf } from "../../model/runs/run.ts";
import { runHasEnded } from "../../model/states.ts";
import type { Item, Ports } from "../ports.ts";
import { idIn, type Listing, listShards } from "../store/indexes.ts";
import { headerOf, RUN_LISTS, readRuns } from "../store/runs.ts";
import { filteredPage, indexPage, type PageRequest, readable } from "./paging.ts";
import { iso, isoOrNull } from "./times.ts";

export interface RunFilter extends RunCondition {
  readonly workflow?: string | undefined;
  readonly key?: string | undefined;
  /** When it was created. */
  readonly since?: number | undefined;
  readonly failedSince?: number | undefined;
}

/** A run, and its place in the list in which it was found. */
interface Listed {
  readonly run: Run;
  readonly place: string;
}

export async function listRuns(ports: Ports, request: RunFilter & PageRequest): Promise<Page<RunSummary>> {
  const workflow = request.workflow === undefined ? undefined : findWorkflow(ports.deployed.manifest, request.workflow);
  const names = workflow ? namesOf(workflow) : [request.workflow ?? []].flat();
  const from = request.failedSince ?? request.since;
  const listing = { ...listingFor(request, names), from: from ? sortable(Math.max(from, 0)) : undefined };
  const page = await filteredPage<Listed>(
    request,
    ({ place }) => place,
    async (part) => {
      const { items, cursor } = await indexPage(ports.clock, ports.runs, listing, part);
      const listed =
        request.failedSince === undefined
          ? readable(ports, items, (item) => ({ run: headerOf(item).run, place: String(item.listAt) }))
          : await runsOfFailures(ports, items);
      return { items: listed.filter(({ run }) => passes(run, request, names)), cursor };
    },
  );
  return { ...page, items: page.items.map(({ run }) => runSummary(ports, run)) };
}

async function runsOfFailures(ports: Ports, entries: readonly Item[]): Promise<Listed[]> {
  const runs = await readRuns(
    ports,
    entries.map(({ pk }) => idIn(pk)),
  );
  return entries.flatMap((entry) => {
    const run = runs.get(idIn(entry.pk));
    return run?.outcome?.state === "failed" ? { run, place: String(entry.listAt) } : [];
  });
}

/** The narrowest list that holds every match. Most runs succeed, so that list is the last choice. */
function listingFor(filter: RunFilter, names: readonly string[]): Pick<Listing, "index" | "partitions"> {
  const { key, state, failedSince } = filter;
  if (failedSince !== undefined) return { index: "list", partitions: listShards(RUN_LISTS.failures) };
  if (key !== undefined) return { index: "byKey", partitions: [RUN_LISTS.key(key)] };
  if (names.length > 0 && (state === undefined || state === "success")) {
    return { index: "byWorkflow", partitions: names.flatMap((name) => listShards(RUN_LISTS.workflow(name))) };
  }
  const lists =
    state === undefined
      ? (["open", "success", "failed", "cancelled"] as const)
      : [state !== "unended" && runHasEnded(state) ? state : ("open" as const)];
  return { index: "list", partitions: lists.flatMap((list) => listShards(RUN_LISTS.state(list))) };
}

/** The header has the last word, because an index lags. */
function passes(run: Run, filter: RunFilter, names: readonly string[]): boolean {
  const { key = run.key, since = run.createdAt } = filter;
  const isOfWorkflow = names.length === 0 || names.includes(run.workflow);
  return isOfWorkflow && run.key === key && run.createdAt >= since && meets(run, filter);
}

export function runSummary({ deployed }: Ports, run: Run): RunSummary {
  const { delivery, stop, outcome, owned, parent } = run;
  return {
    id: run.id,
    workflow: run.workflow,
    state: runStateOf(run),
    reason: outcome?.reason ?? stop?.reason ?? null,
    cause: stop?.cause ?? null,
    key: run.key ?? null,
    note: stop?.note ?? null,
    release: run.release,
    isLatest: run.release === deployed.id,
    blockedBy: run.blockedBy ?? null,
    resource: owned ? { id: owned.id, ownedFrom: iso(owned.from), ownedUntil: isoOrNull(owned.until) } : null,
    startedBy: run.startedBy,
    parent: parent ? { run: parent.run, task: parent.task, item: parent.item ?? null } : null,
    delivery: delivery ? { webhook: delivery.webhook, deliveryId: delivery.deliveryId } : null,
    scheduledAt: isoOrNull(run.scheduledAt),
    createdAt: iso(run.createdAt),
    firstStartedAt: isoOrNull(run.earlier?.find(({ startedAt }) => startedAt)?.startedAt ?? run.startedAt),
    startedAt: isoOrNull(run.startedAt),
    stopRequestedAt: isoOrNull(stop?.at),
    endedAt: isoOrNull(outcome?.at),
  };
}
