/** How things stand between one webhook and GitHub's API: whose turn it is, how fast to go, and what has gone wrong. */
import type { JsonObject } from "../json.ts";
import type { Repository } from "./reply.ts";

export interface Pace {
  /** The least time between two writes. */
  readonly writeMs: number;
  /** What each read adds to the wait before reconciling goes on. */
  readonly readMs: number;
  /** The average time between writes that create something, once a burst of `CREATION_BURST` is spent. */
  readonly creationMs: number;
}

/**
 * GitHub allows an hour 5,000 requests and 500 creations, and a minute 80 creations. This pace comes to at most 2,400 reads
 * by reconciling and 400 creations, which leaves the rest to workflow code.
 */
export const PACE: Pace = { writeMs: 1_000, readMs: 1_500, creationMs: 12_000 };

const CREATION_BURST = 100;

export interface Pull {
  readonly repository: Repository;
  readonly number: number;
}

export const ROUND_STAGES = ["deliveries", "runs", "resources", "done"] as const;

/** One round of reconciling. Each stage goes through a list a page at a time, and works off what that page gave. */
export interface Round {
  readonly beganAt: number;
  readonly stage: (typeof ROUND_STAGES)[number];
  /** The next page of GitHub's deliveries, or of Belay's own list. */
  readonly page?: JsonObject;
  readonly before?: string;
  /** The oldest delivery that is still missing, which the next round must reach back to. */
  readonly missingSince?: number;
  /** One of those that are missing had already been asked for. */
  readonly isRefused?: boolean;
  readonly toRedeliver: readonly { readonly id: string; readonly guid: string }[];
  readonly toRead: readonly Pull[];
}

export interface Problem {
  /** What Belay was doing. */
  readonly doing: string;
  readonly message: string;
  readonly since: number;
  readonly at: number;
}

export interface Contact {
  /** One turn at a time calls GitHub. */
  readonly lease?: { readonly epoch: string; readonly until: number };
  readonly quietUntil: number;
  /** How many turns in a row have found GitHub out of order. */
  readonly failures: number;
  /** When the creations so far will have been paid for, at one each `creationMs`. */
  readonly paidAt: number;
  /** The latest time that a report which waits to create something has been given. */
  readonly lineEndsAt: number;
  readonly reconcileAt: number;
  readonly round?: Round;
  /** GitHub's deliveries from before this time need no further look. */
  readonly deliveriesSince: number;
  readonly problems: readonly Problem[];
}

export const NO_CONTACT: Contact = {
  quietUntil: 0,
  failures: 0,
  paidAt: 0,
  lineEndsAt: 0,
  reconcileAt: 0,
  deliveriesSince: 0,
  problems: [],
};

export function freeAt({ quietUntil, lease }: Contact): number {
  return Math.max(quietUntil, lease?.until ?? 0);
}

export function mayCreateAt({ paidAt }: Contact, { creationMs }: Pace): number {
  return paidAt - (CREATION_BURST - 1) * creationMs;
}

const MAX_PROBLEMS = 20;

/** A problem is shown once it has been met again this long after it first was. */
const PERSISTS_MS = 5 * 60_000;

/** Whatever still fails is tried again within this time, or within a round of reconciling. */
const FORGOTTEN_MS = 2 * 3_600_000;

export function currentProblems({ problems }: Contact, now: number, roundMs: number): Problem[] {
  return problems.filter(({ at }) => now - at < FORGOTTEN_MS + roundMs);
}

export function lastingProblems(contact: Contact, now: number, roundMs: number): Problem[] {
  return currentProblems(contact, now, roundMs).filter(({ since, at }) => at - since >= PERSISTS_MS);
}

/** Records how `doing` went: well, if there is no message. A full list keeps its oldest entries, so that they get to be shown. */
export function withResult(all: readonly Problem[], doing: string, message: string | undefined, at: number): Problem[] {
  const others = all.filter((problem) => problem.doing !== doing);
  if (message === undefined || others.length >= MAX_PROBLEMS) return others;
  return [...others, { doing, message, at, since: all.find((problem) => problem.doing === doing)?.since ?? at }];
}
