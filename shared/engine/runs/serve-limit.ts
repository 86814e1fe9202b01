/**
 * Gives a limit's free places and starts to those who wait for them (G12).
 *
 * Whoever joins a line or returns a ticket writes an item of its own, and then serves the limit: it reads those items and
 * swaps the limit's record. The loser of a swap reads them again. So no ticket waits beside a free place, and nothing
 * need look at a full limit. A caller can stop once two others have swapped, since the second has read its items.
 *
 * A grant is a swap of the limit, then mail to the run, then a swap that notes the mail. The limit is due in between.
 */
import { findLimit, type LimitSpec } from "../../model/app/manifest.ts";
import type { Header } from "../../model/runs/cancel.ts";
import type { Hint } from "../../model/runs/hints.ts";
import {
  type Claim,
  type Claims,
  emptyLimit,
  grant,
  isGranted,
  type Limit,
  nextStartAt,
  roomIn,
  startsToCheck,
  type Ticket,
  takeBack,
  withClaims,
} from "../../model/runs/limit.ts";
import { wantsTicket } from "../../model/runs/places.ts";
import type { Run } from "../../model/runs/run.ts";
import { forAll } from "../for-all.ts";
import type { Ports } from "../ports.ts";
import { sendHints } from "../send-hints.ts";
import { readAttempts } from "../store/attempts.ts";
import { forgetReturn, LIMIT, leaveLine, limitPlace, readLine, readReturns } from "../store/limits.ts";
import { commit, contention, decode, read, type Stored, swapOf } from "../store/records.ts";
import { postMail, readHeader } from "../store/runs.ts";
import { familyOf, readSlots, resourcesIn } from "./family.ts";

/** Each round grants at most a slice. What is left after these goes to a hint. */
const ROUNDS = 3;

/** For a caller with a change of its own, which no other can make for it. It pauses for longer each time. */
const MAX_LOSSES = 30;
const PAUSE_MS = 25;

export interface Serving {
  /** The limit as the caller knows it, which counts only if it is neither deployed nor stored. */
  readonly own?: LimitSpec;
  readonly change?: (limit: Limit) => Limit;
  /** The run whose step this is. If it is given mail, it gets its new header back and no hint. */
  readonly caller?: string;
}

export async function serveLimit(ports: Ports, name: string, serving: Serving = {}): Promise<Header | undefined> {
  const first = await read(limitPlace(ports, name));
  const own = first?.value.spec ?? serving.own;
  if (!own) return undefined;
  const hints: Hint[] = [];
  let [stored, next] = [first, serving];
  let callersHeader: Header | undefined;
  try {
    for (let round = 1; ; round++) {
      const swapped = await swapLimit(ports, own, stored, next);
      if (!swapped) return callersHeader;
      stored = swapped.stored;
      const { untold, dueAt } = stored.value;
      if (untold.length + swapped.served.length + swapped.returns.length === 0) {
        if (dueAt !== undefined && dueAt !== first?.value.dueAt) hints.push({ kind: "limit", name, at: dueAt });
        return callersHeader;
      }
      if (round > ROUNDS) {
        hints.push({ kind: "limit", name });
        return callersHeader;
      }

      const [{ headers, unwanted }] = await Promise.all([
        tell(ports, untold),
        forAll(swapped.served, (ticket) => leaveLine(ports, name, ticket)),
        forAll(swapped.returns, (id) => forgetReturn(ports, name, id)),
      ]);
      for (const header of headers) {
        if (header.run.id === serving.caller) callersHeader = header;
        else hints.push({ kind: "run", run: header.run.id });
      }
      const withTold = (limit: Limit): Limit => {
        // A ticket that is no longer untold may have passed to another run, which does want it.
        const freed = takeBack(limit, new Set(limit.untold.map(({ id }) => id).filter((id) => unwanted.includes(id))));
        const left = freed.untold.filter(({ id }) => !untold.some((told) => told.id === id));
        return left.length === freed.untold.length ? freed : { ...freed, untold: left };
      };
      const claims = await readClaims(ports, stored.value, unwanted);
      next = { change: (limit) => withClaims(withTold(limit), claims) };
    }
  } finally {
    await sendHints(ports, hints);
  }
}

interface Swapped {
  readonly stored: Stored<Limit>;
  /** The tickets that are still in a line though they have been granted, and the returns that it has taken in. */
  readonly served: readonly Ticket[];
  readonly returns: readonly string[];
}

/** Undefined if others have done the work. */
async function swapLimit(
  ports: Ports,
  own: LimitSpec,
  seen: Stored<Limit> | undefined,
  { change = (limit) => limit }: Serving,
): Promise<Swapped | undefined> {
  const { skew, slice, recheck } = ports.timing;
  const place = limitPlace(ports, own.name);
  for (let losses = 0, stored = seen; losses < MAX_LOSSES; losses++) {
    const before = stored?.value ?? emptyLimit(own);
    const spec = findLimit(ports.deployed.manifest, own.name) ?? before.spec;
    const changed = change(before);
    if (changed === before && (stored?.rev ?? 0) >= (seen?.rev ?? 0) + 2) return undefined;
    const returns = await readReturns(ports, own.name);
    const limit = withClaims(
      takeBack({ ...changed, spec }, new Set(returns)),
      await readClaims(ports, changed, returns),
    );

    // One ticket more than there is room for shows whether any is left waiting.
    const room = roomIn(limit, ports.clock.now(), skew);
    const [forPlaces, forStarts] = await Promise.all([
      readLine(ports, own.name, "place", Math.min(room.places + 1, slice)),
      readLine(ports, own.name, "start", Math.min(room.starts + 1, slice)),
    ]);
    const waiting = [...forPlaces, ...forStarts].sort((a, b) => a.at - b.at);
    const now = ports.clock.now();
    const granted = grant(limit, waiting, now, skew);
    const served = waiting.filter((ticket) => isGranted(granted, ticket));
    const isMidway = granted.untold.length + served.length + returns.length > 0;
    const value = { ...granted, dueAt: isMidway ? now + recheck : nextStartAt(granted, waiting, now, ports.timing) };

    const rev = stored?.rev ?? 0;
    const { won, current } = await commit(ports.runs, swapOf(ports, place, value, rev));
    if (won) return { stored: { value, rev: rev + 1 }, served, returns };
    stored = current && decode(LIMIT, current);
    if (losses > 1)
      await ports.clock.sleep(PAUSE_MS * losses * (Number.parseInt(ports.random.token()[0] ?? "", 16) / 16));
  }
  throw contention(`the limit ${own.name}`);
}

/** Reads when attempts began, for the rate's starts whose time is unknown and matters now. Those `over` will never begin. */
async function readClaims(ports: Ports, limit: Limit, over: readonly string[]): Promise<Claims> {
  const now = ports.clock.now();
  const ids = startsToCheck(limit, over, now, ports.timing);
  const attempts = await readAttempts(ports, ids);
  return new Map(
    ids.map((id): [string, Claim] => {
      const { startedAt, end } = attempts.get(id)?.value ?? {};
      if (startedAt !== undefined) return [id, { at: startedAt }];
      return [id, end || over.includes(id) ? "never" : { notBefore: now }];
    }),
  );
}

/** Posts each run its grants. A ticket is `unwanted` if its attempt was stopped meanwhile, and that never changes back. */
async function tell(ports: Ports, tickets: readonly Ticket[]): Promise<{ headers: Header[]; unwanted: string[] }> {
  const headers: Header[] = [];
  const unwanted: string[] = [];
  const nameOf = ({ run, generation }: Ticket): string => `${run} ${generation}`;
  await forAll([...new Map(tickets.map((ticket) => [nameOf(ticket), ticket])).values()], async (one) => {
    const theirs = tickets.filter((ticket) => nameOf(ticket) === nameOf(one));
    const mail = theirs.map(({ task, item, attempt }) => ({ kind: "grant", unit: { task, item }, attempt }) as const);
    const posted = await postMail(ports, { id: one.run, generation: one.generation }, mail);
    if (posted) headers.push(posted);
    const run = (posted ?? (await readHeader(ports, one.run)))?.run;
    const spare = theirs.filter((ticket) => !run || !wantsTicket(run, ticket)).map(({ id }) => id);
    const kept = run?.owned && spare.length > 0 ? await placesOfResources(ports, run) : [];
    unwanted.push(...spare.filter((id) => !kept.includes(id)));
  });
  return { headers, unwanted };
}

/** A resource keeps its place when another run takes it over, so that place is wanted though this run has forgotten it. */
async function placesOfResources(ports: Ports, run: Run): Promise<string[]> {
  const resources = resourcesIn(await readSlots(ports, await familyOf(ports, run)));
  return resources.flatMap(({ owner, place }) => (place && owner.id !== run.id ? place.id : []));
}
