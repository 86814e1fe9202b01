import type { VNode } from "preact";
import type { CancelRequestView, DecisionView, LeakView } from "../../../../shared/model/api/views.ts";
import {
  type DeliveryOutcome,
  type ResourceState,
  type RunState,
  TASK_STATES,
  type TaskState,
} from "../../../../shared/model/states.ts";
import { formatNumber, words } from "../data/format.ts";
import { Icon, type IconName } from "./icon.tsx";
import { Callout, type Parent } from "./layout.tsx";

export type Tone = "good" | "bad" | "busy" | "warn" | "halt" | "parked" | "quiet";

type StatusName =
  | RunState
  | TaskState
  | DeliveryOutcome
  | ResourceState
  | DecisionView["decision"]
  | CancelRequestView["status"]
  | LeakView["status"]
  | "active"
  | "cancelled_it"
  | "did_not_cancel_it"
  | "overtaken"
  | "holding"
  | "refused";

export const LOOKS: Readonly<Record<StatusName, readonly [IconName, Tone]>> = {
  pending: ["ring", "quiet"],
  queued: ["dots", "quiet"],
  running: ["play", "busy"],
  deferred: ["cloud", "parked"],
  kept: ["box", "parked"],
  waiting: ["hourglass", "parked"],
  retrying: ["retry", "warn"],
  stopping: ["stop", "warn"],
  cancelling: ["stop", "warn"],
  success: ["check", "good"],
  failed: ["cross", "bad"],
  upstream_failed: ["blocked", "bad"],
  skipped: ["skip", "quiet"],
  cancelled: ["ban", "halt"],
  resumed_wait: ["hourglass", "parked"],
  accepted: ["play", "busy"],
  cancel_requested: ["ban", "halt"],
  early: ["clock", "quiet"],
  expired: ["minus", "quiet"],
  workflow_paused: ["pause", "warn"],
  no_subscribers: ["ring", "quiet"],
  started: ["play", "busy"],
  paused: ["pause", "warn"],
  already_ended: ["minus", "quiet"],
  other_team: ["minus", "quiet"],
  removed: ["minus", "quiet"],
  no_key: ["key", "warn"],
  resumed: ["hourglass", "parked"],
  applied: ["check", "good"],
  open: ["warning", "bad"],
  resolved: ["check", "good"],
  active: ["check", "good"],
  cancelled_it: ["ban", "halt"],
  did_not_cancel_it: ["minus", "quiet"],
  overtaken: ["swap", "warn"],
  in_use: ["play", "busy"],
  dropping: ["stop", "warn"],
  holding: ["check", "good"],
  refused: ["cross", "bad"],
  leaked: ["warning", "bad"],
};

export function toneOf(name: StatusName): Tone {
  return LOOKS[name][1];
}

/** A state as a shape, a word and a colour. `plain` leaves out the pill, for dense places. */
export function Status({ of, plain }: { readonly of: StatusName; readonly plain?: boolean }): VNode {
  return (
    <span class={plain ? "status" : "status pill"} data-tone={toneOf(of)}>
      <Icon name={LOOKS[of][0]} />
      {words(of)}
    </span>
  );
}

/** Says more about a state, in that state's look. */
export function StatusCallout({ of, children }: Parent & { readonly of: StatusName }): VNode {
  const [icon, tone] = LOOKS[of];
  return (
    <Callout icon={icon} tone={tone}>
      {children}
    </Callout>
  );
}

export type Counts = Partial<Record<TaskState, number>>;

export function listCounts(counts: Counts): (readonly [TaskState, number])[] {
  return TASK_STATES.map((state) => [state, counts[state] ?? 0] as const).filter(([, count]) => count > 0);
}

/** The parts of a fan-out or a group, by state. */
export function StateCounts({ counts }: { readonly counts: Counts }): VNode {
  return (
    <span class="counts">
      <span class="meter" aria-hidden="true">
        {listCounts(counts).map(([state, count]) => (
          <span key={state} data-tone={toneOf(state)} data-state={state} style={{ flexGrow: count }} />
        ))}
      </span>
      {listCounts(counts).map(([state, count]) => (
        <span key={state} class="count">
          <Status of={state} plain /> <span>{formatNumber(count)}</span>
        </span>
      ))}
    </span>
  );
}
