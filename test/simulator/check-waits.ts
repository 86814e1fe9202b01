/** G9: a wait takes a delivery that it may take, and does not miss one that it must. */

import type { TaskView } from "../../shared/model/api/views.ts";
import type { WaitSpec } from "../../shared/model/app/manifest.ts";
import type { Sighting } from "./audit.ts";
import type { Evidence } from "./check-starts.ts";
import { clearsOf, commandsOf } from "./commands.ts";
import { hasKey, knowsSpelling, matches, mayPrecede, mustCancel, mustPrecede, workflowIn } from "./expectations.ts";
import { MAX_SKEW_MS } from "./faults.ts";
import type { Delivery, SeenRun } from "./history.ts";
import { descends } from "./scope.ts";
import { RETENTION, SECOND } from "./timing.ts";
import { EARLY_WINDOW, waitKeyOf } from "./workflows.ts";

/** What a wait that has only just opened may take to look. */
const FIRST_LOOK = 5 * SECOND;

const takenBy = (task: TaskView): string | undefined => (task.output as { deliveryId?: string } | null)?.deliveryId;

export function checkWaits(evidence: Evidence, sighting: Sighting): void {
  const { run, view } = sighting;
  const release = evidence.history.releases.find(({ id }) => id === view.release);
  if (!release) return;
  const { tasks } = workflowIn(release, run.workflow);
  for (const spec of tasks) {
    if (spec.kind !== "wait" || spec.each) continue;
    // All that a teardown waits for is upstream of the tasks after it.
    const afterTeardown = tasks.some((task) => task.teardownOf && descends(tasks, spec.id, task.id));
    const upstream = tasks.filter(
      (task) => task.kind === "wait" && (afterTeardown || descends(tasks, spec.id, task.id)),
    );
    const taken = view.tasks.filter(({ id }) => id !== spec.id && upstream.some((task) => task.id === id)).map(takenBy);
    const isCleared = clearsOf(run, 0, spec.id).length > 0;
    const spent = isCleared ? view.tasks.flatMap((task) => takenEarlier(evidence, task)) : [];
    const hides = (isCleared ? tasks : upstream).some((task) => task.kind === "wait" && task.each);
    checkWait(evidence, sighting, spec, hides ? undefined : [...taken, ...spent]);
  }
}

function hasSucceeded({ told }: SeenRun, task: string, number: number): boolean {
  return told.versions.some(({ run }) => {
    const { state, attempt, reason } = run.tasks.get(task) ?? {};
    return state === "success" && attempt === number && reason !== "marked";
  });
}

/** The deliveries that a wait took before a clear. */
function takenEarlier({ records }: Evidence, { attempts, state }: TaskView): string[] {
  const earlier = state === "success" ? attempts.slice(0, -1) : attempts;
  return earlier.flatMap(({ executorId }) => records.attempt(executorId)?.wait?.took?.deliveryId ?? []);
}

/** `taken` is what the waits upstream took, and any wait before a clear, unless that is hidden in a fan-out. */
function checkWait(evidence: Evidence, { run, view }: Sighting, spec: WaitSpec, taken?: readonly unknown[]): void {
  const { world, history } = evidence;
  const task = view.tasks.find(({ id }) => id === spec.id);
  const attempt = task?.attempts.at(-1);
  if (!task || !attempt?.startedAt) return;
  // A mark gives the wait its state, and a clear may have set this attempt aside.
  const since = run.told.queuedAt({ taskId: spec.id, attempt: attempt.number });
  const marked = commandsOf(run, "mark").some((mark) => mark.task === spec.id && mark.overAt >= since);
  if (task.reason === "marked" ? marked : task.state !== "success" && clearsOf(run, since, spec.id).length > 0) return;
  const name = `wait ${run.id}/${spec.id}`;
  const key = spec.hasKey ? waitKeyOf(attempt.executorId) : run.key;
  const [openedAt, queuedAt] = [Date.parse(attempt.startedAt), Date.parse(view.createdAt)];
  const ordered = (spec.hasKey ? key === run.spelled.key : true) ? run.delivery : undefined;
  const fits = (d: Delivery): boolean => hasKey(d, key) && d !== run.delivery && matches(spec.for, d);

  if (task.state === "success") {
    if (run.caller) world.reach("delivery resumes a child's wait");
    const took = history.deliveries.find(({ id }) => id === takenBy(task));
    // A delivery is not used up by an attempt whose success a cancel or a mark overtook.
    const used = task.attempts.filter(({ number }) => number === attempt.number || hasSucceeded(run, spec.id, number));
    if (took && takenEarlier(evidence, { ...task, attempts: used }).includes(took.id))
      world.violate("clear", `${name} took ${took.id} again`);
    const inTime = took && (ordered ? mayPrecede(ordered, took) : took.latest >= queuedAt - EARLY_WINDOW);
    if (!took || !fits(took) || !inTime) world.violate("G9", `${name} took ${takenBy(task)}, which is not for it`);
    else if (mustCancel(history, run).some((d) => d === took && d.releases.length === 1)) {
      world.violate("G9", `${name} was resumed by ${took.id}, which cancels its run`);
    } else
      world.reach(took.acknowledgedAt < openedAt ? "delivery comes before its wait" : "delivery resumes a parked wait");
    return;
  }
  const timedOut = attempt.reason === "timed_out" && attempt.stop === null;
  const stillWaits = task.state === "waiting" && openedAt < world.now - FIRST_LOOK;
  if (timedOut) world.reach("wait times out");
  if (!taken || !(timedOut || stillWaits)) return;
  const missed = history.deliveries.find(
    (d) =>
      fits(d) &&
      !taken.includes(d.id) &&
      !(d.recoveredAs && taken.includes(d.recoveredAs.id)) &&
      knowsSpelling(d, run) &&
      // A key that is computed when the wait opens cannot be known in time to keep its deliveries.
      (key === run.key || d.earliest > openedAt - RETENTION) &&
      (ordered ? mustPrecede(ordered, d) : d.earliest >= queuedAt) &&
      d.acknowledgedAt < openedAt + spec.timeoutMs - MAX_SKEW_MS,
  );
  if (missed) world.violate("G9", `${name} missed ${missed.id}, and ${timedOut ? "timed out" : "still waits"}`);
}
