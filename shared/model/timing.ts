/** The engine's own clocks, in milliseconds, and two sizes. Tests shrink them; nothing else changes them. */
export const TIMING = {
  /** How soon a busy run or an unapplied delivery is looked at again if every hint is lost. */
  recheck: 60_000,
  /** How far ahead the sweeper looks. */
  sweepAhead: 120_000,
  lease: 30_000,
  renewLease: 10_000,
  /** What a rival adds to a lease before it counts as expired. */
  skew: 2_000,
  /** How often a worker reads for a stop order. */
  stopCheck: 150,
  /** The same for each attempt of a wide run, and for a poller during a slow `poll`. */
  slowStopCheck: 1_000,
  flushLogs: 1_000,
  /** The bound on `each`, `key`, `message`, `input`, `args`, `env`, `start`, `find`, `poll`, `cleanup` and schemas. */
  shortCall: 60_000,
  callback: 300_000,
  /** The first wait before a failed callback, cancel request, `onKill` or recovery of a start is tried again. */
  retry: 1_000,
  /** Added to `onKillTimeout` for the lease under which a stop order is served. */
  killMargin: 5_000,
  /** How long `find` is tried after a start with an unknown outcome. */
  findFor: 300_000,
  /** ECS events end a container promptly. Polling covers lost ones. */
  containerPoll: 60_000,
  /** The longest wait for capacity, and the first wait before a launch that failed is made again. */
  noCapacity: 15_000,
  /** How long a launched task may take to reach the gate. It has to cover the pull of a very large image. */
  containerStart: 1_200_000,
  /** For how long ECS may not show a task that exists. */
  containerLag: 300_000,
  /** How long a delivery waits for the release that matched it, before the deployed one stands in. */
  unknownRelease: 300_000,
  /** By this long after its receipt, a delivery is stored or never will be. Ingress is killed at 10 s. */
  landing: 60_000,
  /** For how long an invocation goes on to the attempts that it queues itself, ahead of those in its queue. */
  turn: 35_000,
  /** For how long a delivery is left to a worker or to `cleanup`, before `apply` sees to it. It is a queue's least delay. */
  headStart: 1_000,
  /** For how long the ends of a wide run's attempts are collected, so that one step takes them all in. */
  gather: 100,
  /** A count: a run with more attempts under way than this is wide. */
  wide: 8,
  /** A count: how many records a loop works through before it saves its place and lets other hints have a turn. */
  slice: 100,
};

export type Timing = Readonly<typeof TIMING>;
