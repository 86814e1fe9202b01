/**
 * Finds the earliest stored delivery that a wait may take. Reading consumes nothing, so other waits find it too.
 *
 * A key can have any number of deliveries. A pass through them therefore goes a slice at a time, and the wait keeps its
 * place in its `Search`. A pass that finds nothing moves the start of the next pass up, but only to `timing.landing`
 * before it began: a delivery that was received after that may still have been on its way to the table.
 */
import { graphOf, upstreamOf } from "../../model/app/graph.ts";
import type { Condition, WorkflowSpec } from "../../model/app/manifest.ts";
import type { DeliveryHead } from "../../model/deliveries/delivery.ts";
import { rankOf } from "../../model/deliveries/position.ts";
import { matchesAny } from "../../model/deliveries/routing.ts";
import type { Search } from "../../model/runs/attempt.ts";
import { waitsFor } from "../../model/runs/kinds.ts";
import { cellsWhere, type Run, taskCell } from "../../model/runs/run.ts";
import { forAll } from "../for-all.ts";
import type { Ports } from "../ports.ts";
import { readAttempts } from "../store/attempts.ts";
import { readBlob } from "../store/blobs.ts";
import { placeInList } from "../store/deliveries.ts";
import { digest, executorId } from "../store/ids.ts";
import { type Candidate, conditionsOfWait, readCandidates } from "./candidates.ts";

/** How many payloads one wait reads side by side. */
const AT_ONCE = 10;

/** How many characters of a hash a wait keeps. They are enough to tell apart the deliveries that it remembers. */
const SHORT_REF = 12;

export interface Wait {
  readonly task: string;
  readonly key: string;
  readonly search: Search | undefined;
  /** A delivery has asked for this look. */
  readonly woken: boolean;
}

export type Found =
  /** `later` is the search with which to find it again soon, if the wait cannot take it yet. */
  | { readonly kind: "delivery"; readonly delivery: DeliveryHead; readonly later: Search }
  /** `search` is undefined if there is nothing new to remember. `asOf` is when the pass that found nothing began. */
  | { readonly kind: "nothing"; readonly search: Search | undefined; readonly asOf: number }
  | { readonly kind: "unfinished"; readonly search: Search };

export type Finder = (wait: Wait) => Promise<Found>;

const rank = ({ position, ref }: DeliveryHead): string => rankOf(position, ref);
const shortRef = ({ ref }: DeliveryHead): string => ref.slice(0, SHORT_REF);

/** For one step. Its waits share what they read, and together read about one slice of payloads. */
export function deliveryFinder(ports: Ports, run: Run, workflow: WorkflowSpec): Finder {
  const verdicts = new Map<string, Promise<boolean>>();
  const takenByTask = new Map<string, Promise<Set<string>>>();

  async function isFor(task: string, conditions: readonly Condition[], candidate: Candidate): Promise<boolean> {
    const { delivery, hasExpired } = candidate;
    const taken = takenByTask.get(task) ?? takenAlready(ports, run, workflow, task);
    takenByTask.set(task, taken);
    if ((await taken).has(delivery.ref) || (await hasExpired?.())) return false;
    return matchesAny(conditions, { ...delivery, payload: await readBlob(ports.inbox, delivery.payload) });
  }

  return async ({ task, key, search: stored, woken }) => {
    const now = ports.clock.now();
    const conditions = conditionsOfWait(ports, workflow, task);
    const hash = digest(JSON.stringify(conditions)).slice(0, SHORT_REF);
    const search: Search = stored?.conditions === hash ? stored : { conditions: hash, from: 0, rejected: [] };
    const { beganAt = now } = search.pass ?? {};
    const from = beganAt - ports.timing.landing;
    let { best, after } = search.pass ?? {};
    let { rejected } = search;

    const slice = await readCandidates(ports, run, key, conditions, { since: search.from, after });
    const unread = slice.candidates.filter(({ delivery }) => !rejected.includes(shortRef(delivery)));
    while (unread.length > 0) {
      const batch = unread.slice(0, AT_ONCE).filter(({ delivery }) => !best || rank(delivery) < rank(best));
      const nameOf = ({ delivery }: Candidate): string => `${task} ${delivery.ref}`;
      if (verdicts.size >= ports.timing.slice && !batch.every((candidate) => verdicts.has(nameOf(candidate)))) break;
      await forAll(batch, async (candidate) => {
        const verdict = verdicts.get(nameOf(candidate)) ?? isFor(task, conditions, candidate);
        verdicts.set(nameOf(candidate), verdict);
        const { delivery } = candidate;
        if (await verdict) best = best && rank(best) < rank(delivery) ? best : delivery;
        else if (delivery.position.receivedAt >= from) rejected = [...rejected, shortRef(delivery)];
      });
      after = placeInList((unread.splice(0, AT_ONCE).at(-1) as Candidate).delivery);
    }

    rejected = rejected.length > ports.timing.slice ? rejected.slice(-ports.timing.slice) : rejected;
    const again = search.pass && (search.pass.again || woken || undefined);
    if (unread.length > 0 || slice.after !== undefined) {
      const pass = {
        beganAt,
        pausedAt: pauseTime(search, now),
        after: unread.length > 0 ? after : slice.after,
        best,
        again,
      };
      return { kind: "unfinished", search: { ...search, rejected, pass } };
    }
    if (best) {
      const pass = { beganAt, pausedAt: now + ports.timing.retry * 5, after, best, again };
      return { kind: "delivery", delivery: best, later: { ...search, rejected, pass } };
    }
    const next: Search = { conditions: hash, from: Math.max(from, search.from), rejected };
    if (again) return { kind: "unfinished", search: withNewPass(next, now) };
    return { kind: "nothing", search: stored?.pass || after !== undefined ? next : undefined, asOf: beganAt };
  };
}

/** Makes the wait look again at its next step, which is then due at once. */
export function withNewPass(search: Search, now: number): Search {
  const pass = search.pass ? { ...search.pass, again: true as const } : { beganAt: now };
  return { ...search, pass: { ...pass, pausedAt: pauseTime(search, now) } };
}

/** The run's timer follows this time, and only a timer that moves sends a hint. So it differs from the last pause's. */
function pauseTime({ pass }: Search, now: number): number {
  return pass?.pausedAt === now ? now + 1 : now;
}

/** The deliveries that upstream waits took. For a cleared wait, also those that the run took before it was cleared. */
async function takenAlready(ports: Ports, run: Run, workflow: WorkflowSpec, task: string): Promise<Set<string>> {
  const graph = graphOf(workflow);
  const upstream = upstreamOf(graph, task);
  // A mark can overtake a wait's success, and the wait has then taken nothing.
  const ids = cellsWhere(run, ({ state, reason }) => state === "success" && reason !== "marked")
    .filter(({ unit }) => upstream.has(unit.task) && waitsFor(graph.tasks.get(unit.task)).length > 0)
    .map(({ unit, cell }) => executorId(run, unit, cell.attempt));
  if (taskCell(run, task).clearedAt !== undefined) {
    for (const { unit, cell } of cellsWhere(run, ({ spent }) => spent !== undefined)) {
      for (const number of cell.spent ?? []) ids.push(executorId(run, unit, number));
    }
  }
  const attempts = await readAttempts(ports, ids);
  return new Set([...attempts.values()].flatMap(({ value }) => value.wait?.took?.ref ?? []));
}
