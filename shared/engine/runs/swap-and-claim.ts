import { graphOf } from "../../model/app/graph.ts";
import type { WorkflowSpec } from "../../model/app/manifest.ts";
import type { Header } from "../../model/runs/cancel.ts";
import { type Run, stopCauseFor, withCells } from "../../model/runs/run.ts";
import { newlyUnderWay } from "../../model/runs/sharing.ts";
import type { Ports } from "../ports.ts";
import { attemptRef } from "../store/ids.ts";
import { swapHeader } from "../store/runs.ts";

/**
 * Swaps a header. If the invocation can run one of the attempts that this queues, the same write claims it.
 * That keeps G4, since no hint is ever sent for that attempt, and G3, since a cancel makes the swap fail.
 */
export async function swapAndClaim(
  ports: Ports,
  planned: Run,
  workflow: WorkflowSpec,
  seen: Header,
): ReturnType<typeof swapHeader> {
  const { tasks } = graphOf(workflow);
  for (const placed of ports.taker ? newlyUnderWay(seen.run, planned) : []) {
    const { unit, cell } = placed;
    if (stopCauseFor(planned, placed)) continue;
    const offer = ports.taker?.offer(attemptRef(planned, workflow, unit, cell.attempt), tasks.get(unit.task));
    if (!offer) continue;
    let header: Header | undefined;
    try {
      const swap = await swapHeader(ports, withCells(planned, [{ unit, cell: { ...cell, claim: offer.claim } }]), seen);
      // A swap that seems lost can have been stored: its answer was lost, and a rival wrote next.
      header = swap.header;
      return swap;
    } finally {
      offer.settle(header);
    }
  }
  return swapHeader(ports, planned, seen);
}
