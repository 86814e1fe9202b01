import type { Json } from "../../json.ts";

const DATE = /(\d{4})[-/]?(\d\d)[-/]?(\d\d)/;
const CLOCK = /(\d\d):?(\d\d)(?::?(\d\d)(?:[.,](\d+))?)?/;
/** A zone's name counts only after its offset, as Go and Java write it. Alone, `CST` could be any of three. */
const ZONE = /(?:Z(?:\[UTC\])?|UTC|GMT)?(?:([+-]\d\d):?(\d\d)?(?: [A-Z]{3,5}|\[[\w/+-]+\])?)?/;

/** ISO 8601 and its looser cousins, such as GitLab's `2026-03-01 09:30:00 UTC`. */
const ISO = new RegExp(`^${DATE.source}[T ]${CLOCK.source} ?${ZONE.source}$`, "i");

/** The date of mail and HTTP. `Date.parse` would read one without a zone in local time. */
const RFC_2822 = /^(?:[a-z]{3}, )?\d\d? [a-z]{3} \d{4} \d\d:\d\d(?::\d\d)? (?:GMT|UTC?|[+-]\d{4})$/i;

/** Seconds, milliseconds, microseconds and nanoseconds. For any year from 1973 to 2286, the size tells the unit. */
const EPOCH_UNITS = [
  { from: 1e8, below: 1e10, perSecond: 1 },
  { from: 1e11, below: 1e13, perSecond: 1e3 },
  { from: 1e14, below: 1e16, perSecond: 1e6 },
  { from: 1e17, below: 1e19, perSecond: 1e9 },
];

/**
 * Epoch milliseconds, or undefined for what is not plainly a moment. A time with no zone is in UTC.
 * A date alone is refused: midnight would put a delivery before others that it followed.
 */
export function readTime(value: Json | undefined): number | undefined {
  if (typeof value === "number") return fromEpoch(value);
  if (typeof value !== "string") return undefined;
  const text = value.trim();
  if (/^\d+(\.\d+)?$/.test(text)) return fromEpoch(Number(text));
  const time = RFC_2822.test(text) ? Date.parse(text) : fromIso(text);
  // Year 1 and the epoch itself are how some languages write "no time".
  return time > 0 ? time : undefined;
}

function fromEpoch(value: number): number | undefined {
  const unit = EPOCH_UNITS.find(({ from, below }) => value >= from && value < below);
  return unit && Math.round((value / unit.perSecond) * 1000);
}

function fromIso(text: string): number {
  const parts = ISO.exec(text);
  if (!parts) return Number.NaN;
  const [, year, month, day, hour, minute, second = "00", fraction = "0", zoneHours = "+00", zoneMinutes = "00"] =
    parts;
  const date = `${year}-${month}-${day}`;
  // `Date.parse` rolls 30 February over into March.
  if (new Date(date).getUTCDate() !== Number(day)) return Number.NaN;
  return Date.parse(`${date}T${hour}:${minute}:${second}.${fraction.slice(0, 3)}${zoneHours}:${zoneMinutes}`);
}
