/** The records behind reports and reconciling. Those of reports are due in a list of their webhook's own. */
import { type Position, sortable } from "../../model/deliveries/position.ts";
import { type Contact, ROUND_STAGES } from "../../model/github/contact.ts";
import type { Subject } from "../../model/github/subject.ts";
import type { GatePorts, InboxPorts, Key } from "../ports.ts";
import { type Codec, checkFormat, known } from "./codec.ts";
import { deliveryKey } from "./deliveries.ts";
import { digest } from "./ids.ts";
import { idIn } from "./indexes.ts";
import { expiry, NOT_NEWER, ownedExpiry, type Place } from "./records.ts";

/** Readers of format 1 know none of these records. */
const FORMAT_OF_ALL = 2;

function codec<T>(name: string): Codec<T> {
  return { name, formatOf: () => FORMAT_OF_ALL };
}

const CONTACT: Codec<Contact> = {
  ...codec("record of contact with GitHub"),
  check: ({ round }: Contact) => known("stage", round?.stage, ROUND_STAGES),
};

export function contactPlace(ports: GatePorts, webhook: string): Place<Contact> {
  return { table: ports.runs, key: { pk: `github#${webhook}`, sk: "contact" }, codec: CONTACT, fields: () => ({}) };
}

/** A run's reports to one webhook are due. It has no JSON, because a run's step writes it without reading it. */
export interface DueReport {
  readonly run: string;
  readonly webhook: string;
  readonly rev: number;
  readonly dueAt: number;
  readonly markedAt: number;
  /** The revision of the header that has the news. It is marked first, so that header may not be stored yet. */
  readonly awaits: number;
}

const REPORT = "report#";
const dueList = (webhook: string): string => `reports#${webhook}`;
const dueKey = (run: string, webhook: string): Key => ({ pk: REPORT + run, sk: `due#${webhook}` });

/** It is refused if a later revision is awaited, and the swap that it announces is then lost anyway. */
export async function markReportDue(ports: GatePorts, run: string, webhook: string, awaits: number): Promise<void> {
  const now = ports.clock.now();
  const due = { dueShard: dueList(webhook), dueAt: sortable(now), markedAt: now, awaits, format: FORMAT_OF_ALL };
  const change = { set: { ...ownedExpiry(ports), ...due }, increment: { rev: 1 } };
  const result = await ports.runs.update(dueKey(run, webhook), change, { ...NOT_NEWER, awaits: { atMost: awaits } });
  if (result.kind === "refused") checkFormat("report", result.current?.format);
}

/** With no time, nothing more is due. If the run has marked it again meanwhile, that stands. */
export async function postponeReport(ports: GatePorts, seen: DueReport, until: number | undefined): Promise<void> {
  const { run, webhook, rev, markedAt, awaits } = seen;
  const due = until === undefined ? {} : { dueShard: dueList(webhook), dueAt: sortable(until), markedAt, awaits };
  await ports.runs.put(
    { ...dueKey(run, webhook), ...ownedExpiry(ports), ...due, rev: rev + 1, format: FORMAT_OF_ALL },
    { rev },
  );
}

/** The one that is due first. The index lags, so its first few entries are checked against their items. */
export async function firstDueReport(ports: Pick<GatePorts, "runs">, webhook: string): Promise<DueReport | undefined> {
  const entries = await ports.runs.query({ index: "due", partition: dueList(webhook), limit: 5 });
  const items = entries.length === 0 ? [] : await ports.runs.getMany(entries.map(({ pk, sk }) => ({ pk, sk })));
  const due = items.filter((item) => item.dueAt !== undefined).sort((a, b) => Number(a.dueAt) - Number(b.dueAt));
  if (!due[0]) return undefined;
  const { pk, format, rev, dueAt, markedAt, awaits } = due[0];
  checkFormat("report", format);
  const numbers = { rev: Number(rev), dueAt: Number(dueAt), markedAt: Number(markedAt), awaits: Number(awaits) };
  return { run: idIn(pk), webhook, ...numbers };
}

/** What GitHub has of one entry in a workflow's `report`. */
export interface Sent {
  /** A check that has ended cannot begin again, so a reopened run gets another. */
  readonly round: number;
  /** By GitHub's id, the state that each copy is known to have. There are several only if a create was repeated. */
  readonly copies: Readonly<Record<string, string>>;
  readonly isEnded?: boolean;
  /** A write's result was never learnt, so GitHub may have a copy that is not known here. */
  readonly isInDoubt?: true;
  readonly environment?: string;
  /** The time at which it may create something, if it has had to wait. */
  readonly turnAt?: number;
}

export interface Report {
  /** The release whose `report` it follows, wherever the run moves. */
  readonly release: string;
  readonly subject: Subject;
  readonly sent: Readonly<Record<number, Sent>>;
  readonly failingSince?: number;
  /** Its run has settled, and GitHub knows. */
  readonly isOver?: boolean;
}

const SENT = codec<Report>("report");

export function reportPlace(ports: GatePorts, { run, webhook }: Pick<DueReport, "run" | "webhook">): Place<Report> {
  const key = { pk: REPORT + run, sk: `sent#${webhook}` };
  return { table: ports.runs, key, codec: SENT, fields: ({ isOver }) => (isOver ? ownedExpiry(ports) : {}) };
}

export interface Newest {
  readonly run: string;
  readonly position: Position;
}

/** The newest run that has reported under one name on a commit, or to one environment. */
export function newestPlace(ports: GatePorts, ...names: readonly string[]): Place<Newest> {
  const key = { pk: `github#${digest(...names)}`, sk: "newest" };
  return { table: ports.runs, key, codec: codec("newest report"), fields: () => ownedExpiry(ports) };
}

/** A delivery that GitHub tried to make, and that Belay does not have. */
export interface Missed {
  readonly firstTriedAt: number;
  readonly askedAt?: number;
}

/** GitHub keeps deliveries for three days, and Enterprise Server for seven. */
const MISSED_MS = 8 * 86_400_000;

/** It lies where the delivery will, so that ingress may read it. */
export function missedPlace(ports: InboxPorts, ref: string): Place<Missed> {
  const key = { pk: deliveryKey(ref).pk, sk: "missed" };
  const fields: Place<Missed>["fields"] = ({ firstTriedAt }) => expiry(firstTriedAt + MISSED_MS);
  return { table: ports.inbox, key, codec: codec("missed delivery"), fields };
}
