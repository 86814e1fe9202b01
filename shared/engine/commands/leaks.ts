import { graphOf, taskOf } from "../../model/app/graph.ts";
import { BelayError } from "../../model/errors.ts";
import type { AttemptRef } from "../../model/runs/attempt.ts";
import { isOfCleanup, isTriedAgain, type Leak } from "../../model/runs/leak.ts";
import { callbackIsBusy, queueCallback } from "../../model/runs/plan.ts";
import { scopeHasEnded } from "../../model/runs/readiness.ts";
import type { GatePorts, Ports } from "../ports.ts";
import { advanceById } from "../runs/advance.ts";
import { closeLeak } from "../runs/review.ts";
import { sendHints, stopHint } from "../send-hints.ts";
import { readAttempt, reviseAttempt } from "../store/attempts.ts";
import { audit } from "../store/audit.ts";
import { leakPlace } from "../store/leaks.ts";
import { read, revise, type Stored } from "../store/records.ts";
import { loadWorkflow, storeDeployed } from "../store/releases.ts";
import { readHeader } from "../store/runs.ts";
import { slotPlace } from "../store/slots.ts";
import { dropFrom } from "./drop-resource.ts";
import { clearTask, editRun } from "./edit-run.ts";
import { requireHeir } from "./find.ts";
import { upgradeRun } from "./upgrade-run.ts";

export async function requireLeak(ports: Ports, id: string): Promise<Stored<Leak>> {
  const stored = /^[0-9a-f]{32}$/.test(id) ? await read(leakPlace(ports, id)) : undefined;
  if (stored) return stored;
  throw new BelayError("not_found", `There is no leak ${id}. List the leaks to find its id.`);
}

/** Whether Belay is trying again now. It follows from the run or the attempt, so no crash can leave it set. */
export async function isRetrying(ports: GatePorts, leak: Leak): Promise<boolean> {
  if (leak.resolved) return false;
  if (!isOfCleanup(leak)) return (await readAttempt(ports, leak.id))?.value.orphan !== undefined;
  const header = await readHeader(ports, leak.attempt.run);
  return header !== undefined && isTriedAgain(header.run, leak);
}

function alreadyRetrying({ id }: Leak): BelayError {
  return new BelayError("conflict", `Leak ${id} is already being retried. It is resolved if that works.`);
}

/** Tries the stop, teardown or callback again, one retry at a time. The leak stays open until that is seen to work. */
export async function retryLeak(
  ports: Ports,
  id: string,
  actor: string,
  { latest = false }: { readonly latest?: boolean } = {},
): Promise<void> {
  const stored = await requireLeak(ports, id);
  const { kind, attempt, resolved } = stored.value;
  if (resolved) throw new BelayError("conflict", `Leak ${id} is already resolved.`);

  if (latest) await storeDeployed(ports);
  if (kind === "teardown") await tearDownAgain(ports, stored.value, actor, latest);
  else if (kind === "callback") await callAgain(ports, stored.value, latest);
  else await stopAgain(ports, stored.value, latest);

  await revise(ports, leakPlace(ports, id), stored, (leak) => leak && { ...leak, retriedAt: ports.clock.now() });
  await audit(ports, {
    event: "leak_retry",
    actor,
    workflow: attempt.workflow,
    run: attempt.run,
    detail: { leak: id, ...(latest && { latest }) },
  });
}

async function tearDownAgain(ports: Ports, leak: Leak, actor: string, latest: boolean): Promise<void> {
  const { run: id, task, item } = leak.attempt;
  const owner = (await readHeader(ports, id))?.run;
  if (owner?.keeps === task && owner.resource) {
    const slot = await read(slotPlace(ports, owner));
    if (isTriedAgain(owner, leak)) throw alreadyRetrying(leak);
    if (latest) await upgradeRun(ports, id, {}, actor);
    if (slot?.value.resource?.owner.id === id && (await dropFrom(ports, slot, actor))) return;
  }
  // The check is part of the header's swap, so of two retries at once, one is refused and cannot cut the other short.
  await clearTask(ports, id, { task, item, latest }, actor, (run) => {
    if (isTriedAgain(run, leak)) throw alreadyRetrying(leak);
    if (run.tasks.get(task)?.state !== "pending") return;
    throw new BelayError("conflict", `Run ${id} is at work again, and runs ${task} when it gets there.`);
  });
}

async function callAgain(ports: Ports, leak: Leak, latest: boolean): Promise<void> {
  const id = leak.attempt.run;
  await editRun(ports, id, (run) => {
    if (isTriedAgain(run, leak)) throw alreadyRetrying(leak);
    const { callback } = run;
    if (!run.outcome || !callback || callbackIsBusy(run)) {
      throw new BelayError("conflict", `Run ${id} is at work again, and calls its callback when it ends.`);
    }
    if (!latest) return queueCallback(run);
    if (!requireHeir(ports, run.workflow).callbacks.includes(callback.name)) throw lacks(callback.name);
    return queueCallback({ ...run, callback: { ...callback, release: ports.deployed.id } });
  });
  await advanceById(ports, id, { readAll: true, resend: true });
}

function lacks(what: string): BelayError {
  return new BelayError("conflict", `The deployed release has no ${what}. Retry the leak without latest.`);
}

/** The deployed code for a job's stop. Its trigger must be the one that made the handle. A container's stop runs no code. */
async function latestCodeFor(ports: Ports, attempt: AttemptRef): Promise<Partial<AttemptRef>> {
  const own = taskOf((await loadWorkflow(ports, attempt)).workflow, attempt.task);
  if (own.kind !== "defer") return {};
  const heir = requireHeir(ports, attempt.workflow);
  const spec = heir.tasks.find(({ id }) => id === own.id);
  const isAlike = spec?.kind === "defer" && spec.trigger.name === own.trigger.name && !spec.trigger.onlyWatches;
  if (!isAlike) throw lacks(`task ${own.id} with the trigger ${own.trigger.name}`);
  return { release: ports.deployed.id, workflow: heir.id };
}

async function stopAgain(ports: Ports, leak: Leak, latest: boolean): Promise<void> {
  const seen = leak.kind === "process" ? undefined : await readAttempt(ports, leak.id);
  if (!seen) {
    throw new BelayError(
      "conflict",
      `Belay has no way left to stop leak ${leak.id}. Check it by hand, then resolve it.`,
    );
  }
  if (seen.value.orphan) throw alreadyRetrying(leak);
  const code = latest ? await latestCodeFor(ports, seen.value) : {};
  const orphan = { cause: seen.value.stop?.cause ?? "orphan", at: ports.clock.now() } as const;
  await reviseAttempt(ports, seen.value, seen, (attempt) => {
    // A stop that is still being served is left to finish (G6).
    if (attempt.orphan) return attempt;
    return {
      ...attempt,
      ...code,
      orphan,
      nextAt: 0,
      tries: undefined,
      trigger: attempt.trigger && { ...attempt.trigger, killed: undefined },
    };
  });
  await sendHints(ports, [stopHint(seen.value)]);
}

/** The operator's word that the leak is dealt with. */
export async function resolveLeakByHand(ports: Ports, id: string, actor: string): Promise<void> {
  const { value: leak } = await requireLeak(ports, id);
  if (leak.resolved) return;
  // If that retry failed, it would open the leak again. The watch over a job can last long, and may be overruled.
  if (isOfCleanup(leak) && (await isRetrying(ports, leak))) {
    const { kind, attempt } = leak;
    const next =
      kind === "teardown" ? `, or end it by marking task ${attempt.task} of run ${attempt.run} as a success` : "";
    throw new BelayError("conflict", `Leak ${id} is being retried. Wait for that to end${next}.`);
  }
  if (leak.kind === "teardown") await refuseWhileInUse(ports, leak);
  await closeLeak(ports, leak, actor);
  const { workflow, run } = leak.attempt;
  await audit(ports, { event: "leak_resolve", actor, workflow, run, detail: { leak: id } });
}

/** G7: a teardown that leaked while a clear waited for it does not run again, so its leak must outlast the repeated work. */
async function refuseWhileInUse(ports: Ports, { id, attempt: { run: runId, task } }: Leak): Promise<void> {
  const run = (await readHeader(ports, runId))?.run;
  const cell = run?.tasks.get(task);
  if (!run || cell?.state !== "failed" || task === run.keeps) return;
  if (scopeHasEnded(run, graphOf((await loadWorkflow(ports, run)).workflow), task)) return;
  throw new BelayError(
    "conflict",
    `Run ${run.id} is still using what ${task} tears down. Resolve leak ${id} once that work has ended.`,
  );
}
