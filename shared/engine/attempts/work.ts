/** The worker: runs one task's function, or a callback, under a lease. It never returns with code alive. */

import { graphOf } from "../../model/app/graph.ts";
import type { Release, TaskSpec } from "../../model/app/manifest.ts";
import { assert } from "../../model/assert.ts";
import {
  type Attempt,
  type AttemptRef,
  type Ending,
  endAttempt,
  endUnstarted,
  failure,
  failureOf,
  orderStop,
} from "../../model/runs/attempt.ts";
import type { Call } from "../../model/runs/calls.ts";
import type { Header } from "../../model/runs/cancel.ts";
import { type Code, codeOf, waitingOf } from "../../model/runs/kinds.ts";
import { leakOf } from "../../model/runs/leak.ts";
import { endedTasks, type Run } from "../../model/runs/run.ts";
import type { Ports } from "../ports.ts";
import { readErrors } from "../runs/outputs.ts";
import { closeLeak } from "../runs/review.ts";
import { isWide } from "../runs/take-in.ts";
import { openWait } from "../runs/waits.ts";
import { attemptKey } from "../store/attempts.ts";
import { storeValue } from "../store/blobs.ts";
import type { Stored } from "../store/records.ts";
import { loadWorkflow } from "../store/releases.ts";
import { readHeader } from "../store/runs.ts";
import { readerFor, runFacts, taskFacts } from "./host.ts";
import { type Hold, objectionToClaim, takeLease, withRetries } from "./lease.ts";
import { logWriter } from "./logs.ts";
import { type Supervised, superviseFunction, underLease } from "./supervise.ts";

const DEFAULT_GRACE_MS = 5_000;

/** An attempt that its run must now take in, and the run's header if that may still be current. */
export interface Result {
  readonly stored: Stored<Attempt>;
  readonly header?: Header;
}

const LOST: Supervised = { result: { kind: "died", error: "" }, cut: "lost" };

/** Claims the attempt that a hint names, and runs it. It gives what `takeIn` needs, unless another worker has the attempt. */
export async function claimAndWork(ports: Ports, ref: AttemptRef): Promise<Result | undefined> {
  // What this version cannot load must be refused before the claim.
  await loadCode(ports, ref);
  // G4: one write records that it is running, and who runs it. It succeeds for one worker only.
  const hold = await takeLease(ports, ref, undefined, (attempt, now) =>
    attempt.lease || attempt.end ? undefined : { ...attempt, startedAt: now },
  );
  if (!hold.isOurs) return hold.attempt.end || hold.attempt.wait ? { stored: hold.stored } : undefined;
  // G3: claim, then read the header. A cancel writes the header, then the attempt, so one sees the other.
  return work(ports, hold, await withRetries(ports, () => readHeader(ports, ref.run)));
}

/** Runs an attempt that this worker has claimed. `header` is its run's, as it was at the claim or after. */
export async function work(ports: Ports, hold: Hold, header: Header | undefined): Promise<Result> {
  const objection = hold.attempt.stop?.cause ?? objectionToClaim(header?.run, hold.attempt);
  const finish =
    header && !objection
      ? await execute(ports, hold, header.run)
      : (attempt: Attempt) => endUnstarted(attempt, objection ?? "orphan", ports.clock.now());
  await withRetries(ports, () => hold.decide(finish, 0));
  if (hold.attempt.end?.leak) await closeLeak(ports, leakOf(hold.attempt, ports.clock.now()), "its worker");

  // Reuse the header: if it is stale, the failed swap returns the current one.
  // After a stop order it is surely stale, and a wait must see the latest wakes, so it is read again.
  const hasMoved = hold.attempt.stop !== undefined || hold.attempt.wait !== undefined;
  return { stored: hold.stored, header: hasMoved ? undefined : header };
}

async function loadCode(ports: Ports, ref: AttemptRef): Promise<{ release: Release; spec?: TaskSpec; code: Code }> {
  const { release, workflow } = await loadWorkflow(ports, ref);
  const spec = graphOf(workflow).tasks.get(ref.task);
  const code = codeOf(ref.kind, spec);
  assert(code, "a worker is given only attempts that have code");
  return { release, spec, code };
}

export function boundsOf({ timing }: Ports, code: Code): { timeoutMs: number; graceMs: number } {
  const {
    call,
    timeoutMs = call === "callback" ? timing.callback : timing.shortCall,
    graceMs = DEFAULT_GRACE_MS,
  } = code;
  return { timeoutMs, graceMs };
}

async function callOf(ports: Ports, run: Run, attempt: Attempt, { call: kind }: Code): Promise<Call> {
  if (kind !== "callback") return { kind, facts: await taskFacts(ports, run, attempt) };
  assert(run.callback, "a run whose callback is at work names it");
  const { name, reason, cause, tasks = endedTasks(run) } = run.callback;
  const [facts, errors] = await Promise.all([
    runFacts(ports, run, run.callback.release),
    readErrors(ports, run, run.callback.failed),
  ]);
  const withErrors = tasks.map((task) => ({
    ...task,
    error: task.state === "failed" ? errors.get(task.id) : undefined,
  }));
  return { kind, name, facts: { ...facts, reason, cause, tasks: withErrors } };
}

/** Runs the code until it and its children are dead, and gives the change that records how it went. */
async function execute(ports: Ports, hold: Hold, run: Run): Promise<(attempt: Attempt) => Attempt> {
  const { id, kind, task } = hold.attempt;
  const { release, spec, code } = await loadCode(ports, hold.attempt);
  const logs = logWriter(ports, id);
  const call = await underLease(
    ports,
    hold,
    logs,
    withRetries(ports, () => callOf(ports, run, hold.attempt, code)),
  );
  const session = await underLease(ports, hold, logs, ports.runner.open(release));
  // Reads for a stop order would be most of what a wide fan-out costs.
  const checkMs = isWide(ports, run) ? ports.timing.slowStopCheck : ports.timing.stopCheck;
  let supervised = LOST;
  try {
    // A worker that froze while it waited can renew its lease after others have ended the attempt as lost.
    if (hold.remaining() > 0 && !hold.attempt.end) {
      const execution = session.call(call, { read: readerFor(ports, release.manifest, { run, task }), log: logs.log });
      supervised = await superviseFunction(ports, execution, { hold, logs, checkMs, ...boundsOf(ports, code) });
    }
  } finally {
    await session.close();
  }
  await logs.flush();

  const { result, cut } = supervised;
  const now = ports.clock.now();
  if (cut === "lost") return (attempt) => endAttempt(attempt, failure("Its worker lost its lease.", "lost"), now);
  // Code often returns as soon as its signal aborts, so a return after a stop does not show that its work finished.
  const afterStop = result.kind === "died" ? "killed" : "ended";
  const end = (attempt: Attempt, ending: Ending): Attempt => endAttempt(attempt, { ...ending, afterStop }, now);
  if (cut === "timeout") return (attempt) => end(orderStop(attempt, "timeout", now), failure(""));
  if (result.kind === "skipped") return (attempt) => end(attempt, { state: "skipped" });
  if (result.kind !== "returned") return (attempt) => end(attempt, failureOf(result));

  const { value } = result;
  const waiting = waitingOf(kind, spec);
  const text = typeof value === "string" ? value : undefined;
  const isKept = !waiting || code.call === "input";
  const output = isKept ? await withRetries(ports, () => storeValue(ports, attemptKey(id).pk, value)) : undefined;
  if (waiting) {
    const opening = code.call === "key" ? { key: text } : { key: run.key, message: text, input: output };
    return (attempt) =>
      attempt.stop ? endAttempt(attempt, failure(""), now) : openWait(attempt, waiting, opening, now);
  }
  const count = code.call === "each" && Array.isArray(value) ? value.length : undefined;
  return (attempt) => (attempt.end ? attempt : end({ ...attempt, output, count }, { state: "success" }));
}
