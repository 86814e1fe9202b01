/** Reads what a `NonRetryableError` or a `RetryAfterError` asks for, even if another error wraps it. */
import { parseDuration } from "../authoring/duration.ts";
import { RETRY } from "../authoring/errors.ts";
import type { RetryAdvice } from "../model/runs/calls.ts";
import { chainOf } from "./thrown.ts";

/** NaN unless the text names its zone, without which its meaning would depend on the machine. */
function parseZonedTime(text: string): number {
  return /\d(Z| GMT|[+-]\d\d:\d\d)$/.test(text) ? Date.parse(text) : Number.NaN;
}

/** `fault` says why a delay could not be read. The task's own `retryDelay` then applies. */
export function adviceOf(error: unknown): RetryAdvice & { readonly fault?: string } {
  const marks = chainOf(error).map((link) => (link as { [RETRY]?: "never" | { after: unknown } })[RETRY]);
  const mark = marks.find((found) => found !== undefined);
  if (mark === undefined) return {};
  if (mark === "never") return { final: true };

  const { after } = mark;
  if (after === undefined || after === null) return { retryAfter: { ms: 0 } };
  // A `Retry-After` header has bare seconds, or a date that ends in GMT.
  const text = typeof after === "string" ? after.trim() : "";
  const ms = /^\d+(\.\d+)?$/.test(text) ? Math.ceil(Number(text) * 1000) : parseDuration(text);
  if (ms !== undefined) return { retryAfter: { ms } };
  const at = after instanceof Date ? after.getTime() : parseZonedTime(text);
  if (!Number.isNaN(at)) return { retryAfter: { at } };
  return {
    retryAfter: { ms: 0 },
    fault: 'Its delay is not a time: give RetryAfterError a Date, or a duration such as "30s".',
  };
}
