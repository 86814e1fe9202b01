import type { Timing } from "../../shared/model/timing.ts";

export const SECOND = 1_000;
export const MINUTE = 60 * SECOND;
export const HOUR = 60 * MINUTE;
export const DAY = 24 * HOUR;

/** Near production's proportions, with fewer idle looks between events, since each look costs real time. */
export const SIMULATED_TIMING: Timing = {
  recheck: 20 * SECOND,
  sweepAhead: 40 * SECOND,
  lease: 10 * SECOND,
  renewLease: 3 * SECOND,
  skew: 2 * SECOND,
  stopCheck: 1.5 * SECOND,
  flushLogs: 5 * SECOND,
  shortCall: 15 * SECOND,
  callback: 20 * SECOND,
  retry: SECOND,
  killMargin: 5 * SECOND,
  findFor: 30 * SECOND,
  containerPoll: 20 * SECOND,
  noCapacity: 5 * SECOND,
  containerStart: MINUTE,
  containerLag: 40 * SECOND,
  unknownRelease: MINUTE,
  // As in production: a timeout can take four of these to become a kill, and G8's check allows five seconds.
  slowStopCheck: SECOND,
  landing: 20 * SECOND,
  turn: 10 * SECOND,
  headStart: SECOND,
  gather: 100,
  wide: 1,
  slice: 2,
};

export const SWEEP_EVERY = 20 * SECOND;
export const RETENTION = 7 * DAY;
export const EPOCH = Date.UTC(2030, 0, 1);

/** What a change may take to have its effect once faults have stopped, if every hint about it was lost before. */
export const SETTLING = 3 * SIMULATED_TIMING.recheck;
