/** Hears of everything that users' code and remote services see, keeps it in the history, and has it checked. */

import type { Host, Key } from "../../shared/engine/ports.ts";
import type { CallbackName, DeferSpec, Release, TaskSpec } from "../../shared/model/app/manifest.ts";
import type { Attempt } from "../../shared/model/runs/attempt.ts";
import type { CallbackFacts, CallResult, TaskFacts } from "../../shared/model/runs/calls.ts";
import type { Run } from "../../shared/model/runs/run.ts";
import { PREFIX } from "../../shared/model/topology.ts";
import { checkNoCancelUndone, checkSetups } from "./check-clears.ts";
import { checkLimitStart } from "./check-limits.ts";
import { checkChildEnd, checkPoll, checkRetry, checkRollbackStart } from "./check-pipelines.ts";
import { checkKeptOutput, checkResourceStart } from "./check-resources.ts";
import { checkConcurrency, checkOnce, checkTurn, checkWanted, type Evidence, isLoose } from "./check-starts.ts";
import { checkKillInterruption, checkKillRepeat, checkRemoteStop, isJustified } from "./check-stops.ts";
import { clearsOf, commandsOf, commandsSince } from "./commands.ts";
import { workflowIn } from "./expectations.ts";
import { isCleanup, type Kill, NEVER, nameOf, type SeenAttempt, type SeenRun, type Work } from "./history.ts";
import type { Invocation } from "./invocation.ts";
import { buildsPreview, isDrop } from "./previews.ts";
import { EPOCH, RETENTION } from "./timing.ts";

/** A child has no one process that sets it going. */
const ENGINE = { disturbed: true } as Invocation;

const START_CHECKS = [
  checkRetry,
  checkRollbackStart,
  checkWanted,
  checkOnce,
  checkResourceStart,
  checkTurn,
  checkConcurrency,
  checkSetups,
  checkNoCancelUndone,
  checkLimitStart,
];

export class Witness {
  readonly #evidence: Evidence;

  constructor(evidence: Evidence) {
    this.#evidence = evidence;
    evidence.records.onChild = (child, caller) => this.#childChanges(child, caller);
  }

  /** A child is its call's work, from when it is admitted until it ends. */
  #childChanges(child: Run, { id, run, workflow, release, task, item, number }: Attempt): void {
    const { world, history } = this.#evidence;
    const { spelled, delivery } = history.run(run);
    const event = delivery && { webhook: delivery.webhook, deliveryId: delivery.id, event: delivery.event };
    const facts = {
      runId: run,
      workflow,
      key: spelled.key,
      event,
      taskId: task,
      item,
      attempt: number,
      executorId: id,
    };
    const caller = this.attempt(facts, history.releases.find((one) => one.id === release) as Release);
    if (!caller.child) history.addChild(child.id, child.workflow, caller);
    // A clear of its teardown can turn a failed child into a success before the call has seen it fail.
    const isMended =
      child.generation > 0 && child.outcome?.state === "success" && !this.#evidence.records.attempt(id)?.end;
    for (const work of isMended ? caller.work : []) work.succeeded = true;
    if (child.generation > 0) return;
    if (child.startedAt !== undefined && caller.work.length === 0) this.begins(caller, "child", ENGINE);
    const [work] = caller.work;
    if (!work && child.outcome) world.reach("child is cancelled before it begins");
    if (!work || work.endedAt !== NEVER) return;
    if (child.stop) work.askedToStopAt = Math.min(work.askedToStopAt, world.now);
    if (!child.outcome) return;
    if (caller.run.caller) world.reach("grandchild runs");
    checkChildEnd(this.#evidence, history.run(child.id));
    this.ends(work, child.outcome.state === "success");
  }

  /** Notes the first call that code gets for an attempt. */
  attempt(facts: TaskFacts, release: Release): SeenAttempt {
    const { world, history } = this.#evidence;
    const known = history.attempts.get(facts.executorId);
    if (known) return known;
    const run = this.#runOn(facts, release);
    const workflow = workflowIn(release, facts.workflow);
    const spec = workflow.tasks.find(({ id }) => id === facts.taskId) as TaskSpec;
    const attempt: SeenAttempt = {
      run,
      facts,
      workflow,
      spec,
      firstSeenAt: world.now,
      starts: 0,
      work: [],
      kills: [],
      polls: [],
      pollAdvice: [],
    };
    history.attempts.set(facts.executorId, attempt);
    return attempt;
  }

  attemptNamed(executorId: string): SeenAttempt {
    const attempt = this.#evidence.history.attempts.get(executorId);
    if (attempt) return attempt;
    throw new Error(`Remote work was asked of ${executorId}, whose args or env were never computed.`);
  }

  /** A job is judged when `start` is called, since the request can take a while to land. */
  startCalled(attempt: SeenAttempt): void {
    const { world } = this.#evidence;
    if (attempt.starts++ === 0) this.#checkStart(attempt);
    else if ((attempt.spec as DeferSpec).trigger.idempotentForMs) world.reach("start repeated within idempotentFor");
    else world.violate("G4", `start was called twice for ${nameOf(attempt)}`);
  }

  begins(attempt: SeenAttempt, kind: Work["kind"], host: Invocation): Work {
    const { world } = this.#evidence;
    world.log?.("OUTSIDE", `${kind} of ${nameOf(attempt)} begins`);
    if (kind !== "job") this.#checkStart(attempt);
    else if (attempt.work.length > 0) world.violate("G4", `${nameOf(attempt)} has two jobs`);
    if (kind === "code" && host.kind === "cleanup" && !isCleanup(attempt)) {
      world.violate("G8", `${nameOf(attempt)} took a place that is kept for cleanup`);
    }
    if (attempt.facts.item !== undefined) world.reach("fan-out item runs");
    const work = { kind, attempt, host, startedAt: world.now, askedToStopAt: NEVER, endedAt: NEVER, succeeded: false };
    attempt.work.push(work);
    attempt.run.work.push(work);
    return work;
  }

  ends(work: Work, succeeded: boolean): void {
    if (work.endedAt !== NEVER) return;
    const { world } = this.#evidence;
    world.log?.("OUTSIDE", `${work.kind} of ${nameOf(work.attempt)} ends ${succeeded ? "well" : "badly"}`);
    work.endedAt = world.now;
    work.succeeded = succeeded;
  }

  commandReadsItsRecord(attempt: SeenAttempt, arn: string): void {
    const { world, records } = this.#evidence;
    const stored = records.attempt(attempt.facts.executorId)?.container?.taskArn;
    if (stored !== arn)
      world.violate("G4", `the command of ${nameOf(attempt)} runs as ${arn} but finds ${stored} stored`);
  }

  /** A worker that is losing its lease must end its own code, so a disturbed one needs no other reason. */
  codeToldToStop(work: Work, cause: string): void {
    const { world } = this.#evidence;
    work.askedToStopAt = Math.min(work.askedToStopAt, world.now);
    if (work.host.disturbed || isJustified(this.#evidence, work.attempt, cause)) return;
    const rule = work.attempt.spec.teardownOf === undefined ? "G5" : "G6";
    world.violate(rule, `the code of ${nameOf(work.attempt)} was stopped (${cause}), and nobody had asked for that`);
  }

  remoteToldToStop(work: Work, cause: string | undefined): void {
    work.askedToStopAt = Math.min(work.askedToStopAt, this.#evidence.world.now);
    checkRemoteStop(this.#evidence, work.attempt, cause);
  }

  pollBegins(attempt: SeenAttempt, host: Invocation): void {
    checkPoll(this.#evidence, attempt, host);
  }

  killBegins(job: Work, cause: string, host: Invocation): Kill {
    const { world } = this.#evidence;
    world.reach(`onKill for ${cause}` as "onKill for cancel");
    if (!host.sentFor.has(job.attempt.facts.executorId)) world.reach("kill served beside other cleanup");
    this.remoteToldToStop(job, cause);
    checkKillRepeat(this.#evidence, job.attempt);
    const kill: Kill = { host, at: world.now, outcome: "running" };
    job.attempt.kills.push(kill);
    return kill;
  }

  killInterrupted(attempt: SeenAttempt, kill: Kill): void {
    checkKillInterruption(this.#evidence, attempt, kill);
    kill.outcome = "cut short";
  }

  killEnds(attempt: SeenAttempt, kill: Kill, { kind }: CallResult): void {
    if (kill.outcome !== "running") return;
    if (kind === "died" && !kill.host.ended) checkKillInterruption(this.#evidence, attempt, kill);
    kill.outcome = kind === "returned" || kind === "threw" ? kind : "cut short";
    const cancels = commandsOf(attempt.run, "cancel").filter((cancel) => cancel.issuedAt > kill.at);
    if (cancels.length > 0) this.#evidence.world.reach("cancel repeated during onKill");
  }

  callback(name: CallbackName, facts: CallbackFacts): void {
    const { world, history } = this.#evidence;
    const run = history.run(facts.runId);
    world.log?.("OUTSIDE", `${name} of ${run.id} is called: ${facts.reason} ${facts.cause}`);
    const previous = run.callbacks.at(-1);
    run.callbacks.push({ name, facts, at: world.now });
    const endedAt = run.told.lastEndBy(world.now) ?? NEVER;
    if (
      previous &&
      previous.at > endedAt &&
      JSON.stringify([previous.name, previous.facts]) !== JSON.stringify([name, facts])
    ) {
      world.violate("G3", `two callbacks of ${run.id} were told different outcomes`);
    }
    // A clear since the end sets its own tasks going again beside the callback, and so does a drop.
    const loose = run.work.find(
      (work) =>
        isLoose(this.#evidence, work) &&
        !(isDrop(work.attempt) && work.startedAt >= endedAt) &&
        clearsOf(run, endedAt, work.attempt.spec.id).length === 0,
    );
    if (loose) world.violate("G8", `${name} of ${run.id} was called while ${nameOf(loose.attempt)} was alive`);
  }

  /** Reads what a task may, as its code would. It rejects if a fault strikes a read. */
  async reads(attempt: SeenAttempt, host: Host): Promise<void> {
    const { run, spec, facts } = attempt;
    const { world, history, records } = this.#evidence;
    if (run.delivery) {
      const payload = await host.read({ kind: "payload" });
      if (payload.kind === "refused") throw new Error(payload.message);
      if (payload.kind !== "found" || (payload.value as { id: string }).id !== run.delivery.id) {
        world.violate("data", `run ${run.id} read the payload ${JSON.stringify(payload)}`);
      }
      if (world.now - EPOCH > RETENTION && run.position.earliest < world.now - RETENTION)
        world.reach("run outlives retention");
    }
    if (isDrop(attempt) || buildsPreview(attempt)) await checkKeptOutput(this.#evidence, attempt, host);
    if (isDrop(attempt)) return;
    const taskId = spec.teardownOf ?? spec.after[0];
    const ran = run.work.filter((work) => work.attempt.spec.id === taskId && !work.attempt.spec.each);
    const parent = records.runAtClaim(facts.executorId)?.tasks.get(taskId ?? "");
    if (ran.some(({ kind }) => kind === "child")) return;
    if (taskId === undefined || ran.length === 0 || parent?.state !== "success") return;
    const output = await host.read({ kind: "output", taskId });
    if (output.kind === "refused") throw new Error(output.message);
    const from = output.kind === "found" ? (output.value as { from?: string } | undefined)?.from : undefined;
    const source = (ran.at(-1) as Work).attempt;
    if (history.attempts.get(from ?? "") === source) return;
    const marked = commandsSince(source, "mark").some(({ task }) => task === taskId);
    if (!marked && clearsOf(run, run.told.queuedAt(facts), taskId).length === 0) {
      world.violate("data", `run ${run.id} read ${JSON.stringify(output)} as the output of ${taskId}`);
    }
  }

  /** A run's records must last as long as it does. */
  expires({ pk, sk }: Key): void {
    const { world, history } = this.#evidence;
    const attempt = history.attempts.get(pk.slice(PREFIX.attempt.length));
    if (attempt && !attempt.run.told.versions.at(-1)?.run.outcome) {
      world.violate("data", `TTL deleted ${sk} of ${nameOf(attempt)}, whose run has not ended`);
    }
  }

  #checkStart(attempt: SeenAttempt): void {
    for (const check of START_CHECKS) check(this.#evidence, attempt);
  }

  onLeakEnds(leakId: string, returned: boolean, by: Invocation): void {
    this.#evidence.world.reach("onLeak called");
    this.#evidence.history.leakCalls.push({ leakId, returned, by });
  }

  #runOn(facts: TaskFacts, release: Release): SeenRun {
    const { world, history } = this.#evidence;
    const run = history.run(facts.runId);
    if (facts.key !== run.spelled.key || facts.event?.deliveryId !== run.delivery?.id) {
      world.violate("data", `code of run ${run.id} was told ${JSON.stringify(facts)}`);
    }
    if (release.id !== history.releases.at(-1)?.id) world.reach("run goes on with an old release");
    const first = run.told.versions[0]?.run.release;
    if (run.caller && first !== this.#evidence.records.attempt(run.caller.facts.executorId)?.release) {
      world.violate("release", `the child ${run.id} did not begin on its call's release`);
    }
    if (release.id === first) return run;
    const moved = commandsOf(run, "clear", "upgrade").some((command) => command.release === release.id);
    if (moved) world.reach("clear moves a run to the latest release");
    else world.violate("release", `run ${run.id} began on ${first} and went on with ${release.id}`);
    return run;
  }
}
