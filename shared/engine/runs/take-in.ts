/**
 * Gets an attempt's end into its run's header.
 *
 * In a narrow run the executor makes the step itself. In a wide one, hundreds of executors would all swap one header, and
 * nearly all would lose. There each adds its attempt to a short list, of which there is one for each `timing.gather`.
 * The first on a list waits for the others, and makes one step for all. If it dies, the run's recheck finds them.
 */
import type { Attempt } from "../../model/runs/attempt.ts";
import type { Header } from "../../model/runs/cancel.ts";
import type { Run } from "../../model/runs/run.ts";
import { widthOf } from "../../model/runs/sharing.ts";
import type { Key, Ports } from "../ports.ts";
import { expiry, type Stored } from "../store/records.ts";
import { readHeader } from "../store/runs.ts";
import { advance, advanceById } from "./advance.ts";
import { shortId } from "./reconcile-attempts.ts";

/** It keeps a list within one write unit, and a run within 1,000 ends a second. */
const PER_LIST = 100;

/** How many full or closed lists an executor passes before it makes the step itself. */
const MAX_LISTS = 25;

const LIST_FORMAT = 1;
const LIST_LIFE_MS = 3_600_000;

export function isWide(ports: Ports, run: Run): boolean {
  return widthOf(run) > ports.timing.wide;
}

/** `seen` is the header as the executor last saw it, if that may still be current. */
export async function takeIn(ports: Ports, known: Stored<Attempt>, seen: Header | undefined): Promise<void> {
  const { run, id } = known.value;
  const header = seen ?? (await readHeader(ports, run));
  if (!header) return;
  if (!isWide(ports, header.run)) return advance(ports, header, { known });
  const ended = await gather(ports, run, shortId(id));
  if (ended) await advanceById(ports, run, { known, ended });
}

/** Joins a list. For the first on it, this gives the whole list once its time is over. */
async function gather(ports: Ports, run: string, me: string): Promise<ReadonlySet<string> | undefined> {
  const { gather: period } = ports.timing;
  const now = ports.clock.now();
  const first = Math.floor(now / period);
  const set = { ...expiry(now + LIST_LIFE_MS), format: LIST_FORMAT };
  const join = { append: { ended: [me] }, increment: { count: 1 }, set };

  for (let number = first; number < first + MAX_LISTS; number++) {
    const key: Key = { pk: `ends#${run}#${number}`, sk: "ends" };
    const result = await ports.runs.update(key, join, { count: { atMost: PER_LIST - 1 } });
    // A refused write can be the SDK's repeat of one that got in.
    const list = ((result.kind === "written" ? result.item : result.current)?.ended ?? []) as readonly string[];
    if (!list.includes(me)) continue;
    if (list[0] !== me) return undefined;

    await ports.clock.sleep((number + 1) * period - ports.clock.now());
    // Closing the list and reading it are one write, so whoever comes later is refused and joins the next.
    const closed = await ports.runs.update(key, { set: { ...set, count: PER_LIST } });
    return new Set(closed.kind === "written" ? (closed.item.ended as readonly string[]) : list);
  }
  return new Set([me]);
}
