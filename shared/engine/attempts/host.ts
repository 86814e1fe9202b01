/** What a call into the user's code is told, and what it may ask for. */

import { graphOf, keptOf, upstreamOf } from "../../model/app/graph.ts";
import { findHeir, type Manifest } from "../../model/app/manifest.ts";
import { messageOf } from "../../model/errors.ts";
import type { Json } from "../../model/json.ts";
import type { AttemptRef } from "../../model/runs/attempt.ts";
import type { Read, ReadResult, RunFacts, TaskFacts } from "../../model/runs/calls.ts";
import { CALLBACK, endOf } from "../../model/runs/cell.ts";
import type { Run } from "../../model/runs/run.ts";
import type { BlobRef } from "../../model/values.ts";
import type { Ports, Table } from "../ports.ts";
import { readList, readOutput, readSettled } from "../runs/outputs.ts";
import { loadValue, readBlobText } from "../store/blobs.ts";
import { cacheOf } from "../store/cache.ts";
import { digest } from "../store/ids.ts";
import { read } from "../store/records.ts";
import { loadWorkflow } from "../store/releases.ts";
import { slotPlace } from "../store/slots.ts";
import { grantGitHub } from "./grant-github.ts";
import { withRetries } from "./lease.ts";

/** A fan-out's items mostly read the same input, payload and upstream output. These are kept as text, which no call can alter. */
const texts = cacheOf<string>(4);

async function readShared(table: Table, blob: BlobRef): Promise<Json> {
  return JSON.parse(await texts(table, `${blob.pk} ${blob.hash}`, () => readBlobText(table, blob))) as Json;
}

export async function runFacts(ports: Ports, run: Run, release = run.release): Promise<RunFacts> {
  const { delivery, scheduledAt, input } = run;
  // A run that has moved to a later release goes by its workflow's name there.
  const { workflow } = await loadWorkflow(ports, { release, workflow: run.workflow });
  return {
    runId: run.id,
    workflow: workflow.id,
    key: run.key,
    event: delivery && {
      webhook: delivery.webhook,
      deliveryId: delivery.deliveryId,
      event: delivery.event,
      key: delivery.key,
    },
    input: input && ("json" in input ? input.json : await readShared(ports.runs, input.blob)),
    scheduledAt: scheduledAt === undefined ? undefined : new Date(scheduledAt).toISOString(),
  };
}

export async function taskFacts(ports: Ports, run: Run, attempt: AttemptRef): Promise<TaskFacts> {
  const facts = {
    ...(await runFacts(ports, run)),
    taskId: attempt.task,
    attempt: attempt.number,
    executorId: attempt.id,
  };
  if (attempt.item === undefined) return facts;
  const list = await readList(ports, run, attempt.task);
  return { ...facts, item: list[attempt.item] };
}

/** An ended task's output changes only with a clear, which gives its cell a new `clearedAt` or attempt. */
async function readOnce(
  ports: Ports,
  run: Run,
  task: string,
  as: "output" | "so_far" | "settled",
): Promise<ReadResult> {
  const load = (): Promise<ReadResult> =>
    as === "settled" ? readSettled(ports, run, task) : readOutput(ports, run, task, as === "so_far");
  const cell = run.tasks.get(task);
  if (!cell || !endOf(cell)) return load();
  const name = digest(run.id, run.createdAt, task, as, JSON.stringify(cell));
  return JSON.parse(await texts(ports.runs, name, async () => JSON.stringify(await load()))) as ReadResult;
}

/** Answers the code's reads. Triggers and schemas have no run, and may read only secrets. */
export function readerFor(
  ports: Ports,
  manifest: Manifest,
  about?: { readonly run: Run; readonly task: string },
): (read: Read) => Promise<ReadResult> {
  const run = about?.run;
  const mayRead = about && mayReadOutput(manifest, about.run, about.task);
  // A teardown must remove what the other copies built when one has failed. Code of format 1 does not expect that list.
  const soFar = manifest.format > 1 && about?.task !== CALLBACK && run?.tasks.get(about?.task ?? "")?.cleanup === true;
  const workflow = run?.keeps === undefined ? undefined : findHeir(manifest, run.workflow);
  const kept = workflow && keptOf(workflow);
  const answer = async (read: Read): Promise<ReadResult> => {
    if (read.kind === "secret") return readSecret(ports, manifest, read.name);
    if (read.kind === "github") return grantGitHub(ports, manifest, run, read.name);
    if (read.kind === "resource") {
      return about && about.task === kept?.setup ? readResource(ports, about.run) : { kind: "found" };
    }
    if ("taskId" in read && about) {
      const of = read.taskId;
      if (about.task === kept?.teardown && of === kept.setup) return readResource(ports, about.run);
      if (mayRead?.(of)) return readOnce(ports, about.run, of, read.kind === "output" && soFar ? "so_far" : read.kind);
      const message = `Task ${about.task} reads the output of ${of}, which is not upstream of it. Add ${of} to its after.`;
      return { kind: "refused", message };
    }
    if (read.kind !== "payload" || !run?.delivery) return { kind: "absent", message: "No delivery started this run." };
    return { kind: "found", value: await readShared(ports.inbox, run.delivery.payload) };
  };
  return (read) =>
    withRetries(ports, () => answer(read)).catch((error: unknown) => ({ kind: "refused", message: messageOf(error) }));
}

/** The output of the resource's latest setup that succeeded, which may be an earlier run's. */
async function readResource(ports: Ports, run: Run): Promise<ReadResult> {
  const resource = (await read(slotPlace(ports, run)))?.value.resource;
  return { kind: "found", value: await loadValue(ports.runs, resource?.output?.value) };
}

/** A task may read only the outputs of tasks upstream. Whether any other had one yet would depend on timing. */
function mayReadOutput(manifest: Manifest, run: Run, task: string): (of: string) => boolean {
  const workflow = findHeir(manifest, run.workflow);
  let upstream: ReadonlySet<string> | undefined;
  return (of) => {
    if (!workflow || task === CALLBACK) return true;
    upstream ??= upstreamOf(graphOf(workflow), task);
    return upstream.has(of);
  };
}

async function readSecret(ports: Ports, manifest: Manifest, name: string): Promise<ReadResult> {
  if (!manifest.secrets.includes(name)) {
    return { kind: "refused", message: `The app has no secret ${name}. Add it to the secrets of defineApp.` };
  }
  const value = await ports.secrets.app(name);
  if (value !== undefined) return { kind: "found", value };
  return { kind: "refused", message: `The secret ${name} has no value. Set it with: belay secret set ${name}` };
}
