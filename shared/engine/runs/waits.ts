/** Sleeps, waits and approvals hold no compute. Whoever advances their run opens them, looks for deliveries and ends them. */

import type { DeliveryHead } from "../../model/deliveries/delivery.ts";
import { type Attempt, type Ending, endAttempt, failure, type Search } from "../../model/runs/attempt.ts";
import type { Waiting } from "../../model/runs/kinds.ts";
import { cellOf, type Run } from "../../model/runs/run.ts";
import type { StoredValue } from "../../model/values.ts";
import { forAll } from "../for-all.ts";
import type { Ports } from "../ports.ts";
import { reviseAttempt } from "../store/attempts.ts";
import { renewBlob } from "../store/blobs.ts";
import { registerWait, unregisterWait } from "../store/keys.ts";
import { read, type Stored } from "../store/records.ts";
import { requestPlace } from "../store/requests.ts";
import { type Interrupted, obeyRequests } from "./earlier-cancels.ts";
import { familyOf } from "./family.ts";
import { type Finder, withNewPass } from "./find-delivery.ts";
import { isRetired, requestToMatch, wasUnknownTo } from "./own-conditions.ts";
import { renewalTime } from "./retain.ts";

/** The run's key, unless the attempt's code gave another, and whatever else that code gave. */
export interface Opening {
  readonly key?: string;
  readonly message?: string;
  readonly input?: StoredValue;
}

export function openWait(attempt: Attempt, waiting: Waiting, { key, message, input }: Opening, now: number): Attempt {
  if (attempt.end || attempt.wait) return attempt;
  const needsKey = waiting.conditions.length > 0;
  if (needsKey && key === undefined) {
    const error = `Task ${attempt.task} has no key to wait on. Give it a key option, or start the run with a key.`;
    return endAttempt({ ...attempt, startedAt: now }, failure(error), now);
  }
  const question = waiting.asksPerson && { key, message };
  const wait = { key: needsKey ? key : undefined, until: now + waiting.lengthMs, question };
  return { ...attempt, startedAt: now, wait, child: waiting.child && { input } };
}

/** Ends an open sleep or wait if it can be ended. */
export async function lookAtWait(
  ports: Ports,
  run: Run,
  findDelivery: Finder,
  waiting: Waiting,
  stored: Stored<Attempt>,
): Promise<Stored<Attempt> | Interrupted> {
  const { value: attempt } = stored;
  if (attempt.end || !attempt.wait) return stored;
  const { key, until, search, question } = attempt.wait;
  const end = (ending: Ending, took?: DeliveryHead): Promise<Stored<Attempt>> =>
    reviseAttempt(ports, attempt, stored, (current) =>
      current.end
        ? current
        : endAttempt({ ...current, wait: { key, until, took, question } }, ending, ports.clock.now()),
    );
  if (key === undefined) return ports.clock.now() >= until ? end(waiting.whenTimeIsUp) : stored;

  // G9: register, then read. A delivery is stored, then reads the registrations, so one sees the other.
  const cell = cellOf(run, attempt);
  const isOpening = cell?.state === "active";
  const timeIsUp = ports.clock.now() >= until;
  if (isOpening) await registerWait(ports, key, attempt, until);
  const found = await findDelivery({ task: attempt.task, key, search, woken: cell?.woken === true });
  const keepSearch = (next: Search): Promise<Stored<Attempt>> =>
    reviseAttempt(ports, attempt, stored, (current) => {
      if (current.end || !current.wait) return current;
      const theirs = current === attempt ? undefined : current.wait.search;
      if (!theirs) return { ...current, wait: { ...current.wait, search: next } };
      // Another step saved its place first. It may not have heard the wake that this step is about to forget, or seen the
      // deadline pass. Otherwise this step writes nothing: steps that kept spoiling one another's writes would never finish.
      const needsPass = theirs.pass ? cell?.woken && !theirs.pass.again : cell?.woken || timeIsUp;
      return needsPass
        ? { ...current, wait: { ...current.wait, search: withNewPass(theirs, ports.clock.now()) } }
        : current;
    });

  if (found.kind === "delivery") {
    const took = found.delivery;
    const interrupted = await cancelFirst(ports, run, took);
    if (interrupted === "undecided") return keepSearch(found.later);
    if (interrupted) return interrupted;
    const missesRenewal = took.position.receivedAt < run.keptAt || ports.clock.now() >= renewalTime(ports, run);
    if (missesRenewal) await renewBlob(ports, ports.inbox, took.payload);
    return end({ state: "success" }, took);
  }
  // A wait times out only after a whole pass that began past its deadline.
  if (found.kind === "nothing" && found.asOf >= until) return end(waiting.whenTimeIsUp);
  if (!found.search) return stored;
  return keepSearch(found.kind === "nothing" && timeIsUp ? withNewPass(found.search, ports.clock.now()) : found.search);
}

/**
 * Removes a wait's registration. Call it only after the header has taken in the wait's end: a step can end the attempt
 * and then lose its swap, and the run then still needs a delivery to wake it. A registration left behind is harmless.
 */
export async function forgetWait(ports: Ports, { id, end, wait }: Attempt): Promise<void> {
  if (!end || wait?.key === undefined) return;
  await unregisterWait(ports, wait.key, id).catch((error: unknown) =>
    ports.telemetry.warn("An ended wait kept its registration.", error),
  );
}

/**
 * A delivery that both cancels a run and matches its wait cancels it, even if its request is not yet applied. During a
 * deploy that can be undecided for a while, and the wait must not guess: neither a resume nor a cancel can be taken back.
 */
async function cancelFirst(
  ports: Ports,
  run: Run,
  delivery: DeliveryHead,
): Promise<Interrupted | "undecided" | undefined> {
  const { key } = run;
  if (key === undefined || run.parent) return undefined;
  // The wait may have heard it under another of its keys. If it has the run's key too, its request is there.
  const stored = await forAll(await familyOf(ports, run), ({ workflow }) =>
    read(requestPlace(ports, key, { ...delivery, workflow })),
  );
  const requests = stored.flatMap((request) => request?.value ?? []);
  // Ingress stores no request for a workflow that it does not know.
  const mustMatch = delivery.key === key && (isRetired(ports, run) || (await wasUnknownTo(ports, run, delivery)));
  if (mustMatch === undefined) return "undecided";
  return obeyRequests(ports, run, mustMatch ? [...requests, requestToMatch(delivery, run.workflow)] : requests);
}
