/** What a run's tasks gave: their outputs, their errors and a fan-out's list. */

import type { DeliveryHead } from "../../model/deliveries/delivery.ts";
import { BelayError } from "../../model/errors.ts";
import type { Json } from "../../model/json.ts";
import { LIMITS } from "../../model/limits.ts";
import type { Attempt } from "../../model/runs/attempt.ts";
import type { ReadResult } from "../../model/runs/calls.ts";
import type { Cell } from "../../model/runs/cell.ts";
import { itemsOf } from "../../model/runs/readiness.ts";
import { failedUnits, type Placed, type Run, taskCell } from "../../model/runs/run.ts";
import { forAll } from "../for-all.ts";
import type { Ports } from "../ports.ts";
import { readAttempt, readAttempts } from "../store/attempts.ts";
import { loadValue, readBlob } from "../store/blobs.ts";
import { cacheOf } from "../store/cache.ts";
import { executorId } from "../store/ids.ts";

/** Every item of a fan-out needs its list. */
const lists = cacheOf<readonly Json[]>(4);

export function readList(ports: Ports, run: Run, task: string): Promise<readonly Json[]> {
  const id = executorId(run, { task }, taskCell(run, task).attempt);
  return lists(ports.runs, id, async () => {
    const value = await loadValue(ports.runs, (await readAttempt(ports, id))?.value.output);
    if (Array.isArray(value)) return value as readonly Json[];
    throw new BelayError("not_found", `The list of task ${task} is past retention. Clear the whole task.`);
  });
}

/** A wait's output is the delivery that it took. */
export async function outputOf(ports: Ports, attempt: Attempt): Promise<Json | undefined> {
  const took = attempt.wait?.took;
  return took ? deliveryAsOutput(ports, took) : loadValue(ports.runs, attempt.output);
}

async function deliveryAsOutput(
  ports: Ports,
  { webhook, deliveryId, event, key, payload }: DeliveryHead,
): Promise<Json> {
  return { webhook, deliveryId, event, key: key ?? null, payload: await readBlob(ports.inbox, payload) };
}

const hasOutput = (cell: Cell): boolean => cell.state === "success" && cell.reason !== "marked";

/** For a fan-out, the items' outputs in order, with null for an item that has none. With `soFar`, however it ended. */
export async function readOutput(ports: Ports, run: Run, task: string, soFar = false): Promise<ReadResult> {
  const cell = run.tasks.get(task);
  if (!cell || !(hasOutput(cell) || ((soFar || cell.state === "success") && cell.count !== undefined))) {
    const why = cell?.state === "success" ? "was marked as a success" : "has not succeeded";
    return { kind: "absent", message: `Task ${task} ${why}, so it has no output. Use maybeOutput to allow for that.` };
  }
  if (cell.count === undefined) {
    const stored = await readAttempt(ports, executorId(run, { task }, cell.attempt));
    if (stored) return { kind: "found", value: await outputOf(ports, stored.value) };
    return { kind: "refused", message: `The output of task ${task} is past retention. Clear that task.` };
  }

  const ids = itemsOf(run, task).map((item, index) =>
    hasOutput(item) ? executorId(run, { task, item: index }, item.attempt) : undefined,
  );
  const attempts = await readAttempts(
    ports,
    ids.filter((id) => id !== undefined),
  );
  let bytes = 0;
  const value = await forAll(ids, async (id) => {
    const attempt = attempts.get(id ?? "")?.value;
    const output = attempt && bytes <= LIMITS.fanOutputBytes ? ((await outputOf(ports, attempt)) ?? null) : null;
    bytes += Buffer.byteLength(JSON.stringify(output));
    return output;
  });
  if (bytes <= LIMITS.fanOutputBytes) return { kind: "found", value };
  const limit = `${LIMITS.fanOutputBytes / 1024 / 1024} MB`;
  return {
    kind: "refused",
    message: `The outputs of ${task}'s items are over ${limit} together. Return references instead.`,
  };
}

/** What became of each copy of a fan-out. There are none if it made no list. */
export async function readSettled(ports: Ports, run: Run, task: string): Promise<ReadResult> {
  if (taskCell(run, task).count === undefined) return { kind: "found", value: [] };
  const copies = itemsOf(run, task).map((cell, item) => ({ unit: { task, item }, cell }));
  const [list, outputs, errors] = await Promise.all([
    readList(ports, run, task),
    readOutput(ports, run, task, true),
    errorsOf(ports, run, copies),
  ]);
  if (outputs.kind !== "found") return outputs;
  const value = copies.map(({ cell: { state } }, at) => ({
    item: list[at] ?? null,
    state,
    output: (outputs.value as readonly Json[])[at] ?? null,
    error: errors[at] ?? null,
  }));
  return { kind: "found", value };
}

/** The error of each task that has failed. For a fan-out, it is that of its first item that did. */
export async function readErrors(ports: Ports, run: Run, failed = failedUnits(run)): Promise<Map<string, string>> {
  const errors = await errorsOf(ports, run, failed);
  return new Map(
    failed.map(({ unit: { task, item } }, at) => [task, `${item === undefined ? "" : `Item ${item}: `}${errors[at]}`]),
  );
}

const OVERRULED: Partial<Record<NonNullable<Cell["reason"]>, string>> = {
  marked: "It was marked as failed.",
  cancelled: "It was cancelled.",
};

/** Undefined for each cell that has not failed. */
async function errorsOf(ports: Ports, run: Run, cells: readonly Placed[]): Promise<(string | undefined)[]> {
  const ids = cells.map(({ unit, cell }) =>
    cell.state === "failed" ? executorId(run, unit, cell.attempt) : undefined,
  );
  const attempts = await readAttempts(
    ports,
    ids.filter((id) => id !== undefined),
  );
  return cells.map(({ cell: { reason = "error" } }, at) => {
    const id = ids[at];
    return id && (OVERRULED[reason] ?? attempts.get(id)?.value.end?.error ?? `It failed with the reason ${reason}.`);
  });
}
