/**
 * A run that has ended can still own a resource or hold a limit's place. It then sleeps, and looks at them again only when
 * it is asked to. Such a review makes it look at once and again a recheck later, so one that is asked for just before a
 * write covers that write even if its writer crashes.
 */

import type { Header } from "../../model/runs/cancel.ts";
import { isOfCleanup, type Leak } from "../../model/runs/leak.ts";
import { forAll } from "../for-all.ts";
import type { Ports } from "../ports.ts";
import { sendHints } from "../send-hints.ts";
import { resolveLeak } from "../store/leaks.ts";
import { read } from "../store/records.ts";
import { postReview, readHeader } from "../store/runs.ts";
import { slotPlace } from "../store/slots.ts";

/** Makes a run's step at once, in place of a hint. */
export type LookNow = (header: Header) => Promise<void>;

/** It does nothing, and gives false, if the run has neither a resource nor a place. */
export async function askForReview(ports: Ports, run: string, lookNow?: LookNow): Promise<boolean> {
  const header = await postReview(ports, run);
  if (!header) return false;
  const now = { kind: "run", run } as const;
  const again = { ...now, at: ports.clock.now() + ports.timing.recheck };
  await Promise.all([lookNow?.(header), sendHints(ports, lookNow ? [again] : [now, again])]);
  return true;
}

/**
 * Resolves a leak, and has its run give up whatever it kept for that leak's sake. `caller` is the run whose step this is,
 * which needs no review.
 */
export async function closeLeak(ports: Ports, leak: Leak, actor: string, caller?: string): Promise<void> {
  const ancestors = leak.ancestors ?? (await ancestorsOf(ports, leak.attempt.run));
  const runs = [leak.attempt.run, ...ancestors].filter((run) => run !== caller);
  await forAll(runs, (run) => postReview(ports, run));
  await resolveLeak(ports, leak, actor);
  await forAll(runs, async (run) => {
    await askForReview(ports, run);
    if (!isOfCleanup(leak)) await wakeSuccessor(ports, run);
  });
}

/** The run that holds the key of an owner, or of a former one, may be waiting to set up until that one's leak is resolved. */
async function wakeSuccessor(ports: Ports, owner: string): Promise<void> {
  const run = (await readHeader(ports, owner))?.run;
  if (run?.keeps === undefined) return;
  const holder = (await read(slotPlace(ports, run)))?.value.holder;
  if (holder && holder.id !== owner) await sendHints(ports, [{ kind: "run", run: holder.id }]);
}

/** The run's parent, that one's parent and so on. A child's leak also counts against the tasks that called it. */
export async function ancestorsOf(ports: Ports, id: string): Promise<string[]> {
  const parent = (await readHeader(ports, id))?.run.parent;
  return parent ? [parent.run, ...(await ancestorsOf(ports, parent.run))] : [];
}
