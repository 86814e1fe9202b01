/** A deferred task's visit: start its job, poll it, or serve its stop order. */

import type { DeferSpec } from "../../../model/app/manifest.ts";
import type { Json } from "../../../model/json.ts";
import { failureOf, openStopOrder, orderStop, retryTimeOf, type StopOrder } from "../../../model/runs/attempt.ts";
import type { PollResult, RetryAdvice } from "../../../model/runs/calls.ts";
import { attemptKey } from "../../store/attempts.ts";
import { loadValue, storeValue } from "../../store/blobs.ts";
import { withRetries } from "../lease.ts";
import { aboutTrigger, recoverStart, startTrigger, withTrigger } from "./start-trigger.ts";
import { conclude, errorOf, noNewFactsSince, park, retrySoon, type Visit } from "./visit.ts";

export async function visitTrigger(visit: Visit<DeferSpec>): Promise<void> {
  const { hold } = visit;
  const { trigger } = hold.attempt;
  // G5: only a stored stop order leads to `onKill`, and only under a lease that was taken with the order in view.
  const order = openStopOrder(hold.attempt);
  if (!trigger) await startTrigger(visit);
  else if (trigger.handle === undefined) await recoverStart(visit);
  else if (!order || trigger.killed) await poll(visit, trigger.handle);
  else if (visit.ports.clock.now() >= (trigger.killAgainAt ?? 0)) await kill(visit, trigger.handle, order);
  else await poll(visit, trigger.handle, hold.attempt.lastError);
}

/** Calls the trigger's `cleanup` hook, as every visit does last. */
export async function leaveTrigger({ hold, spec, code }: Visit<DeferSpec>): Promise<void> {
  const handle = hold.attempt.trigger?.handle;
  if (spec.trigger.hasCleanup && handle !== undefined) {
    await code.call({ kind: "cleanup", ...aboutTrigger(hold.attempt), handle }, { renews: false });
  }
}

async function kill(visit: Visit<DeferSpec>, handle: Json, { cause }: StopOrder): Promise<void> {
  const { ports, hold, spec, code } = visit;
  const { killMargin } = ports.timing;
  const timeoutMs = spec.onKillTimeoutMs;
  const sameJob = noNewFactsSince(hold.attempt);
  await code.load();
  // G6: this lease outlasts the call and is not renewed, so no rival can repeat a call that is still running.
  if (!(await hold.decide((attempt) => attempt, timeoutMs + killMargin))) return;
  if (hold.remaining() < timeoutMs + killMargin - ports.timing.skew) return park(visit, 0);

  const calledAt = ports.clock.now();
  const result = await code.call({ kind: "onKill", ...aboutTrigger(hold.attempt), handle, cause }, { timeoutMs });
  if (result.kind === "threw") return poll(visit, handle, result.error);
  if (result.kind === "died") {
    const notBefore = calledAt + timeoutMs + killMargin + ports.timing.skew;
    // A poller that was frozen gets here late, and must not shorten the time of a call that another has made since.
    await hold.record((attempt) =>
      withTrigger(attempt, { killAgainAt: Math.max(notBefore, attempt.trigger?.killAgainAt ?? 0) }),
    );
    return poll(visit, handle, result.error);
  }

  const killed = (): Promise<void> =>
    hold.record((attempt) =>
      sameJob(attempt) ? { ...withTrigger(attempt, { killed: true }), tries: undefined } : attempt,
    );
  await withRetries(ports, killed);
  if (hold.isOurs) await poll(visit, handle);
}

/** `killError` is why `onKill` did not finish. The job may have ended all the same, which the poll then shows. */
async function poll(visit: Visit<DeferSpec>, handle: Json, killError?: string): Promise<void> {
  const { ports, hold, spec, code, stopping } = visit;
  const sameJob = noNewFactsSince(hold.attempt);
  const args = spec.trigger.onlyWatches && (await loadValue(ports.runs, hold.attempt.trigger?.args));
  const result = await code.call({ kind: "poll", ...aboutTrigger(hold.attempt), handle, args });
  const answer = result.kind === "returned" ? (result.value as PollResult) : undefined;

  if (answer?.status === "failed") {
    const afterStop = hold.attempt.trigger?.killed ? "killed" : "ended";
    return conclude(visit, { ...failureOf(answer), afterStop }, sameJob);
  }
  if (answer?.status === "success") {
    const output = stopping ? undefined : await storeValue(ports, attemptKey(hold.attempt.id).pk, answer.output);
    return conclude(visit, { state: "success", output }, sameJob);
  }
  // A poll that throws says nothing about the job, which may still be running. Giving up on it takes a stop order.
  const lastError = killError ?? errorOf(result);
  if (stopping) return retrySoon(visit, lastError, spec.everyMs);
  const advice: RetryAdvice = result.kind === "threw" ? result : {};
  const now = ports.clock.now();
  if (advice.final) return void (await hold.decide((attempt) => orderStop(attempt, "error", now, lastError), 0));
  await park(visit, Math.max(now + spec.everyMs, retryTimeOf(advice, now)), { lastError });
}
