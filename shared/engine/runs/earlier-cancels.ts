import type { CancelRequest } from "../../model/deliveries/delivery.ts";
import { cancelConditions } from "../../model/deliveries/routing.ts";
import { cancelFor, effectOf, type Header, reach, subjectOf } from "../../model/runs/cancel.ts";
import type { Run } from "../../model/runs/run.ts";
import { forAll } from "../for-all.ts";
import type { Ports } from "../ports.ts";
import { loadWorkflow } from "../store/releases.ts";
import { readRequestsSince } from "../store/requests.ts";
import { postMail } from "../store/runs.ts";
import { readCandidates } from "./candidates.ts";
import { familyOf } from "./family.ts";
import { isRetired, requestFor, requestToMatch } from "./own-conditions.ts";

/** Screening goes through a key's requests, then its deliveries. A `screenedTo` with this prefix is a place in the latter. */
const IN_DELIVERIES = "then#";

/** The header changed under a step, which must start again. It is absent if the run has ended meanwhile. */
export interface Interrupted {
  readonly kind: "interrupted";
  readonly header: Header | undefined;
}

/** One slice of the requests on the run's key that may have come after it. `place` is the `after` of the slice before. */
export async function readCancelsSince(
  ports: Ports,
  run: Run,
  place: string | undefined,
): Promise<{ requests: CancelRequest[]; after?: string }> {
  const { key } = run;
  if (key === undefined) return { requests: [] };
  const from = place?.startsWith(IN_DELIVERIES) ? place.slice(IN_DELIVERIES.length) : undefined;
  const workflows = (await familyOf(ports, run)).map(({ workflow }) => workflow);
  const stored =
    from === undefined ? await readRequestsSince(ports, { workflows, key }, run.position, place) : { requests: [] };
  if (stored.after !== undefined || (from === undefined && !isRetired(ports, run))) return stored;

  // Its workflow is not deployed, so a delivery that was applied before the link was written made no request for it.
  const conditions = cancelConditions((await loadWorkflow(ports, run)).workflow);
  const { candidates, after } = await readCandidates(ports, run, key, conditions, { after: from });
  const unmatched = candidates.map(({ delivery }) => requestToMatch(delivery, run.workflow));
  return { requests: [...stored.requests, ...unmatched], after: after && IN_DELIVERIES + after };
}

/** The requests that reach the run, each as it applies to the run's release. */
export async function reachingRequests(
  ports: Ports,
  run: Run,
  requests: readonly CancelRequest[],
): Promise<CancelRequest[]> {
  const reaching = requests.filter((request) => reach(request, subjectOf(run)) === "reached");
  return (await forAll(reaching, (request) => requestFor(ports, run, request))).filter(
    (request) => request !== undefined,
  );
}

/** Posts the cancels among these requests that reach the run and would change it. */
export async function obeyRequests(
  ports: Ports,
  run: Run,
  requests: readonly CancelRequest[],
): Promise<Interrupted | undefined> {
  const cancels = (await reachingRequests(ports, run, requests))
    .map((request) => cancelFor(request, ports.clock.now()))
    .filter((cancel) => effectOf(run, cancel));
  // One at a time keeps the mail small. The step that follows finds any other that still has an effect.
  const first = cancels.find((cancel) => cancel.targets.run) ?? cancels[0];
  return first && { kind: "interrupted", header: await postMail(ports, run, [first]) };
}
