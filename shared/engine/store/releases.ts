/** Releases never expire: any run that is still kept may need its own. */

import {
  CONCURRENCIES,
  findHeir,
  type Release,
  SOURCE_KINDS,
  TRIGGER_RULES,
  type WorkflowSpec,
} from "../../model/app/manifest.ts";
import { TASK_KINDS } from "../../model/app/task-kinds.ts";
import type { Delivery } from "../../model/deliveries/delivery.ts";
import { BelayError } from "../../model/errors.ts";
import type { BlobRef } from "../../model/values.ts";
import type { Key, Ports } from "../ports.ts";
import { readBlobText, writeBlob } from "./blobs.ts";
import { cacheOf } from "./cache.ts";
import { type Codec, fromText, known, toText } from "./codec.ts";
import { decode, encode } from "./records.ts";

/** The release itself is in a blob. Its format is on the item that names that blob, which a reader meets first. */
const RELEASE: Codec<Release> = {
  name: "release",
  formatOf: ({ manifest }) => manifest.format,
  upgrades: {
    2: (release: Release): Release => {
      const workflows = release.manifest.workflows.map(withOnlyLastTasksCounting);
      return { ...release, manifest: { ...release.manifest, workflows } };
    },
  },
  check({ manifest }: Release) {
    for (const { kind } of manifest.sources) known("kind of source", kind, SOURCE_KINDS);
    for (const { concurrency, tasks } of manifest.workflows) {
      known("concurrency", concurrency, CONCURRENCIES);
      for (const { kind, rule } of tasks) {
        known("kind of task", kind, TASK_KINDS);
        known("rule", rule, TRIGGER_RULES);
      }
    }
  },
};

/** In format 1, a run failed only for a teardown, or for a task that nothing but teardowns followed. */
function withOnlyLastTasksCounting(workflow: WorkflowSpec): WorkflowSpec {
  const followed = new Set(workflow.tasks.flatMap(({ teardownOf, after }) => (teardownOf === undefined ? after : [])));
  const tasks = workflow.tasks.map((task) => ({
    ...task,
    allowFailure: task.teardownOf === undefined && followed.has(task.id),
  }));
  return { ...workflow, tasks };
}

const POINTER: Codec<BlobRef> = { name: "release" };

const loaded = cacheOf<Release | undefined>(8);
const stored = cacheOf<true>(1);

function releaseKey(id: string): Key {
  return { pk: `release#${id}`, sk: "release" };
}

/** Stores the deployed release, if this process has not seen it stored. */
export async function storeDeployed({ runs, deployed }: Ports): Promise<void> {
  await stored(runs, deployed.id, async () => {
    const key = releaseKey(deployed.id);
    if (!(await runs.get(key))) {
      const { format, text } = toText(RELEASE, deployed);
      const blob = await writeBlob(runs, key.pk, text, {});
      await runs.put({ ...encode(POINTER, key, blob, {}), format });
    }
    return true;
  });
}

export async function findRelease({ runs, deployed }: Ports, id: string): Promise<Release | undefined> {
  if (id === deployed.id) return deployed;
  return loaded(runs, id, async () => {
    const item = await runs.get(releaseKey(id));
    if (!item) return undefined;
    const text = await readBlobText(runs, decode(POINTER, item).value);
    return fromText(RELEASE, item.format, () => text);
  });
}

/**
 * Whether the release that matched a delivery is still worth waiting for. Ingress can be deployed before anything has
 * stored it, and one that was replaced before then never arrives.
 */
export function mayAwaitRelease({ clock, timing }: Ports, { position }: Delivery): boolean {
  return clock.now() <= position.receivedAt + timing.unknownRelease;
}

/** Whether the release that matched a delivery has the workflow, under any name. Undefined while it may yet be stored. */
export async function releaseHas(ports: Ports, delivery: Delivery, workflow: string): Promise<boolean | undefined> {
  const release = await findRelease(ports, delivery.release);
  if (release) return findHeir(release.manifest, workflow) !== undefined;
  return mayAwaitRelease(ports, delivery) ? undefined : false;
}

/** The code and graph of a run or an attempt. */
export async function loadWorkflow(
  ports: Ports,
  of: { readonly release: string; readonly workflow: string },
): Promise<{ release: Release; workflow: WorkflowSpec }> {
  const release = await findRelease(ports, of.release);
  const workflow = release && findHeir(release.manifest, of.workflow);
  if (release && workflow) return { release, workflow };
  throw new BelayError("unavailable", `Release ${of.release} of ${of.workflow} is missing from the runs table.`);
}
