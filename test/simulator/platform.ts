/** Lambda and the schedule: it makes each invocation's ports, and calls the real engine with them. */

import { createCoalescer } from "../../functions/coalesce.ts";
import { handleHint } from "../../shared/engine/dispatch/handle-hint.ts";
import { sweep } from "../../shared/engine/dispatch/sweep.ts";
import { Setback } from "../../shared/engine/github/turn.ts";
import type { Ports, Queues, Table } from "../../shared/engine/ports.ts";
import type { Release } from "../../shared/model/app/manifest.ts";
import { BelayError } from "../../shared/model/errors.ts";
import type { Hint } from "../../shared/model/runs/hints.ts";
import type { FunctionName, QueueName } from "../../shared/model/topology.ts";
import { standInCredentials } from "../../shared/testing/github/port.ts";
import { memoryTable } from "../../shared/testing/memory-store.ts";
import type { Timer } from "../../shared/testing/virtual-clock.ts";
import { checkBacklog, OVERDUE, type Reading } from "./check-progress.ts";
import type { History } from "./history.ts";
import { INJECTED, Invocation } from "./invocation.ts";
import { noteHint } from "./mechanisms.ts";
import { RECONCILE_EVERY } from "./pulls.ts";
import { SimulatedQueues } from "./queues.ts";
import type { SimulatedTable } from "./storage.ts";
import { DAY, EPOCH, RETENTION, SECOND, SIMULATED_TIMING, SWEEP_EVERY } from "./timing.ts";
import type { World } from "./world.ts";

/** How a caller sees an invocation end. After `unknown`, the request may or may not have taken effect. */
export interface Answer {
  readonly outcome: "done" | "refused" | "unknown";
  readonly invocation: Invocation;
}

/** For how long after a deploy a function may still be the old one. */
export const ROLLOUT = 5 * SECOND;

/** More than this in one simulation is a loop, apart from what sweeps and renewals take for each run each day. */
const MAX_INVOCATIONS = 10_000;
const PER_DAY = 20;

interface Process {
  invocation: Invocation;
  readonly inbox: Table;
  readonly runs: Table;
}

type Attached = Pick<Ports, "runner" | "containers" | "github">;

export type Tables = { readonly inbox: SimulatedTable; readonly runs: SimulatedTable };

export class Platform {
  /** Set once, since some of these call back into the platform. */
  attach?: (invocation: Invocation, deployed: Release) => Attached;
  sweeperIsOn = true;
  /** From this time on, sweeps grow further apart, up to a day. That may cost the engine time, but nothing else. */
  #restingSince = Number.POSITIVE_INFINITY;
  /** Called at each sweep that the schedule reaches. */
  onTick: () => void = () => {};
  /** How many open leaks the sweeper last raised the alarm for. */
  openLeaksAlarm = 0;
  /** The last age of overdue work that was high enough for the alarm. */
  overdueAlarm: Reading | undefined;
  readonly queues: SimulatedQueues;
  readonly #world: World;
  readonly #history: History;
  readonly #tables: Tables;
  readonly #warm: Process[] = [];
  #deployedAt = 0;
  #invocations = 0;
  /** In an outage, a rate asks once in each period whether the starts that it gave have been claimed. That is no loop. */
  #excused = 0;
  /** Invocations at work. */
  #busy = 0;
  #nextTick: Timer | undefined;

  constructor(world: World, history: History, tables: Tables) {
    this.#world = world;
    this.#history = history;
    this.#tables = tables;
    this.queues = new SimulatedQueues(world, (queue, hints) => this.#consume(queue, hints));
  }

  get isIdle(): boolean {
    return this.#busy === 0 && this.queues.isEmpty && this.#soonestDue() === Number.POSITIVE_INFINITY;
  }

  deploy(release: Release): void {
    this.#world.log?.("OUTSIDE", `deploy ${release.id}: ${JSON.stringify(release.manifest.workflows)}`);
    this.#history.releases.push(release);
    this.#deployedAt = this.#world.now;
    this.#tickBy(this.#world.now + this.#world.dice.between(0, SWEEP_EVERY));
  }

  /** Ports that are instant and never fail, for looking as an operator would without disturbing anything. */
  quietPorts(): Ports {
    const { inbox, runs } = this.#tables;
    const tables = { inbox: memoryTable(inbox.store), runs: memoryTable(runs.store) };
    return {
      ...tables,
      clock: this.#world.clock,
      deployed: this.#history.releases.at(-1),
      timing: SIMULATED_TIMING,
      retentionMs: RETENTION,
    } as Partial<Ports> as Ports;
  }

  invoke(
    kind: FunctionName,
    what: string,
    handler: (ports: Ports, invocation: Invocation) => Promise<unknown>,
  ): Promise<Answer> {
    const world = this.#world;
    if (
      ++this.#invocations - this.#excused >
      MAX_INVOCATIONS + (PER_DAY * this.#history.runs.size * (world.now - EPOCH)) / DAY
    )
      world.violate("G8", "the functions keep calling one another");
    const invocation = new Invocation(world, kind, this.#invocations);
    const ports = this.#portsOf(invocation);
    world.log?.(invocation.name, `begins: ${what}${invocation.skew ? ` (clock ${invocation.skew} ms off)` : ""}`);
    this.#busy++;
    const stopsServing = this.#history.noteServing(ports.deployed);
    return new Promise((resolve) => {
      let outcome: Answer["outcome"] = "unknown";
      invocation.onEnd.push(() => {
        this.#busy--;
        stopsServing(world.now);
        resolve({ outcome, invocation });
      });
      const end = (how: Answer["outcome"]): void => {
        outcome = how;
        invocation.end(false);
      };
      handler(ports, invocation).then(
        () => end("done"),
        (error: unknown) => end(this.#explain(invocation, error, kind === "api" || kind === "gate")),
      );
    });
  }

  /** A write can make something due. */
  noteWrite(): void {
    this.#tickBy(this.#world.now + this.#sweepGap());
  }

  rest(isResting: boolean): void {
    this.#restingSince = isResting ? this.#world.now : Number.POSITIVE_INFINITY;
    this.noteWrite();
  }

  #sweepGap(): number {
    return Math.min(DAY, Math.max(SWEEP_EVERY, this.#world.now - this.#restingSince));
  }

  /** One sweep, whether or not anything is due. */
  sweep(): Promise<Answer> {
    return this.invoke("sweeper", "sweep", (ports) => sweep(ports));
  }

  /** As the deployed handler does: a batch's hints run together, and only those that fail come back. */
  async #consume(queue: QueueName, hints: readonly Hint[]): Promise<boolean[]> {
    const world = this.#world;
    const what = world.log ? hints.map(describeHint).join("; ") : "";
    let handled: boolean[] = [];
    if (this.queues.broken && hints.every(({ kind }) => kind === "limit")) this.#excused++;
    await this.invoke(queue, what, async (ports, invocation) => {
      invocation.hints = hints.length;
      const coalesce = createCoalescer();
      const results = await Promise.allSettled(
        hints.map((hint) => {
          noteHint(world, hint);
          if ("attempt" in hint) invocation.sentFor.add(hint.attempt.id);
          if ("executorId" in hint) invocation.sentFor.add(hint.executorId);
          const handle = (): Promise<void> => handleHint(ports, hint, invocation.deadline);
          return hint.kind === "run" && hints.length > 1 ? coalesce(JSON.stringify(hint), handle) : handle();
        }),
      );
      for (const result of results) if (result.status === "rejected") this.#explain(invocation, result.reason, false);
      handled = results.map(({ status }) => status === "fulfilled");
    });
    return handled;
  }

  #explain(invocation: Invocation, error: unknown, mayRefuse: boolean): Answer["outcome"] {
    this.#world.log?.(invocation.name, `error: ${String(error)}`);
    const code = error instanceof BelayError ? error.code : undefined;
    if (mayRefuse && (code === "conflict" || code === "not_found")) return "refused";
    // A `Setback` here is a deployment's scripted `url` that has failed.
    const isExpected = error === INJECTED || error instanceof Setback || String(error).includes("Too many writers");
    if (!isExpected && !(invocation.disturbed && String(error).includes("ran out of time"))) {
      this.#world.violate("engine", `${invocation.name} met ${error instanceof Error ? error.stack : error}`);
    }
    return "unknown";
  }

  #portsOf(invocation: Invocation): Ports {
    const world = this.#world;
    const { releases } = this.#history;
    const stale =
      releases.length > 1 &&
      world.now < this.#deployedAt + ROLLOUT &&
      world.strikes(0.5, "old function during a deploy");
    const deployed = releases.at(stale ? -2 : -1) as Release;
    const { inbox, runs } = this.#processFor(invocation);
    const queues: Queues = {
      send: (hints) =>
        invocation.call({
          repeats: true,
          effect: () => this.queues.send(hints),
          describe: () => `sends ${hints.map(describeHint).join("; ")}`,
        }),
      backlog: async (queue) => this.queues.backlog(queue),
    };
    return {
      clock: invocation,
      random: world.dice,
      timing: SIMULATED_TIMING,
      retentionMs: RETENTION,
      telemetry: {
        metric: (name, value) => {
          if (name === "leaks.open") this.openLeaksAlarm = value;
          if (name === "due.oldest_age" && value >= OVERDUE) this.overdueAlarm = { at: world.now, value };
          if (name === "triggers.releases") world.reach("poller releases a trigger");
        },
        warn: (message, error) => {
          // The scripted `onLeak` can fail at every try. `checkEnd` requires that it got them all.
          if (!message.startsWith("Gave up on onLeak")) this.#explain(invocation, error, false);
        },
      },
      inbox,
      runs,
      queues,
      deployed,
      deployment: "simulated",
      caps: world.stack.caps,
      owner: invocation.name,
      secrets: { app: async (name) => standInCredentials(deployed.manifest)[name], webhook: async () => [] },
      ...(this.attach?.(invocation, deployed) as Attached),
    };
  }

  #processFor(invocation: Invocation): Process {
    let process = this.#warm.pop();
    if (!process) {
      const cold = { invocation };
      process = Object.assign(cold, { inbox: this.#tables.inbox.portFor(cold), runs: this.#tables.runs.portFor(cold) });
    }
    process.invocation = invocation;
    invocation.onEnd.push((crashed) => crashed || this.#warm.push(process));
    return process;
  }

  #soonestDue(): number {
    let soonest = Number.POSITIVE_INFINITY;
    for (const { store } of Object.values(this.#tables)) {
      for (const { dueAt } of store.scan()) if (dueAt !== undefined) soonest = Math.min(soonest, Number(dueAt));
    }
    return soonest;
  }

  #tickBy(time: number): void {
    if (this.#nextTick && this.#nextTick.at <= time) return;
    if (this.#nextTick) this.#nextTick.action = undefined;
    this.#nextTick = this.#world.clock.after(time - this.#world.now, () => this.#tick());
  }

  /** Sweeps that would find nothing due are left out, so that a week costs no more than a minute. */
  #tick(): void {
    const world = this.#world;
    this.#nextTick = undefined;
    this.onTick();
    checkBacklog(world, this.queues.waitingSince(world.now - SIMULATED_TIMING.recheck));
    if (!this.sweeperIsOn) return;
    const { workflows, sources } = (this.#history.releases.at(-1) as Release).manifest;
    const hasSchedule =
      workflows.some(({ cron }) => cron) || sources.some(({ github }) => github?.reconcileEveryMs === RECONCILE_EVERY);
    const needed = hasSchedule ? world.now : this.#soonestDue() - SIMULATED_TIMING.sweepAhead;
    if (needed <= world.now || world.now <= this.#deployedAt + SWEEP_EVERY) {
      void this.sweep();
      if (world.strikes(world.faults.repeatHint / 2, "two sweepers at once")) void this.sweep();
    }
    if (Number.isFinite(needed)) this.#tickBy(Math.max(needed, world.now + this.#sweepGap()));
  }
}

function describeHint(hint: Hint): string {
  const { kind, at, ...rest } = hint;
  const about =
    "attempt" in hint ? `${hint.attempt.run}/${hint.attempt.task}#${hint.attempt.number}` : JSON.stringify(rest);
  return `${kind} ${about}${at ? ` at ${at}` : ""}`;
}
