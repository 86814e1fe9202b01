/**
 * Under `skip`, a reopen can be skipped for a run that a close, which came between the two, then cancels. The pull request
 * would be open with no run. So once such a run has ended, the latest that was skipped for it gets a new run.
 *
 * The slot names the pair. Each of the two stores its outcome, then reads the other's, so at least one sees both. The new
 * run's id comes from the skipped one's, so both may create it.
 */
import { cameBefore } from "../../model/deliveries/position.ts";
import { isNewer } from "../../model/runs/newest.ts";
import { newRun, type Run } from "../../model/runs/run.ts";
import { forAll } from "../for-all.ts";
import type { Ports } from "../ports.ts";
import { sendHints } from "../send-hints.ts";
import { readDelivery, recordDecision } from "../store/deliveries.ts";
import { runId } from "../store/ids.ts";
import { contenderOf, linkOf } from "../store/keys.ts";
import { read, revise } from "../store/records.ts";
import { loadWorkflow } from "../store/releases.ts";
import { readHeader, swapHeader } from "../store/runs.ts";
import { type Slot, slotPlace } from "../store/slots.ts";
import type { SeenSlot } from "./family.ts";

/** For a run that is about to be skipped. */
export async function noteSkip(ports: Ports, run: Run, slots: readonly SeenSlot[], holder: string): Promise<void> {
  if (run.key === undefined || run.startedBy !== "webhook") return;
  const skipped = { run: linkOf(run), holder };
  await forAll(slots, async ({ on, stored }) => {
    await revise(ports, slotPlace(ports, on), stored, (slot: Slot = {}) => {
      const isOutdone =
        slot.skipped?.holder === holder && !isNewer(contenderOf(skipped.run), contenderOf(slot.skipped.run), undefined);
      // A slow step must not replace the pair of a holder that has come since it read the slot.
      const isLate = slot.holder?.id !== stored?.value.holder?.id && slot.skipped?.holder === slot.holder?.id;
      return isOutdone || isLate ? slot : { ...slot, skipped };
    });
  });
}

export function mayHaveCausedSkips(run: Run): boolean {
  return run.concurrency === "skip" && run.stop?.cause === "webhook";
}

/** For a run that was skipped, or that may have caused skips, once its outcome is stored. */
export async function unskip(ports: Ports, run: Run): Promise<void> {
  const pair = run.key === undefined ? undefined : (await read(slotPlace(ports, run)))?.value.skipped;
  const ids = pair ? [pair.run.id, pair.holder] : [];
  if (!ids.includes(run.id)) return;
  const [skipped, holder] = await forAll(ids, async (id) => (id === run.id ? run : (await readHeader(ports, id))?.run));
  if (skipped?.outcome?.reason === "skipped" && holder?.outcome && mayHaveCausedSkips(holder)) {
    await startAgain(ports, skipped, holder);
  }
}

async function startAgain(ports: Ports, skipped: Run, holder: Run): Promise<void> {
  const { delivery, key, release, generation } = skipped;
  const ref = holder.cancels?.findLast((cancel) => cancel.run)?.ref;
  if (!delivery || ref === undefined || generation > 0) return;
  // A teardown can outlast the retention of its cancel, which is then older than any skipped run that is still there.
  const cancel = (await readDelivery(ports, ref))?.value;
  if (cancel && ref !== delivery.ref && cameBefore(skipped.position, cancel.position)) return;

  const { workflow } = await loadWorkflow(ports, skipped);
  const [id, now] = [runId(ports.deployment, workflow.id, "unskipped", skipped.id), ports.clock.now()];
  const origin = { id, release, createdAt: now, startedBy: "webhook", key, delivery } as const;
  await swapHeader(ports, newRun(workflow, origin, now + ports.timing.recheck), undefined);
  await sendHints(ports, [{ kind: "run", run: id }]);
  await recordDecision(ports, delivery.ref, { workflow: workflow.id, decision: "started", run: id });
}
