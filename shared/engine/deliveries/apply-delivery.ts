/** Applies a stored delivery: cancel requests first, then starts, then waits. All of it can be repeated. */

import { findHeir } from "../../model/app/manifest.ts";
import { type Decision, type Delivery, headOf, keysOf } from "../../model/deliveries/delivery.ts";
import type { DeliveryHint } from "../../model/runs/hints.ts";
import { forAll } from "../for-all.ts";
import type { Ports } from "../ports.ts";
import { createRun } from "../runs/create-run.ts";
import { sendHints } from "../send-hints.ts";
import { deliveryPlace } from "../store/deliveries.ts";
import { runId } from "../store/ids.ts";
import { type Glance, glanceAtKey } from "../store/keys.ts";
import { revise } from "../store/records.ts";
import { findRelease, mayAwaitRelease } from "../store/releases.ts";
import { applyRequest } from "./apply-request.ts";
import { type Hinted, readHinted } from "./delivery-hints.ts";
import { addRetiredRequests } from "./retired-workflows.ts";
import type { SliceResult } from "./slices.ts";
import { wakeWaits, writeOwedEntries } from "./wake-waits.ts";

export async function applyDelivery(ports: Ports, hint: DeliveryHint): Promise<void> {
  const { stored, requests } = await readHinted(ports, hint);
  if (stored?.value.dueAt === undefined) return;
  const delivery = stored.value;
  const { ref } = delivery;

  const retryTimes = await applyRequests(ports, delivery, delivery.requests, requests);
  // A start that fails does not keep the waits from waking.
  const [starting] = await Promise.allSettled([startRuns(ports, delivery)]);
  const { glances, woken } = await lookUnderKeys(ports, delivery);
  if (starting.status === "rejected") throw starting.reason;
  const decisions = starting.value;

  const retired = glances && (await addRetiredRequests(ports, delivery, glances).catch(willRetry(ports)));
  retryTimes.push(...(await applyRequests(ports, delivery, retired ?? [])));
  const now = ports.clock.now();
  const { waking, wakeAt } = nextWaking(ports, woken, now);

  const dueAt = Math.min(
    ...retryTimes.map((time) => time ?? Infinity),
    decisions && retired ? Infinity : now + ports.timing.retry * 5,
    wakeAt,
  );
  const done = dueAt === Infinity;
  await revise(ports, deliveryPlace(ports, ref), stored, (current) => {
    // A redelivery in the meantime may have added effects that this pass has not seen.
    if (current?.round !== delivery.round || current.dueAt === undefined) return current;
    // So may a name that its project got late.
    if (keysOf(current).length !== keysOf(delivery).length) return current;
    // So may another pass, which then sees to its request.
    if (current.requests.some((name) => !delivery.requests.includes(name) && !retired?.includes(name))) return current;
    const made = (decisions ?? []).filter((decision) => !isDecided(current, decision.workflow));
    const progress = done ? { dueAt: undefined, waking: undefined, appliedAt: now } : { dueAt, waking };
    return { ...current, ...progress, decisions: [...current.decisions, ...made] };
  });
  if (!done) await sendHints(ports, [{ kind: "delivery", ref, at: dueAt }]);
}

/** Gives the times at which to go on with those that are still pending. `seen` are requests under its own key. */
function applyRequests(
  ports: Ports,
  delivery: Delivery,
  workflows: readonly string[],
  seen: Hinted["requests"] = [],
): Promise<(number | undefined)[]> {
  const requests = keysOf(delivery).flatMap((on) => workflows.map((workflow) => ({ on, workflow })));
  return forAll(requests, ({ on, workflow }) => {
    const known = seen.find(({ value }) => on.key === delivery.key && value.workflow === workflow);
    return applyRequest(ports, delivery, on, workflow, known);
  });
}

/** Sees what is under the delivery's keys, and wakes any waits there. There are no `glances` if that read failed. */
async function lookUnderKeys(ports: Ports, delivery: Delivery): Promise<{ glances?: Glance[]; woken: SliceResult }> {
  // G9: the delivery's entries must be there before the waits are read.
  await writeOwedEntries(ports, delivery);
  const glances = await forAll(keysOf(delivery), ({ key }) => glanceAtKey(ports, key)).catch(willRetry(ports));
  const mayHaveWaits = glances?.some(({ hasWaits }) => hasWaits) ?? true;
  return { glances, woken: mayHaveWaits ? await wakeWaits(ports, delivery) : { kind: "done" } };
}

function willRetry(ports: Ports): (error: unknown) => undefined {
  return (error) =>
    void ports.telemetry.warn("Could not look for the runs of workflows that are no longer deployed.", error);
}

function nextWaking(ports: Ports, woken: SliceResult, now: number): { waking: Delivery["waking"]; wakeAt: number } {
  if (woken.kind === "more") return { waking: woken.bookmark, wakeAt: now };
  if (woken.kind === "done") return { waking: "done", wakeAt: Infinity };
  return { waking: undefined, wakeAt: now + ports.timing.recheck };
}

function isDecided(delivery: Delivery, workflow: string): boolean {
  const ends: readonly Decision["decision"][] = ["started", "skipped", "removed"];
  return delivery.decisions.some((made) => made.workflow === workflow && ends.includes(made.decision));
}

/** Undefined if it must be tried again. */
async function startRuns(ports: Ports, delivery: Delivery): Promise<Decision[] | undefined> {
  const starts = delivery.starts.filter((workflow) => !isDecided(delivery, workflow));
  if (starts.length === 0) return [];
  const { receivedAt } = delivery.position;
  const matchedBy = await findRelease(ports, delivery.release);
  if (!matchedBy && mayAwaitRelease(ports, delivery)) return undefined;
  const release = matchedBy ?? ports.deployed;

  return forAll(starts, async (id): Promise<Decision> => {
    const workflow = findHeir(release.manifest, id);
    if (!workflow) return { workflow: id, decision: "removed" };
    const run = await createRun(ports, workflow, {
      id: runId(ports.deployment, id, delivery.ref, receivedAt),
      release: release.id,
      createdAt: ports.clock.now(),
      startedBy: "webhook",
      key: delivery.key,
      delivery: headOf(delivery),
    });
    return { workflow: id, decision: "started", run: run.id };
  });
}
