/** Concurrency per key: whether a screened run may leave `queued`. */

import { type Cancel, WHOLE_RUN } from "../../model/runs/cancel.ts";
import { endOf, moveTo } from "../../model/runs/cell.ts";
import { isNewer, latestWith } from "../../model/runs/newest.ts";
import type { Link } from "../../model/runs/resource.ts";
import { cellsWhere, lacksKey, type Run, withCells } from "../../model/runs/run.ts";
import { forAll } from "../for-all.ts";
import type { Ports } from "../ports.ts";
import { sendHints } from "../send-hints.ts";
import { contenderOf, deleteLink, type Keyed, linkOf, needsLink, rankOfLink, readEndLink } from "../store/keys.ts";
import { commit, revise, type Stored, type Swap, swapOf } from "../store/records.ts";
import { isOpen, postMail, readHeader } from "../store/runs.ts";
import { type Slot, slotPlace } from "../store/slots.ts";
import type { Interrupted } from "./earlier-cancels.ts";
import { familyOf, readSlots, type SeenSlot } from "./family.ts";
import { laterOnKey } from "./newer-run.ts";
import { ownerInTheWay, ownersIn } from "./resource-in-the-way.ts";
import { noteSkip } from "./unskip.ts";

export type Admission = { readonly kind: "decided"; readonly run: Run } | Interrupted;

const same = (a: Link | undefined, b: Link | undefined): boolean => a?.id === b?.id && a?.generation === b?.generation;

/** The slots that decide whether the run is admitted. One that shares its key with nothing has none. */
export async function slotsToAsk(ports: Ports, run: Run): Promise<SeenSlot[]> {
  return run.concurrency === "allow" && lacksKey(run) ? [] : readSlots(ports, await familyOf(ports, run));
}

/** `seen` must have been read after the run's link was written. */
export async function admit(ports: Ports, run: Run, seen: readonly SeenSlot[]): Promise<Admission> {
  const now = ports.clock.now();
  const decided = (change: Partial<Run>): Admission => ({
    kind: "decided",
    run: { ...run, phase: "screened", ...change },
  });
  const admitted = { phase: "admitted", startedAt: now, blockedBy: undefined } as const;
  const me = linkOf(run);
  // A run that only repeats a teardown neither replaces, queues nor is skipped.
  const mode = run.teardownOnly ? "teardown" : run.concurrency;
  const family = seen.map(({ on }) => on);
  let slots = seen;
  const giveWayTo = async (newer: Link): Promise<Admission> => ({
    kind: "interrupted",
    header: await postMail(ports, run, [replacedBy(newer, now)]),
  });
  const later = run.teardownOnly ? undefined : laterOnKey(run, slots);
  if (later) return giveWayTo(later);
  const behind = ({ id }: Link): Admission => decided(run.teardownOnly ? withoutItsKey(run) : { blockedBy: id });
  if (run.concurrency === "allow") {
    const owner = await ownerInTheWay(ports, run, slots);
    return owner ? behind(owner) : decided(admitted);
  }
  if (mode === "replace") {
    slots = await forAll(slots, async ({ on, stored }) => ({ on, stored: await raiseNewest(ports, on, me, stored) }));
    // A newer run of a release with another mode may have taken the slot since it was read.
    const overtaker = laterOnKey(run, slots);
    if (overtaker) return giveWayTo(overtaker);
    const values = slots.map(({ stored }) => ({ newest: me, ...stored?.value }));
    // Cancel the holder on behalf of the newest run. An older run does so too, in case the newest crashed first.
    for (const { holder, newest } of values) {
      if (holder && holder.id !== newest.id && holder.id !== me.id) await replace(ports, run, holder, newest);
    }
    const newer = values.find(({ newest }) => !same(newest, me))?.newest;
    if (newer) return giveWayTo(newer);
  }
  if (slots.some(({ stored }) => same(stored?.value.holder, me))) return decided(admitted);

  const rival =
    (await openHolder(ports, slots)) ?? (mode === "queue" ? await wakeNext(ports, run, family, "earliest") : undefined);
  if (!rival) {
    const owner = await ownerInTheWay(ports, run, slots);
    if (owner) return behind(owner);
    // Take the slots all at once, and only from the holders that we saw end, which cannot open again.
    const [first, ...rest] = slots.map(({ on, stored }) =>
      swapOf(ports, slotPlace(ports, on), { ...stored?.value, holder: me }, stored?.rev ?? 0),
    );
    const { won } = await commit(ports.runs, first as Swap, ...rest);
    return won ? decided(admitted) : admit(ports, run, await slotsToAsk(ports, run));
  }
  if (mode !== "skip") return behind(rival);
  await noteSkip(ports, run, slots, rival.id);
  return decided({ stop: { reason: "skipped", note: `Skipped because run ${rival.id} was under way`, at: now } });
}

/** The run that holds the slot on this run's key now, if another does. */
export async function rivalOf(ports: Ports, run: Run): Promise<Link | undefined> {
  if (run.concurrency === "allow") return undefined;
  const holder = await openHolder(ports, await slotsToAsk(ports, run));
  return holder?.id === run.id ? undefined : holder;
}

async function openHolder(ports: Ports, slots: readonly SeenSlot[]): Promise<Link | undefined> {
  for (const { stored } of slots) {
    const holder = stored?.value.holder;
    if (holder && (await isOpen(ports, holder))) return holder;
  }
  return undefined;
}

async function raiseNewest(ports: Ports, on: Keyed, me: Link, seen: Stored<Slot> | undefined): Promise<Stored<Slot>> {
  let displaced: Link | undefined;
  const slot = await revise(ports, slotPlace(ports, on), seen, (current: Slot = {}) => {
    const { newest, latest } = current;
    const outranks = !newest || (!same(newest, me) && isNewer(contenderOf(me), contenderOf(newest), latest));
    // A clear dates a run now, which can be before its first generation by another function's clock.
    const reopens = newest?.id === me.id && newest.generation < me.generation;
    if (!outranks && !reopens) return current;
    displaced = newest;
    return { ...current, newest: me, latest: newest && latestWith(latest, newest.position) };
  });
  // Wake the run that we displaced, so that it cancels itself now and not at its next recheck.
  if (displaced && !same(displaced, slot.value.holder)) await sendHints(ports, [{ kind: "run", run: displaced.id }]);
  return slot;
}

function replacedBy(newest: Link, now: number): Cancel {
  return { kind: "cancel", cause: "replaced", actor: `run ${newest.id}`, at: now, targets: WHOLE_RUN };
}

async function replace(ports: Ports, by: Run, holder: Link, newest: Link): Promise<void> {
  // Mail makes the holder's step start over, and that step can wake this run. So a holder that is stopping gets no more.
  if (by.blockedBy === holder.id && (await readHeader(ports, holder.id))?.run.stop) return;
  const header = await postMail(ports, holder, [replacedBy(newest, ports.clock.now())]);
  if (header) await sendHints(ports, [{ kind: "run", run: holder.id }]);
}

/** Wakes the earliest unended run on the key, or the latest, unless that is this one. Stale links are removed. */
async function wakeNext(
  ports: Ports,
  run: Run,
  family: readonly Keyed[],
  end: "earliest" | "latest",
): Promise<Link | undefined> {
  for (let removed = 0; ; removed++) {
    const ends = await forAll(family, async (on) => {
      const link = await readEndLink(ports, on, end);
      return link ? [{ on, link }] : [];
    });
    const inOrder = ends.flat().sort((a, b) => (rankOfLink(a.link) < rankOfLink(b.link) ? -1 : 1));
    const { on = run, link: next } = inOrder.at(end === "earliest" ? 0 : -1) ?? {};
    if (!next || same(next, linkOf(run))) return undefined;
    if (removed === ports.timing.slice) {
      // Leave the rest to another step. Until then this link counts as a rival.
      await sendHints(ports, [{ kind: "run", run: run.id }]);
      return next;
    }
    if (await isOpen(ports, next)) {
      await sendHints(ports, [{ kind: "run", run: next.id }]);
      return next;
    }
    await deleteLink(ports, on, next);
  }
}

/** A cleared teardown must not destroy what another run has since set up on the key. Its run ends without being admitted. */
function withoutItsKey(run: Run): Run {
  const unended = cellsWhere(run, (cell) => cell.state !== "active" && cell.state !== "retrying" && !endOf(cell));
  const fail = unended
    .filter(({ unit }) => unit.task !== run.keeps)
    .map(({ unit, cell }) => ({ unit, cell: moveTo(cell, "failed", { reason: "key_taken" }) }));
  return withCells(run, fail);
}

/** After a run has ended: removes its link, and wakes the run whose turn it is. */
export async function leaveKey(ports: Ports, run: Run): Promise<void> {
  if (!needsLink(run)) return;
  await deleteLink(ports, run, linkOf(run));
  if (run.keeps !== undefined && !run.resource) {
    // It is not the owner, so the owner's drop may have been waiting for it to end.
    const owners = ownersIn(await readSlots(ports, await familyOf(ports, run)));
    await sendHints(
      ports,
      owners.map(({ id }) => ({ kind: "run", run: id })),
    );
  }
  if (run.concurrency === "queue" || run.concurrency === "replace")
    await wakeNext(ports, run, await familyOf(ports, run), run.concurrency === "replace" ? "latest" : "earliest");
}
