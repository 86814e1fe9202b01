/** What a local runtime prints while it runs. */

import type { Activity } from "../infra/local/activity.ts";
import type { Telemetry } from "../shared/engine/ports.ts";
import { eventName } from "../shared/model/api/summaries.ts";
import { REFUSAL_ADVICE } from "../shared/model/deliveries/refusals.ts";
import { messageOf } from "../shared/model/errors.ts";
import { status } from "./format.ts";
import type { Output } from "./output.ts";
import { linesOf, styled, type Text } from "./text.ts";

/** The time of day, as every live line starts. */
export function clockTime(): Text {
  return styled("dim", new Date().toLocaleTimeString("sv-SE"));
}

/** The parts of one line, after its time. */
export function activityLine(activity: Activity): Text[] {
  const parts = partsOf(activity);
  return parts.filter((part) => part !== undefined);
}

function partsOf(activity: Activity): (Text | undefined)[] {
  if (activity.kind === "delivery") {
    const { webhook, event, action, key } = activity.delivery;
    return [styled("bold", webhook), eventName({ event, action: action ?? null }), key, status(activity.outcome)];
  }
  if (activity.kind === "tally") {
    const { webhook, kind } = activity.tally;
    if (kind === "handshake") return [styled("bold", webhook), styled("green", "handshake"), "The secret is right."];
    return [styled("bold", webhook), styled("red", `refused (${kind})`), REFUSAL_ADVICE[kind]];
  }
  const { run, state, detail } = activity;
  const remark = detail === undefined ? undefined : styled("dim", linesOf(detail)[0] ?? "");
  const id = styled("dim", run.id);
  return activity.kind === "run"
    ? [id, styled("bold", run.workflow), run.key, status(state, run.outcome?.reason), remark]
    : [id, `  ${activity.task}`, status(state), remark];
}

/** Metrics are for CloudWatch, and would only be noise here. */
export function terminalTelemetry(out: Output): Telemetry {
  return { metric() {}, warn: (message, error) => out.note(`warning: ${message}\n  ${messageOf(error)}`) };
}
