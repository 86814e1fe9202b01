/**
 * A push's time is coarse or missing, but its commits say which push it follows. Ingress compares each push with the
 * last few on its ref, and gives one that is out of place the times of its neighbour, a millisecond apart. From then on
 * it is ordered like any other delivery. Comparing commits later would not do: a ref can come back to an old commit.
 */
import { rankOf, type Times } from "./position.ts";
import type { Push } from "./sources/scheme.ts";

export interface PlacedPush extends Push {
  /** Of its delivery. */
  readonly ref: string;
  readonly times: Times;
}

export const PUSHES_REMEMBERED = 20;

const rank = (times: Times): string => rankOf(times, "");

function leadsTo(earlier: Push | undefined, later: Push | undefined): boolean {
  return earlier?.after !== undefined && earlier.after === later?.before;
}

/** The latest pushes in their order, with this one among them. */
export function withPush(known: readonly PlacedPush[], push: PlacedPush): PlacedPush[] {
  const placed = { ...push, times: timesAmong(known, push) };
  const before = known.filter(({ times }) => rank(times) <= rank(placed.times));
  // A full list drops its oldest push, but never this one, because its delivery may be tried again.
  const dropped = known.length < PUSHES_REMEMBERED ? 0 : 1;
  return [...before.slice(dropped), placed, ...known.slice(Math.max(before.length, dropped))];
}

function timesAmong(known: readonly PlacedPush[], push: PlacedPush): Times {
  const { previous, next } = neighboursOf(known, push);
  const own = rank(push.times);
  if (next && own >= rank(next.times)) return { ...next.times, receivedAt: next.times.receivedAt - 1 };
  if (previous && own <= rank(previous.times)) return { ...previous.times, receivedAt: previous.times.receivedAt + 1 };
  return push.times;
}

function neighboursOf(known: readonly PlacedPush[], push: PlacedPush): { previous?: PlacedPush; next?: PlacedPush } {
  // A forced push can go back to any commit, so the pushes that once started from there are no guide.
  const awaitsIt = (later: PlacedPush, at: number): boolean =>
    !push.forced &&
    leadsTo(push, later) &&
    !leadsTo(known[at - 1], later) &&
    (at > 0 || known.length < PUSHES_REMEMBERED);
  const gap = known.findLastIndex((later, at) => awaitsIt(later, at) && leadsTo(known[at - 1], push));
  if (gap >= 0) return { previous: known[gap - 1], next: known[gap] };

  const [from, to] = [known.findLastIndex((earlier) => leadsTo(earlier, push)), known.findLastIndex(awaitsIt)];
  const [previous, next] = [known[from], known[to]];
  if (!previous || !next || from < to) return { previous: previous?.forced ? undefined : previous, next };
  // The commits make a circle, so the times decide. If those are equal, it was the forced push that closed the circle.
  const { sentAt } = push.times;
  return previous.forced && sentAt !== undefined && sentAt === next.times.sentAt ? { next } : {};
}
