/** Pause flags are in the inbox table, where ingress may read them and nothing more. */

import { findWorkflow, namesOf } from "../../model/app/manifest.ts";
import { PREFIX } from "../../model/topology.ts";
import { forAll } from "../for-all.ts";
import type { InboxPorts, Key } from "../ports.ts";
import { type Codec, readEach } from "./codec.ts";
import { idIn } from "./indexes.ts";
import { decode, encode } from "./records.ts";

export interface Pause {
  readonly workflow: string;
  /** Both are absent if a newer version wrote the pause. */
  readonly at?: number;
  readonly by?: string;
}

const PAUSE: Codec<Pause> = { name: "pause" };

function pauseKey(workflow: string): Key {
  return { pk: PREFIX.pause + workflow, sk: "pause" };
}

/** A renamed workflow stays paused, so its pause can be under any name that it has had. */
function namesFor({ deployed }: InboxPorts, id: string): string[] {
  return namesOf(findWorkflow(deployed.manifest, id) ?? { id });
}

/** The pauses among these workflows, by id. One that cannot be read still pauses, so that ingress can store the delivery. */
export async function readPauses(ports: InboxPorts, workflows: readonly string[]): Promise<Map<string, Pause>> {
  const idOf = new Map(workflows.flatMap((id) => namesFor(ports, id).map((name) => [name, id] as const)));
  const items = idOf.size === 0 ? [] : await ports.inbox.getMany([...idOf.keys()].map(pauseKey));
  const bare = items.map(({ pk }): Pause => ({ workflow: idIn(pk) }));
  const { values } = readEach(items, (item) => decode(PAUSE, item).value);
  return new Map([...bare, ...values].map((pause) => [idOf.get(pause.workflow) ?? pause.workflow, pause]));
}

export async function writePause(ports: InboxPorts, pause: Pause): Promise<void> {
  await ports.inbox.put(encode(PAUSE, pauseKey(pause.workflow), pause, {}), { pk: null });
}

export async function deletePause(ports: InboxPorts, workflow: string): Promise<void> {
  await forAll(namesFor(ports, workflow), (name) => ports.inbox.delete(pauseKey(name)));
}
