import { isNewsToReport } from "../../model/github/report.ts";
import { type Header, type Mail, readMail } from "../../model/runs/cancel.ts";
import { assertRun, assertRunChange } from "../../model/runs/invariants.ts";
import { owesSomething } from "../../model/runs/owner.ts";
import { cellsWhere, type Run } from "../../model/runs/run.ts";
import type { EndedRunState } from "../../model/states.ts";
import { PREFIX } from "../../model/topology.ts";
import type { Expectation, GatePorts, Item, Key } from "../ports.ts";
import { checkFormat, FORMAT, readEach, toText } from "./codec.ts";
import { markReportDue } from "./github.ts";
import { digest } from "./ids.ts";
import { dueFields, listAt, listShard } from "./indexes.ts";
import { commit, create, decode, expiry, hasExpired, NOT_NEWER, type Place, swapOf } from "./records.ts";
import { decodeMail, encodeMail, RUN } from "./run-codec.ts";

export function runKey(id: string): Key {
  return { pk: PREFIX.run + id, sk: "run" };
}

/** The lists that runs are in. Unended runs share one, which saves an index write at each change of state. */
export const RUN_LISTS = {
  state: (state: EndedRunState | "open"): string => `runs#${state}`,
  workflow: (workflow: string): string => workflow,
  /** This one is not sharded. */
  key: (key: string): string => digest(key),
  /** This one holds entries that stand for headers: see `listFailure`. */
  failures: "failures",
};

export function headerOf(item: Item): Header {
  const { value, rev } = decode(RUN, item);
  const mail = ((item.mail ?? []) as readonly string[]).map(decodeMail);
  return { ...readMail(value, mail), swapped: value, rev, hasMail: mail.length > 0 };
}

export function sameRun(a: Run, b: Run): boolean {
  return a.dueAt === b.dueAt && toText(RUN, a).text === toText(RUN, b).text;
}

function runPlace(ports: GatePorts, id: string): Place<Run> {
  return {
    table: ports.runs,
    key: runKey(id),
    codec: RUN,
    fields: (run) => ({
      // Mail is conditional on this: it reaches one generation, and only until its outcome is fixed.
      open: run.outcome ? undefined : run.generation,
      // A review, and other mail to an owner, is conditional on this: it reaches a run that has ended too.
      owes: owesSomething(run) || cellsWhere(run, ({ granted }) => granted === true).length > 0 ? 1 : undefined,
      listAt: listAt(run.createdAt, id),
      list: listShard(RUN_LISTS.state(run.outcome?.state ?? "open"), id),
      byWorkflow: listShard(RUN_LISTS.workflow(run.workflow), id),
      byKey: run.key === undefined ? undefined : RUN_LISTS.key(run.key),
      ...dueFields(id, run.dueAt),
      ...(run.outcome && run.dueAt === undefined
        ? expiry(Math.max(run.outcome.at, run.owedUntil ?? 0) + ports.retentionMs)
        : {}),
    }),
  };
}

/** Undefined for a run that is past retention. */
export async function readHeader(ports: GatePorts, id: string): Promise<Header | undefined> {
  const item = await ports.runs.get(runKey(id));
  return item && !hasExpired(item, ports.clock.now()) ? headerOf(item) : undefined;
}

/** Replaces the header that was `seen`, or creates the run. The loser gets the header that beat it. */
export async function swapHeader(
  ports: GatePorts,
  run: Run,
  seen: Header | undefined,
): Promise<{ readonly won: true; readonly header: Header } | { readonly won: false; readonly header?: Header }> {
  assertRun(run);
  if (seen) assertRunChange(seen.run, run);
  // The mark comes first, so that no crash can leave a header whose news no report is due to tell.
  for (const webhook of isNewsToReport(seen?.run, run) ? (run.reportsTo ?? []) : []) {
    await markReportDue(ports, run.id, webhook, (seen?.rev ?? 0) + 1);
  }
  // For the same reason, a failure is listed before its header is stored.
  if (run.outcome?.state === "failed" && run.outcome.at !== seen?.run.outcome?.at) {
    await listFailure(ports, run.id, run.outcome.at);
  }
  const place = runPlace(ports, run.id);
  const { won, current } = await (seen
    ? commit(ports.runs, swapOf(ports, place, run, seen.rev))
    : create(ports, place, run));
  if (won) return { won, header: { run, swapped: run, rev: current?.rev as number, hasMail: false, cancels: [] } };
  return { won, header: current && headerOf(current) };
}

/**
 * A header is listed by when its run was created, which can be weeks before it fails. This entry lists it by when it
 * failed. The swap may yet be lost, or the run be retried, so whoever finds the entry asks the header.
 */
async function listFailure(ports: GatePorts, id: string, at: number): Promise<void> {
  const fields = { list: listShard(RUN_LISTS.failures, id), listAt: listAt(at, id), ...expiry(at + ports.retentionMs) };
  await ports.runs.put({ ...runKey(id), sk: "failure", format: 1, ...fields });
}

/**
 * Appends mail, makes the run due, and raises its revision so that a swap planned without the mail fails.
 * Undefined when that generation of the run has ended, or if `rev` is given and the header is no longer at it.
 */
export function postMail(
  ports: GatePorts,
  to: Pick<Run, "id" | "generation">,
  mail: readonly Mail[],
  rev?: number,
): Promise<Header | undefined> {
  return appendMail(ports, to.id, mail, { open: to.generation, ...(rev !== undefined && { rev }) });
}

/** Has a run look at its resource and its places, now and a recheck later. Undefined if the run has neither. */
export function postReview(ports: GatePorts, id: string): Promise<Header | undefined> {
  const review = { kind: "review", againAt: ports.clock.now() + ports.timing.recheck } as const;
  return postToOwner(ports, id, [review]);
}

/** As `postMail`, for a run that has a resource or a place, whether or not it has ended. */
export function postToOwner(ports: GatePorts, id: string, mail: readonly Mail[]): Promise<Header | undefined> {
  return appendMail(ports, id, mail, { owes: 1 });
}

async function appendMail(
  ports: GatePorts,
  id: string,
  mail: readonly Mail[],
  condition: Expectation,
): Promise<Header | undefined> {
  const pieces = mail.map(encodeMail);
  const mailFormat = Math.max(...pieces.map(({ format }) => format));
  const change = {
    append: { mail: pieces.map(({ text }) => text) },
    increment: { rev: 1 },
    set: { ...(dueFields(id, ports.clock.now()) as Record<string, string>), ...(mailFormat > 1 && { mailFormat }) },
  };
  // `mailFormat` lets this write refuse a header whose mail, and not its body, is of a newer format.
  const expect = { ...NOT_NEWER, mailFormat: { atMost: FORMAT }, ...condition };
  const result = await ports.runs.update(runKey(id), change, expect);
  if (result.kind === "written") return headerOf(result.item);
  // The run has ended, unless the write was refused for its format. Reading the header then throws.
  if (result.current) headerOf(result.current);
  return undefined;
}

/** Whether that generation of the run has yet to end, teardowns included. */
export async function isOpen(ports: GatePorts, run: Pick<Run, "id" | "generation">): Promise<boolean> {
  const item = await ports.runs.get(runKey(run.id));
  if (item) checkFormat(RUN.name, item.format);
  return item?.open === run.generation;
}

/** By id, in one call. Those that are gone, or that this version cannot read, are left out. */
export async function readRuns(ports: GatePorts, ids: readonly string[]): Promise<Map<string, Run>> {
  const items = ids.length === 0 ? [] : await ports.runs.getMany([...new Set(ids)].map(runKey));
  return new Map(readEach(items, (item) => headerOf(item).run).values.map((run) => [run.id, run]));
}
