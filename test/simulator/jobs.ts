/** A remote job service, and the trigger that talks to it. */

import type { Host } from "../../shared/engine/ports.ts";
import type { DeferSpec } from "../../shared/model/app/manifest.ts";
import type { Call, CallResult } from "../../shared/model/runs/calls.ts";
import { NEVER, nameOf, type SeenAttempt, type Work } from "./history.ts";
import { type Invocation, MAX_LATE_LANDING } from "./invocation.ts";
import { isLoad, LONG_HISTORY } from "./loads.ts";
import { FAILURE, returned, type Script } from "./script.ts";
import type { Load } from "./stack.ts";
import { SECOND, SIMULATED_TIMING } from "./timing.ts";
import type { Witness } from "./witness.ts";
import type { World } from "./world.ts";

const TIMED_OUT: CallResult = { kind: "threw", error: "request timed out", uncertain: true };

/** A poll's `NonRetryableError`, and its `RetryAfterError`. */
const PUT_OFF_MS = 35 * SECOND;
const GIVES_UP: CallResult = { kind: "threw", error: "no such job", uncertain: false, final: true };
const PUTS_OFF: CallResult = { kind: "threw", error: "busy", uncertain: false, retryAfter: { ms: PUT_OFF_MS } };

/** From the start of a job to the answer that gives its handle. */
export const MAX_START_REPLY = 3 * SECOND;

const LISTED_TOO_LATE = SIMULATED_TIMING.findFor + 10 * SECOND;

type TriggerCall = Extract<Call, { readonly executorId: string }>;

interface Job {
  readonly handle: string;
  readonly work: Work;
  /** Before this, `find` does not show it. */
  readonly listedAt: number;
  readonly ignoresKills: boolean;
  polls: number;
}

export class RemoteJobs {
  readonly #world: World;
  readonly #witness: Witness;
  readonly #jobs: Job[] = [];

  constructor(world: World, witness: Witness) {
    this.#world = world;
    this.#witness = witness;
  }

  scriptOf(call: TriggerCall, host: Invocation, { log }: Host): Script {
    const { dice } = this.#world;
    const attempt = this.#witness.attemptNamed(call.executorId);
    this.#world.log?.(host.name, `${call.kind} for ${nameOf(attempt)}`);
    if ((attempt.spec as DeferSpec).trigger.onlyWatches) return this.#watch(call, attempt);
    if (!("handle" in call)) return call.kind === "start" ? this.#start(attempt, host) : this.#find(attempt);

    const job = this.#jobs.find(({ handle }) => handle === call.handle);
    if (job?.work.attempt !== attempt) {
      this.#world.violate("G5", `${call.kind} for ${nameOf(attempt)} was given the handle ${call.handle}`);
      return { takes: 0, result: () => FAILURE };
    }
    if (call.kind === "onKill") return this.#kill(job, call.cause, host);
    if (call.kind === "cleanup") return { takes: dice.between(0, 100), result: () => returned() };
    const load = this.#loadOf(attempt);
    if (load === "long log") {
      log({ at: host.now(), level: "info", text: "polled" });
      if (++job.polls > LONG_HISTORY) this.#witness.ends(job.work, true);
    }
    this.#witness.pollBegins(attempt, host);
    const poll = { at: this.#world.now, endedAt: NEVER };
    attempt.polls.push(poll);
    const hangs = dice.chance(load === "hanging calls" ? 0.7 : 0.005);
    const advises = load === "none" && dice.chance(0.05);
    return {
      takes: hangs ? NEVER : dice.between(0, dice.pick([100, 100, 2 * SECOND])),
      result: () => (advises ? dice.pick([GIVES_UP, PUTS_OFF]) : this.#poll(job)),
      onEnd: (result) => {
        poll.endedAt = this.#world.now;
        if (result !== GIVES_UP && result !== PUTS_OFF) return;
        attempt.pollAdvice.push({ at: poll.endedAt, waitMs: result === PUTS_OFF ? PUT_OFF_MS : undefined, to: host });
      },
      onStop: (cause) => cause === "cancel" && this.#world.reach("poll gives way to a stop order"),
    };
  }

  #watch(call: TriggerCall, attempt: SeenAttempt): Script {
    const world = this.#world;
    world.reach("trigger only watches");
    if (call.kind !== "poll" || (call.args as { FOR?: string }).FOR !== nameOf(attempt)) {
      world.violate("G5", `${nameOf(attempt)} only watches, and was asked for ${JSON.stringify(call)}`);
    }
    return {
      takes: world.dice.between(0, SECOND),
      result: () => returned({ status: world.dice.pick(["running", "success"]) }),
    };
  }

  #loadOf({ workflow }: SeenAttempt): Load {
    return isLoad(workflow) ? this.#world.stack.load : "none";
  }

  #start(attempt: SeenAttempt, host: Invocation): Script {
    const world = this.#world;
    const { dice, faults } = world;
    this.#witness.startCalled(attempt);
    if (dice.chance(0.04)) return { takes: 50, result: () => FAILURE };
    if (world.strikes(faults.remote / 3, "start is lost on its way")) return { takes: SECOND, result: () => TIMED_OUT };

    // The request lands whatever becomes of the poller.
    const landsIn = dice.between(0, dice.pick([100, MAX_LATE_LANDING]));
    // With `find`, more can follow from a lost reply, so more of those are lost.
    const lossRate = faults.remote * ((attempt.spec as DeferSpec).trigger.hasFind ? 2.5 : 1);
    const isReplyLost = world.strikes(lossRate, "start takes effect but its reply is lost");
    // A service that loses a reply is often slow to list the job as well, even until Belay has stopped looking.
    const isListedLate = dice.chance(isReplyLost ? 0.9 : faults.remote);
    const listedIn = isListedLate ? dice.pick([10 * SECOND, LISTED_TOO_LATE, LISTED_TOO_LATE, NEVER]) : 0;
    let job: Job | undefined;
    world.clock.after(landsIn, () => {
      job = this.#create(attempt, host, listedIn);
    });
    if (isReplyLost) return { takes: dice.pick([0, landsIn, NEVER]), result: () => TIMED_OUT };
    return { takes: landsIn + dice.between(1, dice.pick([100, MAX_START_REPLY])), result: () => returned(job?.handle) };
  }

  #create(attempt: SeenAttempt, host: Invocation, listedIn: number): Job {
    const { dice, clock, now } = this.#world;
    const { idempotentForMs = 0 } = (attempt.spec as DeferSpec).trigger;
    const same = this.#jobs.find(({ work }) => work.attempt === attempt && now - work.startedAt < idempotentForMs);
    if (same) return same;

    const work = this.#witness.begins(attempt, "job", host);
    const listedAt = now + listedIn;
    const job = { handle: `job-${this.#jobs.length + 1}`, work, listedAt, ignoresKills: dice.chance(0.06), polls: 0 };
    this.#jobs.push(job);
    const succeeds = dice.chance(0.8);
    const endsByItself = this.#loadOf(attempt) !== "long log" && dice.chance(0.8);
    if (endsByItself) clock.after(dice.between(0, 25 * SECOND), () => this.#witness.ends(work, succeeds));
    return job;
  }

  #find(attempt: SeenAttempt): Script {
    const world = this.#world;
    const result = (): CallResult => {
      const job = this.#jobs.find(({ work, listedAt }) => work.attempt === attempt && listedAt <= world.now);
      if (job) world.reach("job recovered by find");
      return returned(job?.handle);
    };
    return {
      takes: world.dice.between(0, 300),
      result: world.dice.chance(world.faults.remote) ? () => FAILURE : result,
    };
  }

  #poll({ work }: Job): CallResult {
    if (this.#world.strikes(this.#world.faults.remote / 2, "poll throws")) return TIMED_OUT;
    if (work.endedAt === NEVER) return returned({ status: "running" });
    if (work.succeeded) return returned({ status: "success", output: { from: work.attempt.facts.executorId } });
    return returned({ status: "failed", error: "the job failed" });
  }

  #kill(job: Job, cause: string, host: Invocation): Script {
    const world = this.#world;
    const { dice } = world;
    const kill = this.#witness.killBegins(job.work, cause, host);
    const behaviour = dice.weighted({
      works: 12,
      throws: 2,
      hangs: this.#loadOf(job.work.attempt) === "hanging calls" ? 10 : 1,
    });
    if (behaviour !== "works") world.reach(`onKill ${behaviour}`);
    return {
      takes: behaviour === "hangs" ? NEVER : dice.between(0, dice.pick([200, 4 * SECOND])),
      result: () => {
        if (behaviour === "throws") return FAILURE;
        if (!job.ignoresKills)
          world.clock.after(dice.between(0, 8 * SECOND), () => this.#witness.ends(job.work, false));
        return returned();
      },
      onStop: () => this.#witness.killInterrupted(job.work.attempt, kill),
      onEnd: (result) => this.#witness.killEnds(job.work.attempt, kill, result),
    };
  }
}
