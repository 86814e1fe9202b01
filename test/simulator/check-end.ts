/** What must be true when the system has come to rest. */

import type { Release, TaskSpec, WorkflowSpec } from "../../shared/model/app/manifest.ts";
import { runHasEnded } from "../../shared/model/states.ts";
import type { Sighting } from "./audit.ts";
import { isRollbackNeedless } from "./check-pipelines.ts";
import { type Evidence, wasForced } from "./check-starts.ts";
import { commandsOf } from "./commands.ts";
import { workflowIn } from "./expectations.ts";
import { NEVER, nameOf, type Work } from "./history.ts";
import { isInScope, keptIn } from "./scope.ts";

export function checkEnd(evidence: Evidence, sightings: readonly Sighting[], alarmCount: number): void {
  const { world, history, records } = evidence;
  for (const sighting of sightings) {
    const { run, view } = sighting;
    if (!runHasEnded(view.state)) world.violate("G8", `run ${run.id} stays ${view.state}`);
    for (const { endedAt, attempt } of run.work) {
      const leak = records.leaks.get(attempt.facts.executorId);
      if (endedAt === NEVER && (!leak || leak.resolved))
        world.violate("G8", `${nameOf(attempt)} is alive with no open leak`);
    }
    const release = history.releases.find(({ id }) => id === view.release) as Release;
    const workflow = workflowIn(release, run.workflow);
    const owed = new Map(workflow.tasks.map((task) => [task.id, task]));
    // A clear with `latest` must not lose a teardown that an earlier release owed.
    for (const { attempt } of run.work) {
      for (const task of attempt.workflow.tasks)
        if (task.teardownOf === attempt.spec.id && !owed.has(task.id)) owed.set(task.id, task);
    }
    for (const task of owed.values()) if (task.teardownOf) checkTornDown(evidence, sighting, task);
    checkCalledBack(evidence, sighting, workflow);
  }
  checkOnLeak(evidence);
  const open = [...records.leaks.values()].filter((leak) => !leak.resolved).length;
  if (alarmCount < open) world.violate("G8", `${open} leaks are open, and the alarm counts ${alarmCount}`);
}

/** Each new leak gets a call that returns, or six that fail. Only a fault in the worker excuses a second that returns. */
function checkOnLeak({ world, history, records }: Evidence): void {
  for (const [id, openings] of records.openings) {
    const calls = history.leakCalls.filter(({ leakId }) => leakId === id);
    const returned = calls.filter((call) => call.returned);
    if (returned.length === 0 && calls.length < 6) world.violate("G8", `onLeak never heard of leak ${id}`);
    if (returned.filter(({ by }) => !by.disturbed).length > openings)
      world.violate("G8", `onLeak heard of leak ${id} twice`);
  }
}

function taskHasOpenLeak({ records }: Evidence, run: string, task: string): boolean {
  return records.leaksOf(run, task).some(({ resolved }) => !resolved);
}

/** G7 and G8: after the last work in its scope, a teardown ran to its end, or it is a leak. */
function checkTornDown(evidence: Evidence, { run }: Sighting, teardown: TaskSpec): void {
  const { world, history } = evidence;
  // What a setup builds under `keepFor` passes from run to run, and G11's checks see that it goes.
  const owes = ({ attempt }: Work): boolean =>
    attempt.spec.id === teardown.teardownOf && keptIn(attempt.workflow)?.id !== teardown.id;
  if (teardown.keepForMs !== undefined || !run.work.some(owes)) return;
  if (taskHasOpenLeak(evidence, run.id, teardown.id) || isRollbackNeedless(run, teardown)) return;
  // Work under a release that lacks the teardown adds no debt, nor does work that a forced cancel gave up waiting for.
  const last = run.work.findLast(
    ({ attempt }) =>
      !wasForced(evidence, attempt) &&
      attempt.workflow.tasks.some(({ id }) => id === teardown.id) &&
      isInScope(attempt.workflow, teardown, attempt.spec.id),
  );
  const since = last?.attempt.firstSeenAt ?? 0;
  if (commandsOf(run, "mark", "resolve").some(({ task, overAt }) => task === teardown.id && overAt >= since)) return;
  const attempts = [...history.attempts.values()].filter(
    (a) => a.run === run && a.spec.id === teardown.id && a.firstSeenAt >= since,
  );
  // A fan-out's list can be empty, and then `each` is all that runs.
  const finished = attempts.some(({ work }) => teardown.each || work.some(({ succeeded }) => succeeded));
  if (finished) world.reach("teardown runs");
  else
    world.violate(
      "G7",
      `teardown ${run.id}/${teardown.id} ${attempts.length ? "never finished" : "never ran"}, and is no leak`,
    );
}

function checkCalledBack(evidence: Evidence, { run, view }: Sighting, workflow: WorkflowSpec): void {
  const last = run.callbacks.at(-1);
  const name = view.state === "success" ? "onSuccess" : "onFailure";
  const due = view.reason !== "skipped" && workflow.callbacks.includes(name);
  const told =
    last?.name === name && (last.facts.reason ?? null) === view.reason && (last.facts.cause ?? null) === view.cause;
  const calledSinceTheEnd = last !== undefined && last.at >= (run.told.lastEndBy(NEVER) ?? 0);
  // Repeating only a teardown does not call the same callback again.
  if (due && last?.name === name && run.told.versions.at(-1)?.run.teardownOnly) return;
  const hasLeaked =
    taskHasOpenLeak(evidence, run.id, "$callback") ||
    commandsOf(run, "resolve").some(
      ({ task, overAt }) => task === "$callback" && overAt >= (run.told.lastEndBy(NEVER) ?? 0),
    );
  if (due ? !(told && calledSinceTheEnd) && !hasLeaked : calledSinceTheEnd) {
    evidence.world.violate(
      "G8",
      `run ${run.id} ended ${view.state} (${view.reason}), and its last callback was ${JSON.stringify(last)}`,
    );
  }
}
