import { type Delivery, keysOf } from "../../model/deliveries/delivery.ts";
import { type Message, matchesAny } from "../../model/deliveries/routing.ts";
import type { AttemptRef } from "../../model/runs/attempt.ts";
import type { Header, Mail } from "../../model/runs/cancel.ts";
import { objectionTo } from "../../model/runs/run.ts";
import { forAll } from "../for-all.ts";
import type { Ports } from "../ports.ts";
import { conditionsOfWait } from "../runs/candidates.ts";
import { readBlob } from "../store/blobs.ts";
import { keyEntrySwap } from "../store/deliveries.ts";
import { type Records, readWaits, unregisterWait } from "../store/keys.ts";
import { commit } from "../store/records.ts";
import { loadWorkflow } from "../store/releases.ts";
import { postMail, readHeader } from "../store/runs.ts";
import { postToEach, type SliceResult, throughSlice } from "./slices.ts";

/** Writes the entries under its other keys for which the delivery's transaction had no room. */
export async function writeOwedEntries(ports: Ports, delivery: Delivery): Promise<void> {
  const owed = delivery.owesEntries && !delivery.waking ? (delivery.otherKeys ?? []) : [];
  await forAll(owed, (key) => commit(ports.inbox, keyEntrySwap(ports, key, delivery)));
}

/**
 * Wakes those of the next slice of waits on its keys that the delivery matches. The wake is a header write, so it outlasts
 * a crash. The run itself then chooses the delivery that it takes.
 */
export async function wakeWaits(ports: Ports, delivery: Delivery): Promise<SliceResult> {
  const { waking } = delivery;
  if (waking === "done") return { kind: "done" };
  return throughSlice(ports, await readWaitsOnKeys(ports, delivery, waking?.after), waking, async (waits) => {
    if (waits.length === 0) return;
    const message = { ...delivery, payload: await readBlob(ports.inbox, delivery.payload) };
    const runs = [...new Set(waits.map((wait) => wait.run))];
    await postToEach(ports, runs, (id) =>
      wakeRun(
        ports,
        id,
        waits.filter((wait) => wait.run === id),
        message,
      ),
    );
  });
}

type Registered = AttemptRef & { readonly key: string };

/** The waits on all the delivery's keys, as one list. A place in it starts with the number of its key, unless that is 0. */
async function readWaitsOnKeys(
  ports: Ports,
  delivery: Delivery,
  from: string | undefined,
): Promise<Records<Registered>> {
  const [prefix = ""] = /^\d+/.exec(from ?? "") ?? [];
  const first = Number(prefix);
  let found: Records<Registered> = { values: [] };
  for (const [at, { key }] of keysOf(delivery).entries()) {
    if (at < first) continue;
    const { values, refusal, after } = await readWaits(
      ports,
      key,
      at === first ? from?.slice(prefix.length) : undefined,
    );
    found = {
      values: [...found.values, ...values.map((wait) => ({ ...wait, key }))],
      refusal: found.refusal ?? refusal,
    };
    if (after !== undefined) return { ...found, after: `${at || ""}${after}` };
  }
  return found;
}

async function wakeRun(
  ports: Ports,
  id: string,
  waits: readonly Registered[],
  message: Message,
): Promise<Header | undefined> {
  const run = (await readHeader(ports, id))?.run;
  const mail: Mail[] = [];
  for (const wait of waits) {
    if (!run || objectionTo(run, wait) === "orphan") {
      await unregisterWait(ports, wait.key, wait.id);
      continue;
    }
    const { workflow } = await loadWorkflow(ports, run);
    const unit = { task: wait.task, item: wait.item };
    if (matchesAny(conditionsOfWait(ports, workflow, wait.task), message)) mail.push({ kind: "wake", unit });
  }
  return run && mail.length > 0 ? postMail(ports, run, mail) : undefined;
}
