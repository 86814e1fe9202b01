import { sortable } from "../../model/deliveries/position.ts";
import { type Attempt, type AttemptRef, claimedAttempt, openStopOrder, visitDueAt } from "../../model/runs/attempt.ts";
import type { LogLine } from "../../model/runs/calls.ts";
import type { Cell } from "../../model/runs/cell.ts";
import { type ContainerProgress, tookTooManyOutputs } from "../../model/runs/container.ts";
import { assertAttemptChange } from "../../model/runs/invariants.ts";
import { ATTEMPT_KINDS, isRemote } from "../../model/runs/kinds.ts";
import { ENDED_TASK_STATES, STOP_CAUSES } from "../../model/states.ts";
import { PREFIX } from "../../model/topology.ts";
import type { GatePorts, Key } from "../ports.ts";
import { type Codec, known } from "./codec.ts";
import { dueFields, idIn, listAt, under } from "./indexes.ts";
import { decode, encode, ownedExpiry, type Place, read, revise, type Stored } from "./records.ts";

/** A container's `letThrough` is stored as `admitted`. */
interface PackedAttempt extends Omit<Attempt, "container"> {
  readonly container?: Omit<ContainerProgress, "letThrough"> & { readonly admitted?: true };
}

export const ATTEMPT: Codec<Attempt> = {
  name: "attempt",
  // Readers of format 1 would retry a final ending or too soon, could let in the task of an abandoned launch, and would take a
  // container whose last output was refused for a success.
  formatOf: ({ end, container }) =>
    end?.final || end?.retryAfter || container?.failedLaunches || tookTooManyOutputs(container) ? 2 : 1,
  check({ kind, end, stop, orphan }: PackedAttempt) {
    known("kind", kind, ATTEMPT_KINDS);
    known("state", end?.state, ENDED_TASK_STATES);
    for (const order of [stop, orphan]) known("stop order", order?.cause, STOP_CAUSES);
  },
  pack(attempt): PackedAttempt {
    if (!attempt.container) return attempt;
    const { letThrough, ...container } = attempt.container;
    return { ...attempt, container: { ...container, admitted: letThrough } };
  },
  unpack(attempt: PackedAttempt) {
    if (!attempt.container) return attempt;
    const { admitted, ...container } = attempt.container;
    return { ...attempt, container: { ...container, letThrough: admitted } };
  },
};

const LOG: Codec<readonly LogLine[]> = { name: "log" };

/** Remote work that has a stop order is in the `list` index under this name, by the time of its next visit. */
const STOPS = "stops";

/** An approval that waits is in the `list` index under this name. */
export const APPROVALS = "approvals";

/** An attempt has a partition of its own, which also holds its logs. */
export function attemptKey(id: string): Key {
  return { pk: PREFIX.attempt + id, sk: "attempt" };
}

function attemptPlace(ports: GatePorts, id: string): Place<Attempt> {
  return {
    table: ports.runs,
    key: attemptKey(id),
    codec: ATTEMPT,
    fields: (attempt) => {
      const { orphan, nextAt = 0 } = attempt;
      const stopAt =
        isRemote(attempt) && openStopOrder(attempt) ? (visitDueAt(attempt, ports.timing.skew) ?? 0) : undefined;
      return {
        // No run watches an orphaned job, so it is due by itself.
        ...dueFields(id, orphan && Math.max(nextAt, ports.clock.now()) + ports.timing.recheck),
        ...(orphan ? {} : ownedExpiry(ports)),
        ...(stopAt === undefined ? {} : { list: STOPS, listAt: listAt(stopAt, id) }),
        ...(attempt.wait?.question && !attempt.end
          ? { list: APPROVALS, listAt: listAt(attempt.startedAt ?? 0, id) }
          : {}),
      };
    },
  };
}

export function readAttempt(ports: GatePorts, id: string): Promise<Stored<Attempt> | undefined> {
  return read(attemptPlace(ports, id));
}

/** By executor id. An attempt has no record while it is queued, nor at first if the claim is in its cell. */
export async function readAttempts(ports: GatePorts, ids: readonly string[]): Promise<Map<string, Stored<Attempt>>> {
  const items = ids.length === 0 ? [] : await ports.runs.getMany(ids.map(attemptKey));
  return new Map(items.map((item) => decode(ATTEMPT, item)).map((stored) => [stored.value.id, stored]));
}

/** For an attempt that has no record: what its cell's claim says of it, at the revision that a first write expects. */
export function unwritten(ref: AttemptRef, { claim }: Cell): Stored<Attempt> | undefined {
  return claim && { value: claimedAttempt(ref, claim), rev: 0 };
}

/** Changes an attempt, which is blank if it has no record yet. Whoever writes first creates it. */
export function reviseAttempt(
  ports: GatePorts,
  ref: AttemptRef,
  seen: Stored<Attempt> | undefined,
  decide: (attempt: Attempt) => Attempt,
): Promise<Stored<Attempt>> {
  const blank: Attempt = { ...ref, createdAt: ports.clock.now() };
  return revise(ports, attemptPlace(ports, ref.id), seen, (current = blank) => {
    const next = decide(current);
    assertAttemptChange(current, next);
    // A `nextAt` of 0 asks for a visit at once, and `calledAt` keeps when that was asked.
    const isCalled =
      isRemote(next) && next.nextAt === 0 && next !== current && (current.nextAt !== 0 || next.lease?.until === 0);
    return isCalled ? { ...next, calledAt: ports.clock.now() } : next;
  });
}

/** Lists remote work whose timeout has come. Its next write takes it off the list, unless that gives it a stop order. */
export async function listWithStops(ports: GatePorts, { value, rev }: Stored<Attempt>, since: number): Promise<void> {
  await ports.runs.update(attemptKey(value.id), { set: { list: STOPS, listAt: listAt(since, value.id) } }, { rev });
}

/** Remote work whose stop order has needed a visit since `time` or earlier, the oldest first. `entry` changes at each visit. */
export async function stopsDueBy(
  ports: GatePorts,
  time: number,
  limit: number,
): Promise<{ executorId: string; entry: string }[]> {
  const entries = await ports.runs.query({ index: "list", partition: STOPS, to: sortable(time), limit });
  return entries.map((item) => ({ executorId: idIn(item.pk), entry: item.listAt as string }));
}

export async function appendLogs(
  ports: GatePorts,
  id: string,
  batch: string,
  lines: readonly LogLine[],
): Promise<void> {
  const key = { pk: attemptKey(id).pk, sk: `log#${listAt(lines[0]?.at ?? 0, batch)}` };
  await ports.runs.put(encode(LOG, key, lines, ownedExpiry(ports)));
}

export async function readLogs(ports: GatePorts, id: string): Promise<LogLine[]> {
  const items = await ports.runs.query({ partition: attemptKey(id).pk, ...under("log#") });
  return items.flatMap((item) => decode(LOG, item).value);
}
