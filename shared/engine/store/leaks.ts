import { childIdOf } from "../../model/runs/attempt.ts";
import { CALLBACK } from "../../model/runs/cell.ts";
import { LEAK_KINDS, type Leak } from "../../model/runs/leak.ts";
import type { Run } from "../../model/runs/run.ts";
import { PREFIX } from "../../model/topology.ts";
import type { GatePorts, Item, Key, Ports } from "../ports.ts";
import { sendHints } from "../send-hints.ts";
import { ATTEMPT, attemptKey } from "./attempts.ts";
import { type Codec, known } from "./codec.ts";
import { leakIdsOf } from "./ids.ts";
import { dueFields, listAt } from "./indexes.ts";
import { decode, expiry, type Place, read, revise } from "./records.ts";
import { storeDeployed } from "./releases.ts";
import { headerOf, runKey } from "./runs.ts";

/** Leaks are in the runs table's `list` index under these two partitions, which are not sharded. */
export const LEAK_LISTS = { open: "leaks#open", resolved: "leaks#resolved" } as const;

export const LEAK: Codec<Leak> = {
  name: "leak",
  // A writer of format 1 would take the leak out of the due index, and `onLeak` would never be called.
  formatOf: ({ notice }) => (notice ? 2 : 1),
  check: ({ kind }: Leak) => known("kind", kind, LEAK_KINDS),
};

/** An open leak never expires. */
export function leakPlace(ports: GatePorts, id: string): Place<Leak> {
  return {
    table: ports.runs,
    key: { pk: PREFIX.leak + id, sk: "leak" },
    codec: LEAK,
    fields: ({ resolved, createdAt, notice }) => ({
      ...dueFields(id, notice?.dueAt),
      list: resolved ? LEAK_LISTS.resolved : LEAK_LISTS.open,
      listAt: listAt(createdAt, id),
      ...(resolved ? expiry(resolved.at + ports.retentionMs) : {}),
    }),
  };
}

/** Those with these ids, and those of the tasks of any child that one of these attempts has started, at any depth. */
export async function readOpenLeaks(ports: GatePorts, ids: readonly string[]): Promise<Leak[]> {
  if (ids.length === 0) return [];
  const keysOf = (id: string): Key[] => [leakPlace(ports, id).key, runKey(childIdOf(id)), attemptKey(id)];
  const items = await ports.runs.getMany([...new Set(ids)].flatMap(keysOf));
  const found = (kind: string): Item[] => items.filter(({ sk }) => sk === kind);
  const leaks = found("leak").map((item) => decode(LEAK, item).value);
  const children = found("run").map((item) => headerOf(item).run);
  const tasksOf = (child: Run): string[] => [...child.tasks.keys()].filter((id) => id !== CALLBACK);
  const attempts = found("attempt").map((item) => decode(ATTEMPT, item).value);
  const withoutChild = attempts.filter(({ id }) => !children.some((child) => child.id === childIdOf(id)));
  const below = [
    ...children.flatMap((child) => leakIdsOf(child, tasksOf(child))),
    ...withoutChild.flatMap(({ childLeaks = [] }) => childLeaks),
  ];
  return [...leaks.filter(({ resolved }) => !resolved), ...(await readOpenLeaks(ports, below))];
}

/** A record that exists stands, unless `reopen` is set or this leak is of a later attempt. An open one keeps its age. */
export async function recordLeak(ports: Ports, leak: Leak, reopen = false): Promise<void> {
  const { id: release, manifest } = ports.deployed;
  const notice = manifest.hasOnLeak && { release, failures: 0, dueAt: ports.clock.now() };
  if (notice) await storeDeployed(ports);
  const { value } = await revise(ports, leakPlace(ports, leak.id), undefined, (recorded) =>
    recorded && !reopen && recorded.attempt.number >= leak.attempt.number
      ? recorded
      : {
          key: recorded?.key,
          ancestors: recorded?.ancestors,
          ...leak,
          createdAt: recorded && !recorded.resolved ? recorded.createdAt : leak.createdAt,
          retriedAt: recorded?.retriedAt,
          notice: recorded && !recorded.resolved ? recorded.notice : notice,
        },
  );
  if (value.notice) await sendHints(ports, [{ kind: "leak", id: leak.id }]);
  if (!value.resolved) ports.telemetry.metric("leaks.recorded", 1);
}

/** It writes the leak as resolved even if it has no record yet, so a slower `recordLeak` cannot open it. */
export async function resolveLeak(ports: GatePorts, leak: Leak, by: string): Promise<void> {
  const place = leakPlace(ports, leak.id);
  const seen = await read(place);
  const resolved = { at: ports.clock.now(), by };
  await revise(ports, place, seen, (recorded = leak) =>
    recorded.resolved || recorded.attempt.number > leak.attempt.number ? recorded : { ...recorded, resolved },
  );
}
