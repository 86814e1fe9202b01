/** Belay, Temporal and DBOS side by side, taking turns in each round while the others stand idle. */
import { setTimeout as delay } from "node:timers/promises";
import pMap from "p-map";
import { atLeast, atMost, type Figure, noted, percentile, range } from "../figure.ts";
import { monotonic } from "../mark.ts";
import { listenForMarks, type Marks } from "../marks.ts";
import { memoryMiB } from "../processes.ts";
import { startBelay } from "./belay.ts";
import type { Contender, Workload } from "./contender.ts";
import { startDbos } from "./dbos.ts";
import { startTemporal } from "./temporal.ts";

const ROUNDS = 4;
const PER_ROUND = { starts: 50, cancels: 15, signals: 25, runs: 200 };
const IN_FLIGHT = 32;

/** Temporal paces its own queues, and samples any closer together would double its figures. */
const GAP_MS = 300;

interface Entrant {
  readonly contender: Contender;
  readonly marks: Marks;
  /** Whether a cancelled run can go on to a teardown. */
  readonly hasTeardowns: boolean;
  readonly samples: Record<"start" | "teardown" | "signal" | "rate" | "memory", number[]>;
}

let lastNumber = 0;

async function timeUntil(marks: Marks, name: string, send: () => Promise<unknown>): Promise<number> {
  const sentAt = monotonic();
  await send();
  return (await marks.first(name)) - sentAt;
}

async function timeStart({ contender, marks }: Entrant): Promise<number> {
  const number = ++lastNumber;
  const took = await timeUntil(marks, `first${number}`, contender.start("chain", number));
  await marks.first(`last${number}`);
  await delay(GAP_MS);
  return took;
}

async function timeCancel(
  { contender, marks }: Entrant,
  workload: Workload,
  ready: string,
  done: string,
): Promise<number> {
  const number = ++lastNumber;
  await timeUntil(marks, ready + number, contender.start(workload, number));
  // The stride spreads the cancels over the interval at which a running task is checked.
  await delay(GAP_MS + ((number * 37) % 150));
  const took = await timeUntil(marks, done + number, contender.cancel(workload, number));
  await delay(GAP_MS);
  return took;
}

async function runsPerSecond({ contender, marks }: Entrant, runs: number): Promise<number> {
  const runOne = (): Promise<number> => {
    const number = ++lastNumber;
    return timeUntil(marks, `last${number}`, contender.start("chain", number));
  };
  const startedAt = monotonic();
  await pMap(range(runs), runOne, { concurrency: IN_FLIGHT });
  await contender.drain();
  return runs / ((monotonic() - startedAt) / 1000);
}

async function playRound(entrant: Entrant): Promise<void> {
  const { contender, samples } = entrant;
  for (const _ of range(PER_ROUND.starts)) samples.start.push(await timeStart(entrant));
  for (const _ of range(entrant.hasTeardowns ? PER_ROUND.cancels : 0))
    samples.teardown.push(await timeCancel(entrant, "sleeper", "parked", "teardown"));
  await contender.drain();
  samples.rate.push(await runsPerSecond(entrant, PER_ROUND.runs));
  samples.memory.push(memoryMiB(contender.pids));
  await delay(2_000);
}

export async function race(folder: string): Promise<Figure[]> {
  const marks = listenForMarks(folder);
  const entrants: Entrant[] = [];
  const enter = (contender: Contender, { hasTeardowns = true } = {}): Entrant => {
    const entrant = {
      contender,
      marks,
      hasTeardowns,
      samples: { start: [], teardown: [], signal: [], rate: [], memory: [] },
    };
    entrants.push(entrant);
    return entrant;
  };
  try {
    const belay = enter(await startBelay(folder, marks));
    const temporal = enter(await startTemporal(folder, marks));
    const dbos = enter(await startDbos(folder, marks), { hasTeardowns: false });
    for (const entrant of entrants) await runsPerSecond(entrant, 100);
    const timeSignal = (entrant: Entrant): Promise<number> => timeCancel(entrant, "busy", "working", "signal");
    for (const round of range(ROUNDS)) {
      for (const entrant of round % 2 === 0 ? entrants : entrants.toReversed()) await playRound(entrant);
      for (const entrant of [belay, dbos]) {
        for (const _ of range(PER_ROUND.signals)) entrant.samples.signal.push(await timeSignal(entrant));
      }
    }
    // Each of these waits for a heartbeat, so they are few and run together.
    temporal.samples.signal.push(...(await Promise.all(range(5).map(() => timeSignal(temporal)))));
    return figuresOf(belay.samples, temporal.samples, dbos.samples);
  } finally {
    for (const { contender } of entrants) await contender.stop();
    marks.close();
  }
}

/** The goals are set against Temporal. DBOS is there for comparison. */
function figuresOf(belay: Entrant["samples"], temporal: Entrant["samples"], dbos: Entrant["samples"]): Figure[] {
  const row = (
    measure: string,
    kind: keyof Entrant["samples"],
    share: number,
    judge: (measure: string, ours: number, theirs: number) => Figure,
  ): Figure[] => {
    const theirs = percentile(temporal[kind], share);
    return [
      judge(measure, percentile(belay[kind], share), theirs),
      noted(`Temporal: ${measure}`, theirs),
      ...(dbos[kind].length > 0 ? [noted(`DBOS: ${measure}`, percentile(dbos[kind], share))] : []),
    ];
  };
  const aFifthFaster = (name: string, ours: number, theirs: number): Figure => atMost(name, ours, 0.8 * theirs);
  return [
    ...row("Request to first task line, p50 (ms)", "start", 0.5, aFifthFaster),
    ...row("Request to first task line, p99 (ms)", "start", 0.99, aFifthFaster),
    ...row("Cancel of a sleeping run to its teardown, p50 (ms)", "teardown", 0.5, atMost),
    ...row("Cancel to a running task's signal, p99 (ms)", "signal", 0.99, (name, ours) => atMost(name, ours, 300)),
    ...row("Three-task runs a second, 32 in flight", "rate", 0.5, (name, ours, theirs) =>
      atLeast(name, ours, 3 * theirs),
    ),
    ...row("Memory of all processes after that (MiB)", "memory", 1, atMost),
  ];
}
