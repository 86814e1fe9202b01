/** What the command line and the console both make of the API's summaries. */
import { runHasEnded } from "../states.ts";
import type { DeliverySummary, RunSummary } from "./views.ts";

/** Such as `pull_request.closed`. */
export function eventName({ event, action }: Pick<DeliverySummary, "event" | "action">): string {
  return action ? `${event}.${action}` : event;
}

export function canUpgrade({ isLatest, state, resource }: RunSummary): boolean {
  return !isLatest && (!runHasEnded(state) || resource?.ownedUntil === null);
}
