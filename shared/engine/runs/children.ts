/**
 * A call runs another workflow as a child run, and holds no compute meanwhile. The parent's steps create the child, pass
 * a stop on to it, and end the attempt once it has ended (G7).
 *
 * The child's id comes from the attempt's, so creating it twice makes one run. It is created even if the attempt is
 * already stopping, as a cancelled run: otherwise a slow step could still create it after the attempt had ended.
 */
import { findWorkflow } from "../../model/app/manifest.ts";
import { assert } from "../../model/assert.ts";
import { LIMITS } from "../../model/limits.ts";
import { type Attempt, childIdOf, type Ending, endAttempt, failure, orderStop } from "../../model/runs/attempt.ts";
import { type Cancel, readMail, WHOLE_RUN } from "../../model/runs/cancel.ts";
import { NO_DEADLINE_MS, type Waiting } from "../../model/runs/kinds.ts";
import { isOfCleanup, type Leak } from "../../model/runs/leak.ts";
import { cellOf, newRun, objectionTo, type Run } from "../../model/runs/run.ts";
import type { StoredValue } from "../../model/values.ts";
import type { Ports } from "../ports.ts";
import { sendHints } from "../send-hints.ts";
import { attemptKey, reviseAttempt } from "../store/attempts.ts";
import { storeValue } from "../store/blobs.ts";
import { readOpenLeaks } from "../store/leaks.ts";
import type { Stored } from "../store/records.ts";
import { loadWorkflow } from "../store/releases.ts";
import { postMail, postToOwner, readHeader, swapHeader } from "../store/runs.ts";
import { readErrors, readOutput } from "./outputs.ts";

/** It keeps an attempt far below the limit on an item's size. */
const LEAKS_REMEMBERED = 1_000;

type Called = NonNullable<Waiting["child"]>;

export async function lookAtChild(
  ports: Ports,
  run: Run,
  called: Called,
  seen: Stored<Attempt>,
): Promise<Stored<Attempt>> {
  const attempt = seen.value;
  if (attempt.end || !attempt.wait) return seen;
  const child =
    (await readHeader(ports, childIdOf(attempt.id)))?.run ?? (await createChild(ports, run, called, attempt));
  if (child.outcome) {
    const leaks = await readOpenLeaks(ports, [attempt.id]);
    const childLeaks = leaks.length > 0 ? leaks.slice(0, LEAKS_REMEMBERED).map(({ id }) => id) : undefined;
    const { output, ...ending } = await resultOf(ports, attempt, child, called, leaks);
    // A child that was cancelled before its first task leaves nothing to tear down or to roll back.
    const startedAt = child.startedAt === undefined && child.generation === 0 ? undefined : attempt.startedAt;
    return reviseAttempt(ports, attempt, seen, (current) =>
      current.end ? current : endAttempt({ ...current, startedAt, output, childLeaks }, ending, ports.clock.now()),
    );
  }

  const stored = await reviseAttempt(ports, attempt, seen, (current) => {
    const now = ports.clock.now();
    if (current.end || !current.wait || now < current.wait.until) return current;
    // A stop has no deadline of its own. Each of the child's tasks has one.
    return { ...orderStop(current, "timeout", now), wait: { until: now + NO_DEADLINE_MS } };
  });
  const cancel = cancelBy(ports, run, attempt);
  if (stored.value.stop && (!child.stop || (cancel.force && !child.stop.force))) {
    if (await postMail(ports, child, [cancel])) await sendHints(ports, [{ kind: "run", run: child.id }]);
  }
  return stored;
}

function cancelBy(ports: Ports, run: Run, attempt: Attempt): Cancel {
  const force = cellOf(run, attempt)?.cleanup ? undefined : run.stop?.force;
  return { kind: "cancel", cause: "parent", actor: `run ${run.id}`, at: ports.clock.now(), targets: WHOLE_RUN, force };
}

async function createChild(ports: Ports, run: Run, called: Called, attempt: Attempt): Promise<Run> {
  const workflow = findWorkflow((await loadWorkflow(ports, attempt)).release.manifest, called.workflow);
  assert(workflow, "a release has each workflow that its tasks call");
  const { task, item, release, child } = attempt;
  const now = ports.clock.now();
  const isCleanup = run.parent?.isCleanup ?? cellOf(run, attempt)?.cleanup;
  const parent = { run: run.id, generation: run.generation, task, item, isCleanup };
  const origin = {
    id: childIdOf(attempt.id),
    release,
    createdAt: now,
    startedBy: "parent",
    parent,
    key: run.key,
  } as const;
  const fresh = {
    ...newRun(workflow, { ...origin, input: child?.input }, now + ports.timing.recheck),
    position: run.position,
  };
  // G3: claim, then read the header.
  const isUnwanted = attempt.stop ?? objectionTo((await readHeader(ports, run.id))?.run, attempt);
  const { run: born } = readMail(fresh, isUnwanted ? [cancelBy(ports, run, attempt)] : []);
  const { header } = await swapHeader(ports, born, undefined);
  await sendHints(ports, [{ kind: "run", run: born.id }]);
  return header?.run ?? born;
}

async function resultOf(
  ports: Ports,
  attempt: Attempt,
  child: Run,
  { returns }: Called,
  leaks: readonly Leak[],
): Promise<Ending & { readonly output?: StoredValue }> {
  if (child.outcome?.state !== "success") {
    const [task, error] = [...(await readErrors(ports, child))][0] ?? [];
    const why = child.stop ? `ended early: ${child.stop.note}.` : `failed in task ${task}: ${error}`;
    const ending = failure(`Its child run ${child.id} ${why}`.slice(0, LIMITS.errorLength));
    // A retry would run beside what the child has left, and a teardown of its that failed was never made good.
    return leaks.length === 0
      ? ending
      : { ...ending, final: true, childLeaked: leaks.some((leak) => !isOfCleanup(leak)) || undefined };
  }

  // The output is copied, because the child's records can expire before the parent's.
  const read = returns === undefined ? undefined : await readOutput(ports, child, returns);
  if (read?.kind === "refused") return { ...failure(read.message), final: true };
  const value = read?.kind === "found" ? read.value : undefined;
  if (Buffer.byteLength(JSON.stringify(value ?? null)) > LIMITS.valueBytes) {
    const limit = `${LIMITS.valueBytes / 2 ** 20} MB`;
    return {
      ...failure(`The output of its child's task ${returns} is over ${limit}. Return a summary instead.`),
      final: true,
    };
  }
  return { state: "success", output: await storeValue(ports, attemptKey(attempt.id).pk, value) };
}

/** It comes after the swap that ends the child, and the child stays due until it is done. */
export async function tellParent(
  ports: Ports,
  { run: id, generation, task, item, isCleanup }: NonNullable<Run["parent"]>,
): Promise<void> {
  const wake = [{ kind: "wake", unit: { task, item } }] as const;
  // A teardown with `keepFor` can call a child long after its own run has ended.
  const posted =
    (await postMail(ports, { id, generation }, wake)) ?? (isCleanup && (await postToOwner(ports, id, wake)));
  if (posted) await sendHints(ports, [{ kind: "run", run: id }]);
}
