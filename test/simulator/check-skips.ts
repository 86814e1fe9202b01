/** Under `skip`: a dropped run gets a new one if, and only if, an earlier delivery cancels the run it was dropped for. */
import { runHasEnded } from "../../shared/model/states.ts";
import type { Sighting } from "./audit.ts";
import type { Evidence } from "./check-starts.ts";
import { reopeningsOf } from "./commands.ts";
import { mayBeNewer, mayCancel, mayPrecede, rivalsOf } from "./expectations.ts";
import { MAX_SKEW_MS } from "./faults.ts";
import { NEVER } from "./history.ts";
import { RETENTION, SECOND } from "./timing.ts";

/** What the new run may take to appear. */
const HANDOVER = 5 * SECOND;

const timeOf = (iso: string | null): number => (iso === null ? NEVER : Date.parse(iso));

export function checkSkipped({ world, history }: Evidence, skipped: Sighting, sightings: readonly Sighting[]): void {
  const { run, view } = skipped;
  const { delivery } = run;
  // The note of a reopened run no longer names the run that it was first skipped for.
  if (view.reason !== "skipped" || !delivery || reopeningsOf(run).length > 0) return;
  const holder = sightings.find((other) => view.note?.includes(other.run.id));
  if (!holder) return;
  const rivals = sightings.filter((other) => rivalsOf(history, run).includes(other.run));

  const again = rivals.filter((other) => other.run.delivery === delivery);
  if (again.length > 0 && again.every((other) => timeOf(other.view.createdAt) > timeOf(view.createdAt) + MAX_SKEW_MS)) {
    world.reach("skipped run gets a new one");
    const hasCause = mayCancel(history, holder.run).some((cancel) => mayPrecede(cancel, delivery));
    if (!hasCause)
      world.violate("G1", `${delivery.id} got a new run, though nothing before it cancels ${holder.run.id}`);
  }

  const cancel = history.deliveries.find(({ id }) => holder.view.note?.endsWith(`delivery ${id}`));
  const endedAt = timeOf(holder.view.endedAt);
  if (!cancel || !runHasEnded(holder.view.state) || endedAt > world.now - HANDOVER) return;
  // Retention may have removed the dropped run, and its delivery.
  if (endedAt > run.position.earliest + RETENTION) return;
  // Only the latest of the dropped runs gets a new one, and an outsider cannot always tell which that is.
  const dropped = [skipped, ...rivals].filter((other) => other.view.note === view.note && other.run.delivery);
  if (dropped.some((other) => other.run.delivery !== cancel && mayPrecede(other.run.position, cancel))) return;
  // A later run that is cancelled just as it is being dropped counts as the latest too.
  const wasCancelledInstead = ({ run: other, view: seen }: Sighting): boolean =>
    seen.reason === "cancelled" &&
    seen.startedAt === null &&
    timeOf(seen.createdAt) <= endedAt + MAX_SKEW_MS &&
    (mayPrecede(run.position, other.position) || mayBeNewer(other, run));
  if (rivals.some(wasCancelledInstead)) return;
  if (rivals.some((other) => reopeningsOf(other.run).length > 0)) return;
  // The two times are from different clocks, and each can be off.
  const cameLater = ({ view: other }: Sighting): boolean =>
    timeOf(other.startedAt ?? other.createdAt) >= endedAt - 2 * MAX_SKEW_MS;
  if (!rivals.some((other) => other !== holder && cameLater(other))) {
    world.violate(
      "concurrency",
      `${delivery.id} has no run, though ${cancel.id} came before it and cancelled ${holder.run.id}`,
    );
  }
}
