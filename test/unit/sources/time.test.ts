import { afterAll, beforeAll, expect, it, vi } from "vitest";
import { readTime } from "../../../shared/model/deliveries/sources/time.ts";

const AT = Date.UTC(2026, 2, 1, 9, 30);

// Far from UTC, so that any reading in local time shows.
beforeAll(() => vi.stubEnv("TZ", "Pacific/Auckland"));
afterAll(() => vi.unstubAllEnvs());

it.each([
  "2026-03-01T09:30:00Z",
  "2026-03-01t09:30:00z",
  "2026-03-01T09:30Z",
  "2026-03-01T09:30:00.000000000Z",
  "2026-03-01T09:30:00",
  "2026-03-01 09:30:00",
  " 2026-03-01 09:30:00 UTC ",
  "2026/03/01 09:30:00 +0000",
  "2026-03-01T11:30:00+02:00",
  "2026-03-01T11:30:00+02",
  "2026-03-01 04:00:00 -0530",
  "2026-03-01 10:30:00 +0100 CET",
  "2026-03-01T10:30:00+01:00[Europe/Paris]",
  "20260301T093000Z",
  "Sun, 01 Mar 2026 09:30:00 GMT",
  "1 Mar 2026 10:30:00 +0100",
  AT / 1000,
  String(AT / 1000),
  AT,
  String(AT),
  AT * 1000,
  `${AT}000000`,
])("reads %j", (spelling) => {
  expect(readTime(spelling)).toBe(AT);
});

it.each(["2026-03-01T09:30:00.25Z", "2026-03-01T09:30:00,250999Z", AT / 1000 + 0.25, `${AT / 1000}.250`])(
  "keeps the milliseconds of %j",
  (spelling) => {
    expect(readTime(spelling)).toBe(AT + 250);
  },
);

it.each([
  "",
  "yesterday",
  "order 1",
  "2026-03-01",
  "01/03/2026 09:30",
  "2026-02-30T09:30:00Z",
  "2026-13-01T09:30:00Z",
  "2026-03-01T25:30:00Z",
  "2026-03-01 09:30:00 CST",
  "2026-03-01T09:30:00[Europe/Paris]",
  "2026-03-01 09:30:00 PM",
  "1 Mar 2026 09:30:00",
  "0001-01-01T00:00:00Z",
  "20260301",
  20260301,
  "20260301093000",
  0,
  -1,
  true,
  null,
  {},
])("does not guess at %j", (spelling) => {
  expect(readTime(spelling)).toBeUndefined();
});
