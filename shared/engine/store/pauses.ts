/** Pause flags are in the inbox table, where ingress may read them and nothing more. */

import { PREFIX } from "../../model/topology.ts";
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

/** The pauses among these workflows, by id. One that cannot be read still pauses, so that ingress can store the delivery. */
export async function readPauses(ports: InboxPorts, workflows: readonly string[]): Promise<Map<string, Pause>> {
  const items = workflows.length === 0 ? [] : await ports.inbox.getMany(workflows.map(pauseKey));
  const bare = items.map(({ pk }): Pause => ({ workflow: idIn(pk) }));
  const { values } = readEach(items, (item) => decode(PAUSE, item).value);
  return new Map([...bare, ...values].map((pause) => [pause.workflow, pause]));
}

export async function writePause(ports: InboxPorts, pause: Pause): Promise<void> {
  await ports.inbox.put(encode(PAUSE, pauseKey(pause.workflow), pause, {}), { pk: null });
}

export function deletePause(ports: InboxPorts, workflow: string): Promise<void> {
  return ports.inbox.delete(pauseKey(workflow));
}
