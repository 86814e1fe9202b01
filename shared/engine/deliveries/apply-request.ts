import type { CancelRequest, Delivery, OtherKey } from "../../model/deliveries/delivery.ts";
import { messageOf } from "../../model/errors.ts";
import { cancelFor, type Header, reach } from "../../model/runs/cancel.ts";
import { backoff } from "../../model/runs/fold.ts";
import type { Link } from "../../model/runs/resource.ts";
import type { Ports } from "../ports.ts";
import { advanceOrHint } from "../runs/advance.ts";
import { dropForCancel } from "../runs/order-drop.ts";
import { dependsOnRelease, requestFor } from "../runs/own-conditions.ts";
import { Unreadable } from "../store/codec.ts";
import { deleteLink, readLinks } from "../store/keys.ts";
import { read, revise, type Stored } from "../store/records.ts";
import { copyRequest, requestPlace } from "../store/requests.ts";
import { postMail, readHeader } from "../store/runs.ts";
import { postToEach, type SliceResult, throughSlice } from "./slices.ts";

/** With a backoff from one second, the tries span a quarter of an hour. */
const MAX_FAILURES = 11;

/**
 * Cancels one slice of the runs on the key. Gives the time at which to go on, if the request is still pending.
 * `seen` saves the read of the request.
 */
export async function applyRequest(
  ports: Ports,
  delivery: Delivery,
  on: OtherKey,
  workflow: string,
  seen?: Stored<CancelRequest>,
): Promise<number | undefined> {
  const { ref, position } = delivery;
  const { key } = on;
  const place = requestPlace(ports, key, { workflow, ref, position });
  // Read by its key: a query can show the delivery's transaction half done.
  const stored = seen ?? (await read(place)) ?? (await copyRequest(ports, delivery, on, workflow));
  if (stored?.value.status !== "pending") return undefined;
  const request = stored.value;

  const now = ports.clock.now();
  let change: Partial<CancelRequest>;
  let result: string | undefined;
  let retryAt = now + ports.timing.recheck;
  try {
    const { slice, reached, resource = request.resource } = await cancelRuns(ports, key, request);
    change = { bookmark: slice.kind === "more" ? slice.bookmark : undefined, resource };
    if (slice.kind === "more") retryAt = now;
    if (slice.kind === "done") {
      change = { ...change, status: "applied", appliedAt: ports.clock.now(), error: undefined };
      result = reached > 0 || request.bookmark || resource ? "cancelled" : "no_runs";
    }
  } catch (error) {
    ports.telemetry.warn(`Could not apply a cancel request for ${workflow}.`, error);
    // A newer version can still apply it, however long a rollback lasts, so this is no step toward giving up.
    if (error instanceof Unreadable) return retryAt;
    const failures = (request.failures ?? 0) + 1;
    result = failures < MAX_FAILURES ? undefined : "failed";
    change = { status: result ? "failed" : "pending", failures, error: messageOf(error).slice(0, 500) };
    retryAt = ports.clock.now() + backoff(ports.timing.retry, request.failures ?? 0, ref);
  }
  const after = await revise(ports, place, stored, (current) =>
    // A failure counts only against the state that it was seen in, but a success holds whatever has happened since.
    current && (current === request || (change.status === "applied" && current.status !== "applied"))
      ? { ...current, ...change }
      : current,
  );
  if (result && (key === delivery.key || result !== "no_runs"))
    ports.telemetry.metric("webhooks.cancels", 1, { result });
  return after?.value.status === "pending" ? retryAt : undefined;
}

/** G2, the cancel's side: its request is committed, so any run that these reads miss will read the request. */
async function cancelRuns(
  ports: Ports,
  key: string,
  request: CancelRequest,
): Promise<{ slice: SliceResult; reached: number; resource?: string }> {
  const on = { workflow: request.workflow, key };
  const cancel = async (link: Link): Promise<Header | undefined> => {
    const run = dependsOnRelease(request) ? (await readHeader(ports, link.id))?.run : undefined;
    const forRun = run ? await requestFor(ports, run, request) : request;
    if (!forRun) return undefined;
    const now = ports.clock.now();
    const header = await postMail(ports, link, [cancelFor(forRun, now)]);
    if (header) ports.telemetry.metric("webhooks.cancel_latency", now - request.position.receivedAt);
    else await deleteLink(ports, on, link);
    return header;
  };
  let reached = 0;
  let resource: string | undefined;
  const links = await readLinks(ports, on, request.bookmark?.after);
  const slice = await throughSlice(ports, links, request.bookmark, async (values) => {
    const runs = values.filter((link) => !link.isOfOwner && reach(request, link) === "reached");
    reached = await postToEach(ports, runs, cancel);
    if (!values.some(({ keeps }) => keeps)) return;
    resource = await dropForCancel(ports, on, request, (owner) => advanceOrHint(ports, owner));
  });
  return { slice, reached, resource };
}
