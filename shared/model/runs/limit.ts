/** What a limit has given out, and to whom it can give more. G12 rests on this one record, which changes only by swaps. */

import type { LimitSpec } from "../app/manifest.ts";
import { LIMITS } from "../limits.ts";
import type { Timing } from "../timing.ts";
import type { Unit } from "./cell.ts";
import type { Run } from "./run.ts";

/** One attempt's request to start under a limit. */
export interface Ticket extends Unit {
  /** The attempt's executor id. */
  readonly id: string;
  readonly attempt: number;
  readonly run: string;
  readonly generation: number;
  readonly workflow: string;
  /** Only to show, so it is cut short. */
  readonly key?: string;
  /** When it asked. For a holder, it is when it got its place. */
  readonly at: number;
  /** Its task has a place already, and asks only for one of the limit's starts. */
  readonly hasPlace?: true;
}

const SHOWN_KEY_LENGTH = 120;

/** The part of a ticket that says whose it is. */
export function holderOf({
  id,
  generation,
  workflow,
  key,
}: Run): Pick<Ticket, "run" | "generation" | "workflow" | "key"> {
  return { run: id, generation, workflow, key: key?.slice(0, SHOWN_KEY_LENGTH) };
}

/**
 * A start that counts against the rate. It counts from when its attempt is claimed, which can be long after the grant.
 * Until that time is known it is the attempt's id, with the earliest time at which the claim can be.
 */
export type Start = number | { readonly id: string; readonly notBefore: number };

export interface Limit {
  /** As last deployed. It goes on applying if a deploy removes the limit. */
  readonly spec: LimitSpec;
  readonly holders: readonly Ticket[];
  readonly starts: readonly Start[];
  /** Granted, and their runs may not have heard of it yet. */
  readonly untold: readonly Ticket[];
  /** When it must be looked at though nothing is given back. */
  readonly dueAt?: number;
}

export function emptyLimit(spec: LimitSpec): Limit {
  return { spec, holders: [], starts: [], untold: [] };
}

/** The time after which a start no longer counts, or, for one that is not known to be claimed, the earliest such time. */
function lapseOf({ spec }: Limit, start: Start, skew: number): number {
  return (typeof start === "number" ? start : start.notBefore) + (spec.rate?.perMs ?? 0) + skew;
}

/** The starts that still count against the rate. One of unknown time always does. */
function countingStarts(limit: Limit, now: number, skew: number): Start[] {
  return limit.starts.filter((start) => typeof start !== "number" || lapseOf(limit, start, skew) > now);
}

/** How many more tickets could be granted now: `places` of those that need a place, and `starts` in all. */
export function roomIn(limit: Limit, now: number, skew: number): { places: number; starts: number } {
  const { max = Infinity, rate } = limit.spec;
  const counting = countingStarts(limit, now, skew);
  // A start of unknown time takes ten times the space of the others, so the record holds only so many.
  const unknown = unknownStarts(limit).length;
  const starts = rate ? Math.max(0, Math.min(rate.starts - counting.length, LIMITS.places - unknown)) : Infinity;
  return { places: Math.max(0, Math.min(max - limit.holders.length, starts)), starts };
}

export function isGranted({ holders, untold }: Limit, { id }: Ticket): boolean {
  return holders.some((holder) => holder.id === id) || untold.some((ticket) => ticket.id === id);
}

/** Grants what it can, in the order given. A ticket that waits for a place holds up only others that need one. */
export function grant(before: Limit, waiting: readonly Ticket[], now: number, skew: number): Limit {
  const { max, rate } = before.spec;
  let { places, starts } = roomIn(before, now, skew);
  const granted = waiting.filter((ticket) => {
    if (isGranted(before, ticket) || starts <= 0 || (!ticket.hasPlace && places <= 0)) return false;
    starts--;
    if (!ticket.hasPlace) places--;
    return true;
  });
  if (granted.length === 0) return before;
  const placed = max === undefined ? [] : granted.filter(({ hasPlace }) => !hasPlace);
  return {
    ...before,
    holders: [...before.holders, ...placed.map((ticket) => ({ ...ticket, at: now }))],
    starts: [...countingStarts(before, now, skew), ...(rate ? granted.map(({ id }) => ({ id, notBefore: now })) : [])],
    untold: [...before.untold, ...granted],
  };
}

/** When the rate next lets one of these tickets start. Undefined if they wait only for places, or there are none. */
export function nextStartAt(limit: Limit, waiting: readonly Ticket[], now: number, timing: Timing): number | undefined {
  const hasFreePlace = limit.holders.length < (limit.spec.max ?? Infinity);
  if (!waiting.some(({ hasPlace }) => hasPlace || hasFreePlace)) return undefined;
  if (unknownStarts(limit).length >= LIMITS.places) return now + timing.retry;
  const lapses = limit.starts.map((start) => [start, lapseOf(limit, start, timing.skew)] as const);
  // A known start that has lapsed makes no room by lapsing. An unknown one that may have is worth checking at once.
  const times = lapses.flatMap(([start, at]) => (at > now ? at : typeof start === "number" ? [] : now));
  return times.length === 0 ? now : times.reduce((soonest, at) => Math.min(soonest, at));
}

function unknownStarts({ starts }: Limit): Exclude<Start, number>[] {
  return starts.filter((start) => typeof start !== "number");
}

/** The attempts whose claims are worth reading: those that are over, those that may have lapsed, and any surplus. */
export function startsToCheck(limit: Limit, over: readonly string[], now: number, timing: Timing): string[] {
  const unknown = unknownStarts(limit).sort((a, b) => a.notBefore - b.notBefore);
  const isCrowded = unknown.length >= LIMITS.places / 2;
  const oldest = unknown
    .slice(0, timing.slice)
    .filter((start) => isCrowded || lapseOf(limit, start, timing.skew) <= now);
  return unknown.filter((start) => over.includes(start.id) || oldest.includes(start)).map(({ id }) => id);
}

/** Frees the places of these tickets. Their starts go on counting. */
export function takeBack(limit: Limit, ids: ReadonlySet<string>): Limit {
  const others = (tickets: readonly Ticket[]): Ticket[] => tickets.filter(({ id }) => !ids.has(id));
  const [holders, untold] = [others(limit.holders), others(limit.untold)];
  const isSame = holders.length === limit.holders.length && untold.length === limit.untold.length;
  return isSame ? limit : { ...limit, holders, untold };
}

/** What has become of the attempts whose starts were of unknown time. `never` has ended without being claimed. */
export type Claims = ReadonlyMap<string, Claim>;

export type Claim = { readonly at: number } | { readonly notBefore: number } | "never";

export function withClaims(limit: Limit, claims: Claims): Limit {
  if (!unknownStarts(limit).some(({ id }) => claims.has(id))) return limit;
  const starts = limit.starts.flatMap((start): Start[] => {
    if (typeof start === "number") return [start];
    const claim = claims.get(start.id);
    if (claim === undefined) return [start];
    if (claim === "never") return [];
    return ["at" in claim ? Math.max(claim.at, start.notBefore) : { ...start, ...claim }];
  });
  return { ...limit, starts };
}

/** A resource's place passes to the run that takes the resource over. */
export function handOver(limit: Limit, id: string, to: Omit<Ticket, "id" | "at">): Limit {
  if (!limit.holders.some((holder) => holder.id === id && holder.run !== to.run)) return limit;
  return {
    ...limit,
    holders: limit.holders.map((holder) => (holder.id === id ? { ...to, id, at: holder.at } : holder)),
    untold: limit.untold.filter((ticket) => ticket.id !== id),
  };
}
