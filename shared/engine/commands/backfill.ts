/** Runs for the ticks that passed without one, as during a pause or before the schedule was deployed. */

import type { WorkflowSpec } from "../../model/app/manifest.ts";
import { BelayError } from "../../model/errors.ts";
import type { Ports } from "../ports.ts";
import { createRun } from "../runs/create-run.ts";
import { runsOfTicks, tickRunId, ticksOf } from "../runs/cron.ts";
import { audit } from "../store/audit.ts";
import { refuseIfPaused, requireWorkflow } from "./find.ts";

const MAX_TICKS = 1_000;

function scheduleOf({ id, cron }: WorkflowSpec): NonNullable<WorkflowSpec["cron"]> {
  if (cron) return cron;
  throw new BelayError("invalid", `Workflow ${id} has no cron, so it has no ticks to fill.`);
}

/** Oldest first. Both ends of the range are included, and ticks that are still to come are not. */
export async function missedTicks(
  ports: Ports,
  id: string,
  range: { readonly from?: number; readonly to?: number },
): Promise<number[]> {
  const workflow = requireWorkflow(ports, id);
  const { from = 0, to = 0 } = range;
  if (to < from) throw new BelayError("invalid", "The range ends before it starts. Swap from and to.");
  const ticks: number[] = [];
  for (const tick of ticksOf(scheduleOf(workflow), from)) {
    if (tick > Math.min(to, ports.clock.now())) break;
    if (ticks.push(tick) > MAX_TICKS) {
      const next = `Fill it in parts, the first ending before ${new Date(tick).toISOString()}.`;
      throw new BelayError("too_large", `The range has over ${MAX_TICKS} ticks. ${next}`);
    }
  }
  const runs = await runsOfTicks(ports, workflow, ticks);
  return ticks.filter((_, at) => runs[at] === undefined);
}

/** Gives the id of the tick's run, which it starts unless there is one. */
export async function backfillTick(ports: Ports, id: string, tick: number | undefined, actor: string): Promise<string> {
  const workflow = requireWorkflow(ports, id);
  const now = ports.clock.now();
  if (tick === undefined || tick > now || ticksOf(scheduleOf(workflow), tick).next().value !== tick) {
    throw new BelayError("invalid", `That time is not a past tick of ${id}. List its ticks to see them.`);
  }
  const [existing] = await runsOfTicks(ports, workflow, [tick]);
  if (existing) return existing;
  await refuseIfPaused(ports, id);
  const origin = { id: tickRunId(ports, id, tick), release: ports.deployed.id, createdAt: now, scheduledAt: tick };
  const run = await createRun(ports, workflow, { ...origin, startedBy: "operator" });
  const detail = { backfill: new Date(tick).toISOString() };
  await audit(ports, { event: "run_start", actor, workflow: id, run: run.id, detail }, run.createdAt);
  return run.id;
}
