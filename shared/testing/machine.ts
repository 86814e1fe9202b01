/** The whole engine on ports in memory, with the part of Lambda, SQS and the schedule played by one loop. */

import { randomBytes } from "node:crypto";
import type { App } from "../authoring/definition.ts";
import { manifestOf } from "../authoring/manifest.ts";
import { handleHint } from "../engine/dispatch/handle-hint.ts";
import { sweep } from "../engine/dispatch/sweep.ts";
import { nextTurns } from "../engine/github/serve.ts";
import type { Ports } from "../engine/ports.ts";
import { tickCron } from "../engine/runs/cron.ts";
import type { Manifest, Release } from "../model/app/manifest.ts";
import { queueOf } from "../model/runs/hints.ts";
import { TIMING } from "../model/timing.ts";
import { capsFor, FUNCTIONS, QUOTAS } from "../model/topology.ts";
import { loadGitHub } from "../runner/github.ts";
import { MemoryGitHub } from "./github/memory-github.ts";
import { fetchFrom, memoryPort, standInCredentials } from "./github/port.ts";
import { type CodeSetting, inProcessRunner } from "./in-process-runner.ts";
import { MemoryQueues } from "./memory-queues.ts";
import { MemoryStore, memoryTable } from "./memory-store.ts";
import { type Replacement, withReplacement } from "./replacements.ts";
import { RunningCode } from "./running-code.ts";
import { StandInContainers } from "./stand-in-containers.ts";
import { VirtualClock } from "./virtual-clock.ts";

/** A test can look at a run however far it has moved the clock. */
const RETENTION_MS = 100 * 365 * 86_400_000;

export interface MachineOptions {
  readonly now: number;
  readonly secrets: Readonly<Record<string, string>>;
  readonly patienceMs: number;
}

export class Machine {
  readonly ports: Ports & { readonly containers: StandInContainers };
  readonly #releases = new Map<string, { app: App; readonly manifest: Manifest }>();
  readonly #replacements: Replacement[] = [];
  readonly #secrets: Record<string, string>;
  #latest: App;
  readonly github: MemoryGitHub;
  readonly #clock: VirtualClock;
  readonly #queues: MemoryQueues;
  readonly #code: RunningCode;
  readonly #stores = { inbox: new MemoryStore("inbox"), runs: new MemoryStore("runs") };
  /** Nothing in memory fails by chance, so whatever the engine would retry is reported to the test. */
  readonly #errors: unknown[] = [];
  #invocations = 0;
  #sweptAt = Number.NEGATIVE_INFINITY;
  #nextCronTick: number;
  #nextTurnAtGitHub = Number.POSITIVE_INFINITY;

  constructor(app: App, { now, secrets, patienceMs }: MachineOptions) {
    this.#secrets = { ...secrets };
    this.#latest = app;
    this.#clock = new VirtualClock(now);
    this.#queues = new MemoryQueues(this.#clock);
    this.#code = new RunningCode(patienceMs);
    this.#nextCronTick = now;
    this.github = new MemoryGitHub(this.#clock);
    const setting: CodeSetting = {
      fetchGitHub: fetchFrom(this.github),
      releases: this.#releases,
      secrets: this.#secrets,
      clock: this.#clock,
      code: this.#code,
    };
    const basics = {
      clock: this.#clock,
      random: { token: () => randomBytes(16).toString("hex") },
      telemetry: { metric: () => {}, warn: (message, cause) => void this.#errors.push(new Error(message, { cause })) },
      // An action lets only one `stopCheck` pass, and every task must hear of a stop in that time.
      timing: { ...TIMING, slowStopCheck: TIMING.stopCheck },
      retentionMs: RETENTION_MS,
      runs: memoryTable(this.#stores.runs),
      inbox: memoryTable(this.#stores.inbox),
      queues: this.#queues,
    } satisfies Partial<Ports>;
    this.ports = {
      ...basics,
      deployed: this.#addRelease(app),
      deployment: "test",
      caps: capsFor(QUOTAS.usual),
      owner: "test",
      runner: inProcessRunner(setting),
      secrets: { app: async (name) => this.#secrets[name], webhook: async () => [] },
      containers: new StandInContainers(setting, basics),
      // With no pauses between requests, a test sees each report as soon as its action resolves.
      github: memoryPort(this.github, { writeMs: 0, readMs: 0, creationMs: 0 }),
    };
  }

  /** The deployed one, as it was given. */
  get app(): App {
    return this.#latest;
  }

  /** Runs that have begun keep their own release's code. */
  deploy(app: App): void {
    Object.assign(this.ports, { deployed: this.#addRelease(app) });
    this.#latest = app;
    this.#nextCronTick = this.#clock.now();
  }

  /** It holds for every release, later ones included, so that a deploy never brings the real code back. */
  replace(replacement: Replacement): void {
    this.#replacements.push(replacement);
    for (const release of this.#releases.values()) release.app = withReplacement(release.app, replacement);
  }

  #addRelease(app: App): Release {
    const manifest = manifestOf(app);
    for (const [name, value] of Object.entries(standInCredentials(manifest))) this.#secrets[name] ??= value;
    const id = this.#releases.size === 0 ? "test" : `test-${this.#releases.size + 1}`;
    this.#releases.set(id, { app: this.#replacements.reduce(withReplacement, app), manifest });
    return { id, manifest, bundle: "" };
  }

  /** Does something from outside, a moment after whatever came before, and then all that follows from it. */
  async act<T>(action: () => Promise<T>): Promise<T> {
    await this.#runUntil(this.#clock.now() + 1);
    const result = await action();
    await this.advance(0);
    return result;
  }

  async advance(ms: number): Promise<void> {
    await this.#runUntil(this.#clock.now() + ms);
    // A worker learns of a stop order only at its next look, so while one is at work a little more time must pass.
    for (let seen = -1; this.#invocations > 0 && seen !== this.#stores.runs.revision; ) {
      seen = this.#stores.runs.revision;
      await this.#runUntil(this.#clock.now() + TIMING.stopCheck);
    }
  }

  async #runUntil(time: number): Promise<void> {
    await loadGitHub(this.app);
    for (;;) {
      await this.#drain();
      this.#nextTurnAtGitHub = Math.min(...(await nextTurns(this.ports)).map(({ at }) => at));
      const sweepAt = this.#nextSweep();
      if (this.#clock.step(Math.min(time, sweepAt))) continue;
      if (sweepAt > time) return;
      await this.#sweep();
    }
  }

  async #drain(): Promise<void> {
    await this.#code.rested();
    for (let hints = this.#queues.take(); hints.length > 0; hints = this.#queues.take()) {
      for (const hint of hints) {
        const deadline = this.#clock.now() + FUNCTIONS[queueOf(hint)].timeoutSeconds * 1000;
        this.#invocations++;
        void handleHint(this.ports, hint, deadline)
          .catch((error: unknown) => this.#errors.push(error))
          .finally(() => this.#invocations--);
      }
      await this.#code.rested();
    }
    if (this.#errors.length > 0) throw this.#errors.shift();
  }

  /** A sweep that would find nothing is left out, which is what makes a week take no time. */
  #nextSweep(): number {
    // What was already due at the last sweep waits for a recheck, or the clock would never move on.
    const sweepFor = (dueAt: number): number => (dueAt > this.#sweptAt ? dueAt : this.#sweptAt + TIMING.recheck);
    let next = Math.min(this.#nextCronTick, sweepFor(this.#nextTurnAtGitHub));
    for (const entry of [...this.#stores.inbox.scan("due"), ...this.#stores.runs.scan("due")]) {
      next = Math.min(next, sweepFor(Number(entry.dueAt)));
    }
    return next;
  }

  async #sweep(): Promise<void> {
    this.#sweptAt = this.#clock.now();
    await sweep(this.ports);
    if (this.#nextCronTick > this.#sweptAt) return;
    this.#nextCronTick = Number.POSITIVE_INFINITY;
    for (const workflow of this.ports.deployed.manifest.workflows) {
      const tick = workflow.cron && (await tickCron(this.ports, workflow, workflow.cron));
      this.#nextCronTick = Math.min(this.#nextCronTick, tick ?? Number.POSITIVE_INFINITY);
    }
  }
}
