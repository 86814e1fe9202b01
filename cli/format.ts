/** How states, times and values read in a terminal. */

import type { Json } from "../shared/model/json.ts";
import type { DeliveryOutcome, ResourceState, RunState, TaskState } from "../shared/model/states.ts";
import { type Style, styled, type Text } from "./text.ts";

type Status = RunState | TaskState | ResourceState | DeliveryOutcome | "applied" | "open" | "resolved" | "duplicate";

const STYLES: Readonly<Record<Status, Style>> = {
  pending: "dim",
  queued: "dim",
  running: "cyan",
  deferred: "cyan",
  waiting: "cyan",
  retrying: "yellow",
  stopping: "yellow",
  cancelling: "yellow",
  success: "green",
  failed: "red",
  upstream_failed: "red",
  skipped: "dim",
  cancelled: "magenta",
  kept: "cyan",
  in_use: "cyan",
  dropping: "yellow",
  leaked: "red",
  resumed_wait: "green",
  accepted: "green",
  cancel_requested: "magenta",
  early: "cyan",
  expired: "dim",
  workflow_paused: "yellow",
  no_subscribers: "dim",
  duplicate: "dim",
  applied: "green",
  open: "red",
  resolved: "green",
};

/** Such as `failed (timed_out)`. */
export function status(state: Status, reason: string | null = null): Text {
  return styled(STYLES[state], reason === null || reason === state ? state : `${state} (${reason})`);
}

/** In the user's own time zone. Swedish is the locale that writes a time as ISO 8601 does. */
export function time(iso: string | null): string | null {
  return iso === null ? null : new Date(iso).toLocaleString("sv-SE");
}

/** How long something took, or has taken so far. */
export function duration(span: { readonly startedAt: string | null; readonly endedAt: string | null }): string | null {
  if (span.startedAt === null) return null;
  const ms = Math.max(0, (span.endedAt === null ? Date.now() : Date.parse(span.endedAt)) - Date.parse(span.startedAt));
  const whole = (unit: number): number => Math.floor(ms / unit);
  if (ms < 1_000) return `${ms}ms`;
  if (ms < 60_000) return `${whole(100) / 10}s`;
  if (ms < 3_600_000) return `${whole(60_000)}m ${whole(1_000) % 60}s`;
  if (ms < 86_400_000) return `${whole(3_600_000)}h ${whole(60_000) % 60}m`;
  return `${whole(86_400_000)}d ${whole(3_600_000) % 24}h`;
}

/** Such as "1 run" or "2 runs". */
export function counted(amount: number, one: string, many = `${one}s`): string {
  return `${amount} ${amount === 1 ? one : many}`;
}

const PREVIEW_LENGTH = 100;

/** The start of a value, for a table's last column. `--json` gives all of it. */
export function preview(value: Json): string | null {
  if (value === null) return null;
  const text = JSON.stringify(value);
  return text.length <= PREVIEW_LENGTH ? text : `${text.slice(0, PREVIEW_LENGTH).replace(/\p{Cs}$/u, "")}…`;
}

/** A word of a command that the user may paste into a shell. */
export function shellWord(text: string): string {
  return /^[\w@%+=:,./-]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`;
}
