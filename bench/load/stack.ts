/**
 * A deployed stack on a virtual clock: the real handler and engine with production's intervals, under the caps and
 * timeouts that the topology gives a quota. Queues are first in, first out. Nothing fails unless a test says so.
 */

import { randomBytes } from "node:crypto";
import { createHintHandler, type HintHandler } from "../../functions/hint-handler.ts";
import type { App } from "../../shared/authoring/definition.ts";
import { manifestOf } from "../../shared/authoring/manifest.ts";
import { startRun } from "../../shared/engine/commands/start-run.ts";
import { receiveDelivery } from "../../shared/engine/deliveries/receive-delivery.ts";
import { sweep } from "../../shared/engine/dispatch/sweep.ts";
import type { Clock, Containers, GitHub, MetricName, Ports, Runner, Telemetry } from "../../shared/engine/ports.ts";
import { headerOf, runKey } from "../../shared/engine/store/runs.ts";
import type { Release } from "../../shared/model/app/manifest.ts";
import type { Json } from "../../shared/model/json.ts";
import type { CallResult } from "../../shared/model/runs/calls.ts";
import { type Hint, queueOf } from "../../shared/model/runs/hints.ts";
import type { Run } from "../../shared/model/runs/run.ts";
import { TIMING, type Timing } from "../../shared/model/timing.ts";
import {
  type Caps,
  FUNCTIONS,
  type FunctionName,
  QUEUE_NAMES,
  QUEUES,
  type QueueName,
  TTL_FIELD,
} from "../../shared/model/topology.ts";
import type { Io } from "../../shared/runner/context.ts";
import { invoke } from "../../shared/runner/invoke.ts";
import { preload } from "../../shared/testing/in-process-runner.ts";
import { MemoryStore } from "../../shared/testing/memory-store.ts";
import { promisesSettled, VirtualClock } from "../../shared/testing/virtual-clock.ts";
import { gbSecondsOf, LAMBDA_MS } from "../prices.ts";
import { slowTable, Usage } from "./storage.ts";

export const SECOND = 1_000;
export const MINUTE = 60 * SECOND;
export const HOUR = 60 * MINUTE;
export const DAY = 24 * HOUR;

/** From sending a message to its function's first line, as docs/performance.md assumes. */
const HOP_MS = 40;

/** Assumed: what it takes to start a process and load a release. Every session pays it here, as if none were warm. */
const LOAD_MS = 100;

/** The most that SQS takes in one request. */
const MESSAGES_PER_SEND = 10;

const NEVER = new Promise<never>(() => {});

export interface StackOptions {
  readonly caps: Caps;
  readonly retentionMs?: number;
  readonly loadMs?: number;
  readonly hopMs?: number;
  readonly timing?: Partial<Timing>;
  /** Lets code read its payload and outputs. All are read before each call, which spoils a count of reads. */
  readonly codeReads?: boolean;
  readonly secrets?: Readonly<Record<string, string>>;
  /** Makes one environment's port. `wrote` counts a write to GitHub, after which the environment can crash too. */
  readonly github?: (clock: Clock, wrote: () => void) => GitHub;
  readonly containers?: Containers;
  readonly onMetric?: Telemetry["metric"];
}

/** One of Lambda's execution environments. It stays warm until an invocation passes its timeout. */
interface Environment {
  readonly handler: HintHandler;
  kill(): void;
  onCrash?: () => void;
}

export class Stack {
  readonly clock = new VirtualClock(Date.UTC(2030, 0, 1));
  readonly stores = { inbox: new MemoryStore("inbox"), runs: new MemoryStore("runs") };
  usage = new Usage();
  /** The engine's warnings, and each invocation that passed its timeout. */
  readonly troubles: string[] = [];
  /** The highest value that each metric has had. */
  readonly peaks = new Map<MetricName, number>();
  /** Queues whose function cannot start. Their messages are taken, fail, and stay hidden. */
  readonly broken = new Set<QueueName>();
  /** A test may sweep less often across days in which nothing is due. */
  sweepEveryMs = MINUTE;
  /** How many writes the queues' functions have made. The one that makes write number `crashAfter` dies at once. */
  writes = 0;
  crashAfter = Number.POSITIVE_INFINITY;
  readonly #options: StackOptions;
  readonly #queues = new Map(
    QUEUE_NAMES.map((name) => [name, { ready: [] as Hint[], taken: 0, busy: 0, warm: [] as Environment[] }]),
  );
  readonly #apps = new Map<string, App>();
  #deployed: Release | undefined;
  #outside: Ports | undefined;
  #deliveries = 0;

  constructor(options: StackOptions) {
    this.#options = options;
  }

  /** An app's code can use `sleep`, so the stack is made first. Another deploy lets the invocations at work finish. */
  deploy(app: App): void {
    const id = `release-${this.#apps.size}`;
    this.#apps.set(id, app);
    this.#deployed = { id, manifest: manifestOf(app), bundle: "" };
    this.#outside = this.#portsOf("outside", this.clock);
    for (const queue of this.#queues.values()) queue.warm = [];
    if (this.#apps.size > 1) return;
    const tick = (): void => {
      this.invoked("sweeper", sweep(this.ports)).catch((error: unknown) => this.troubles.push(String(error)));
      this.clock.after(this.sweepEveryMs, tick);
    };
    this.clock.after(MINUTE, tick);
  }

  get ports(): Ports {
    if (this.#outside) return this.#outside;
    throw new Error("Deploy an app first.");
  }

  get now(): number {
    return this.clock.now();
  }

  sleep(ms: number, signal?: AbortSignal): Promise<void> {
    return this.clock.sleep(ms, signal && new Promise((resolve) => signal.addEventListener("abort", resolve)));
  }

  backlog(name: QueueName): number {
    const queue = this.#queues.get(name);
    return queue ? queue.ready.length + queue.taken : 0;
  }

  /** Lets time pass until `isDone`, and gives how long that took. It is infinite if `limitMs` was not enough. */
  async until(isDone: () => boolean, limitMs: number): Promise<number> {
    const start = this.now;
    do await promisesSettled();
    while (!isDone() && this.clock.step(start + limitMs));
    return isDone() ? this.now - start : Number.POSITIVE_INFINITY;
  }

  async pass(ms: number): Promise<void> {
    await this.until(() => false, ms);
  }

  /** Lets time pass until a request from outside is answered. */
  async answer<T>(request: Promise<T>): Promise<T> {
    let isAnswered = false;
    void Promise.allSettled([request]).then(() => {
      isAnswered = true;
    });
    await this.until(() => isAnswered, FUNCTIONS.api.timeoutSeconds * SECOND);
    return isAnswered ? request : Promise.reject(new Error("The request passed the API's timeout."));
  }

  /** Charges for an invocation that has just begun, and for its time once it ends. */
  invoked<T>(name: FunctionName, invocation: Promise<T>): Promise<T> {
    const startedAt = this.now;
    this.usage.line(`${name}: invocations`).invocations++;
    return invocation.finally(() => {
      this.usage.line(`${name}: time`).gbSeconds += gbSecondsOf(name, this.now - startedAt + LAMBDA_MS.rest);
    });
  }

  /** To the webhook `hook`. */
  async deliver(event: string, key: string, payload: Json = {}, sentAt?: number): Promise<void> {
    const deliveryId = String(this.#deliveries++);
    await this.answer(receiveDelivery(this.ports, { webhook: "hook", deliveryId, event, key, payload, sentAt }));
  }

  start(workflow: string, input?: Json): Promise<string> {
    return this.answer(startRun(this.ports, workflow, { input }, "bench"));
  }

  hasEnded(id: string): boolean {
    return this.stores.runs.get(runKey(id))?.open === undefined;
  }

  /** Whether nothing is due within the hour. */
  isAtRest(): boolean {
    const due = Object.values(this.stores).flatMap((store) => store.scan("due"));
    return due.every(({ dueAt }) => Number(dueAt) > this.now + HOUR);
  }

  runs(): Run[] {
    return this.stores.runs.scan().flatMap((item) => (item.sk === runKey("").sk ? [headerOf(item).run] : []));
  }

  /** Deletes what TTL may. */
  expire(): void {
    for (const store of Object.values(this.stores)) {
      for (const item of store.scan()) if (Number(item[TTL_FIELD]) * SECOND <= this.now) store.delete(item);
    }
  }

  #send(hint: Hint): void {
    const name = queueOf(hint);
    const delay = Math.round(Math.max((hint.at ?? 0) - this.now, 0) / SECOND) * SECOND;
    this.clock.after(delay + (this.#options.hopMs ?? HOP_MS), () => {
      this.#queues.get(name)?.ready.push(hint);
      this.#consume(name);
    });
  }

  #consume(name: QueueName): void {
    const queue = this.#queues.get(name);
    while (queue && queue.ready.length > 0 && queue.busy < this.#options.caps[name]) {
      const batch = queue.ready.splice(0, QUEUES[name].batchSize);
      queue.taken += batch.length;
      if (this.broken.has(name)) continue;
      queue.busy++;
      this.usage.line(`${name}: receive and delete messages`).queueRequests += 2;
      const { warm } = queue;
      const environment = warm.pop() ?? this.#newEnvironment(name);
      const finish = (): void => {
        queue.busy--;
        queue.taken -= batch.length;
        this.#consume(name);
      };
      const timeoutMs = FUNCTIONS[name].timeoutSeconds * SECOND;
      const timeout = this.clock.after(timeoutMs, () => {
        this.troubles.push(`An invocation of ${name} passed its timeout.`);
        environment.kill();
        finish();
      });
      environment.onCrash = () => {
        timeout.action = undefined;
        finish();
      };
      const Records = batch.map((hint, at) => ({ messageId: String(at), body: JSON.stringify(hint) }));
      const invocation = environment.handler({ Records }, { getRemainingTimeInMillis: () => timeoutMs });
      void this.invoked(name, invocation).then(() => {
        timeout.action = undefined;
        warm.push(environment);
        finish();
      });
    }
  }

  #newEnvironment(name: QueueName): Environment {
    let isDead = false;
    const clock: Clock = {
      now: () => this.now,
      sleep: (ms, unless) => this.clock.sleep(ms, unless).then(() => (isDead ? NEVER : undefined)),
    };
    const kill = (): void => {
      isDead = true;
    };
    const wrote = (): void => {
      if (++this.writes !== this.crashAfter) return;
      kill();
      environment.onCrash?.();
    };
    const environment: Environment = { handler: createHintHandler(this.#portsOf(name, clock, wrote)), kill };
    return environment;
  }

  #portsOf(name: string, clock: Clock, wrote = (): void => {}): Ports {
    const caller = { name, clock, usage: () => this.usage, wrote };
    const { caps, retentionMs = 30 * DAY, loadMs = LOAD_MS, timing, codeReads = false } = this.#options;
    return {
      clock,
      caps,
      retentionMs,
      deployment: "bench",
      owner: "bench",
      timing: { ...TIMING, ...timing },
      random: { token: () => randomBytes(16).toString("hex") },
      telemetry: {
        metric: (metric, value, dimensions) => {
          this.peaks.set(metric, Math.max(this.peaks.get(metric) ?? 0, value));
          this.#options.onMetric?.(metric, value, dimensions);
        },
        warn: (message, error) => void this.troubles.push(`${message} ${error}`),
      },
      runs: slowTable(this.stores.runs, caller),
      inbox: slowTable(this.stores.inbox, caller),
      queues: {
        send: async (hints) => {
          for (const hint of hints) this.#send(hint);
          for (const queue of new Set(hints.map(queueOf))) {
            const batches = Math.ceil(hints.filter((hint) => queueOf(hint) === queue).length / MESSAGES_PER_SEND);
            this.usage.line(`${name}: send to ${queue}`).queueRequests += batches;
          }
        },
        backlog: async (queue) => {
          this.usage.line(`${name}: read a queue's length`).queueRequests++;
          return this.backlog(queue);
        },
      },
      deployed: this.#deployed as Release,
      runner: virtualRunner(this.#apps, clock, loadMs, codeReads),
      github: this.#options.github?.(clock, wrote),
      secrets: { app: async (name) => this.#options.secrets?.[name], webhook: async () => [] },
      containers: this.#options.containers ?? ({} as Containers),
    };
  }
}

const READS_NOTHING: Io["read"] = () => ({ kind: "refused", message: "Code cannot read here." });

/** Runs a release's code in this process. */
function virtualRunner(apps: ReadonlyMap<string, App>, clock: Clock, loadMs: number, codeReads: boolean): Runner {
  return {
    async open({ id, manifest }) {
      await clock.sleep(loadMs);
      return {
        close: async () => {},
        call(call, host) {
          const controller = new AbortController();
          const io: Omit<Io, "read"> = {
            signal: controller.signal,
            log: (level, text) => host.log({ at: clock.now(), level, text }),
          };
          let finish = (_: CallResult): void => {};
          const result = new Promise<CallResult>((resolve) => {
            finish = resolve;
          });
          const reader = codeReads ? preload(manifest, call, host) : Promise.resolve(READS_NOTHING);
          void reader.then((read) => invoke(apps.get(id) as App, call, { ...io, read })).then(finish);
          const stop = (_: string, graceMs: number): void => {
            controller.abort();
            void clock.sleep(graceMs, result).then(() => finish({ kind: "died", error: "It was killed." }));
          };
          return { result, stop };
        },
      };
    },
  };
}
