import { Cron } from "croner";
import { namesOf, type WorkflowSpec } from "../../model/app/manifest.ts";
import { forAll } from "../for-all.ts";
import type { Ports } from "../ports.ts";
import { runId } from "../store/ids.ts";
import { readPauses } from "../store/pauses.ts";
import { commit, hasExpired, type Place, read, revise, swapOf } from "../store/records.ts";
import { runKey } from "../store/runs.ts";
import { createRun } from "./create-run.ts";

type Schedule = NonNullable<WorkflowSpec["cron"]>;

/** Every tick up to `through` has been dealt with. */
interface Cursor extends Schedule {
  readonly through: number;
}

const MINUTE = 60_000;

function cursorPlace(ports: Ports, workflow: string): Place<Cursor> {
  return {
    table: ports.runs,
    key: { pk: `cron#${workflow}`, sk: "cron" },
    codec: { name: "schedule's cursor" },
    fields: () => ({}),
  };
}

/**
 * A tick that passed while its schedule was not deployed was not missed, and must get no run when the schedule comes back.
 * One record therefore lists the workflows that have a schedule, and a workflow that joins or leaves it loses its cursor.
 */
export async function forgetRemovedSchedules(ports: Ports): Promise<void> {
  const place: Place<readonly string[]> = {
    table: ports.runs,
    key: { pk: "schedules", sk: "schedules" },
    codec: { name: "list of schedules" },
    fields: () => ({}),
  };
  const deployed = ports.deployed.manifest.workflows.filter(({ cron }) => cron).map(({ id }) => id);
  const stored = await read(place);
  const listed = stored?.value ?? deployed;
  const changed = [...listed, ...deployed].filter((id) => listed.includes(id) !== deployed.includes(id));
  await forAll(changed, (id) => ports.runs.delete(cursorPlace(ports, id).key));
  if (!stored || changed.length > 0) await commit(ports.runs, swapOf(ports, place, deployed, stored?.rev ?? 0));
}

function tickAfter(cron: Cron, time: number): number | undefined {
  return cron.nextRun(new Date(time))?.getTime();
}

/** The schedule's ticks from a time on, that time included. */
export function* ticksOf({ schedule, timezone }: Schedule, from: number): Generator<number, undefined> {
  const cron = new Cron(schedule, { timezone });
  for (let tick = tickAfter(cron, from - 1); tick !== undefined; tick = tickAfter(cron, tick)) yield tick;
}

/** The id comes from the tick, so concurrent sweepers, and a backfill, make one run. */
export function tickRunId(ports: Ports, workflow: string, tick: number): string {
  return runId(ports.deployment, workflow, "cron", tick);
}

/** For each tick, the id of its run under any of the workflow's names, if it has one. */
export async function runsOfTicks(
  ports: Ports,
  workflow: WorkflowSpec,
  ticks: readonly number[],
): Promise<(string | undefined)[]> {
  const ids = ticks.map((tick) => namesOf(workflow).map((name) => tickRunId(ports, name, tick)));
  const items = ticks.length === 0 ? [] : await ports.runs.getMany(ids.flat().map(runKey));
  const stored = new Set(items.filter((item) => !hasExpired(item, ports.clock.now())).map(({ pk }) => pk));
  return ids.map((candidates) => candidates.find((id) => stored.has(runKey(id).pk)));
}

/** The last tick in `(after, upTo]`, found by halving, since an outage can span any number of them. */
function latestTick(cron: Cron, after: number, upTo: number): number | undefined {
  let latest: number | undefined;
  for (let low = after, high = upTo, probe = low; low < high; probe = low + Math.floor((high - low) / 2)) {
    const tick = tickAfter(cron, probe);
    if (tick !== undefined && tick > probe && tick <= upTo) low = latest = tick;
    else high = probe;
  }
  return latest;
}

/** Starts the run for the latest tick that has come, and gives the time of the next. */
export async function tickCron(ports: Ports, workflow: WorkflowSpec, schedule: Schedule): Promise<number | undefined> {
  const now = ports.clock.now();
  const cron = new Cron(schedule.schedule, { timezone: schedule.timezone });
  const place = cursorPlace(ports, workflow.id);
  const isCurrent = (cursor: Cursor | undefined): cursor is Cursor =>
    cursor?.schedule === schedule.schedule && cursor.timezone === schedule.timezone;

  const stored = await read(place);
  const cursor = stored?.value;
  // A new schedule has no past, but for a tick that came between its deploy and this first look.
  const through = isCurrent(cursor) ? cursor.through : now - MINUTE;
  const tick = latestTick(cron, through, now);
  if (tick !== undefined && (await needsRun(ports, workflow, tick))) {
    // The cursor moves only after the run exists.
    const id = tickRunId(ports, workflow.id, tick);
    await createRun(ports, workflow, {
      id,
      release: ports.deployed.id,
      createdAt: now,
      startedBy: "cron",
      scheduledAt: tick,
    });
  }
  const reached = tick ?? through;
  await revise(ports, place, stored, (current) =>
    isCurrent(current) && current.through >= reached ? current : { ...schedule, through: reached },
  );
  return tickAfter(cron, now);
}

async function needsRun(ports: Ports, workflow: WorkflowSpec, tick: number): Promise<boolean> {
  if ((await readPauses(ports, [workflow.id])).size > 0) return false;
  // Just before a rename, the tick may have got its run under the old name.
  const [existing] = workflow.formerly ? await runsOfTicks(ports, workflow, [tick]) : [];
  return existing === undefined;
}
