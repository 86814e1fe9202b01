import { type Command, Option } from "commander";
import type { QueryOf } from "../../shared/model/api/requests.ts";
import type { AttemptView, Progress, RunView, TaskView } from "../../shared/model/api/views.ts";
import { period } from "../../shared/model/period.ts";
import { TASK_STATES } from "../../shared/model/states.ts";
import {
  type Columns,
  id,
  type Paging,
  paged,
  printCursor,
  printTable,
  type Session,
  sessionOf,
  taskName,
} from "../action.ts";
import { duration, preview, status, time } from "../format.ts";
import type { Output } from "../output.ts";
import { styled, type Text } from "../text.ts";

type Options = QueryOf<"/runs/{run}/tasks/{task}/items"> & Paging;

export function register(program: Command): void {
  paged(program.command("show"))
    .description("show a run and its tasks, or one task with its attempts, output and items")
    .argument("<run>", "a run's id", id)
    .argument("[task]", "one of its tasks", id)
    .addOption(
      new Option("--state <state>", "of a fan-out's items, list only those in this state").choices(TASK_STATES),
    )
    .action(async (runId: string, taskId: string | undefined, options: Options, command: Command) => {
      const session = await sessionOf(command);
      if (taskId !== undefined) return showTask(session, { run: runId, task: taskId }, options);
      const run = await session.api.get("/runs/{run}", { params: { run: runId } });
      session.out.result(run, () => printRun(session, run));
    });
}

const PROGRESS: Columns<Progress> = {
  STATE: ({ state, reason }) => status(state, reason),
  ATTEMPT: ({ attempts }) => attempts.at(-1)?.number ?? null,
  TOOK: duration,
};

function printRun({ out, suggest }: Session, run: RunView): void {
  out.fields({
    Run: styled("bold", run.id),
    Workflow: run.workflow,
    State: status(run.state, run.reason),
    Note: run.note,
    "Blocked by": run.blockedBy,
    Key: run.key,
    Resource: resourceOf(run),
    "Started by": run.startedBy,
    Parent: run.parent && `${run.parent.run}, by ${taskName(run.parent.task, run.parent.item)}`,
    Delivery: run.delivery && `${run.delivery.deliveryId} on ${run.delivery.webhook}`,
    Input: run.inputOmitted ? styled("dim", "too large to show") : preview(run.input),
    Scheduled: time(run.scheduledAt),
    Created: time(run.createdAt),
    Ended: time(run.endedAt),
    Took: duration(run),
    Earlier: run.earlier.map(({ state, note, endedAt }) => `${note ?? state} at ${time(endedAt)}`).join("; ") || null,
    Release: run.release,
    ...(run.callback && { [run.callback.name]: status(run.callback.state) }),
  });
  out.line();
  printTable(out, run.tasks, {
    TASK: (task) => task.id,
    KIND: (task) =>
      task.teardownOf === null ? task.kind : `${task.rollbackOf ? "rollback" : "teardown"} of ${task.teardownOf}`,
    ...PROGRESS,
    DETAIL: (task) => itemCounts(task) ?? keptUntil(task) ?? detail(task),
  });
  if (run.resource && run.tasks.some(({ state }) => state === "kept")) {
    out.note(`\nTo tear its resource down now, run ${suggest("resources", "drop", run.resource.id)}.`);
  }
  const approvals = run.tasks.filter(({ kind, state }) => kind === "approval" && state === "waiting");
  for (const { id: task, attempts } of approvals) {
    const question = attempts.at(-1)?.message ?? `${task} waits for a decision.`;
    out.note(`\n${question}\nRun ${suggest("approve", run.id, task)} or ${suggest("reject", run.id, task)}.`);
  }
  const failed = run.tasks.find((task) => task.state === "failed" && task.error !== null);
  if (failed) out.note(`\nFor the logs of ${failed.id}, run ${suggest("logs", run.id, failed.id)}.`);
  const fanOut = run.tasks.find((task) => task.items?.counts.failed);
  if (fanOut) out.note(`For the items that failed, run ${suggest("show", run.id, fanOut.id, "--state", "failed")}.`);
}

async function showTask(
  { api, out }: Session,
  params: { readonly run: string; readonly task: string },
  { limit, ...query }: Options,
): Promise<void> {
  const task = await api.get("/runs/{run}/tasks/{task}", { params });
  const { output } =
    task.outputOmitted && !task.items ? await api.get("/runs/{run}/tasks/{task}/output", { params }) : task;
  const items = task.items && (await api.list("/runs/{run}/tasks/{task}/items", { params, query }, limit));
  const whole = {
    ...task,
    output,
    outputOmitted: task.outputOmitted && output === null,
    items: task.items && { ...task.items, ...items },
  };
  out.result(whole, () => {
    out.fields({
      Task: styled("bold", task.id),
      Kind: task.kind,
      State: status(task.state, task.reason),
      Status: task.waitingFor ?? keptUntil(task),
      Items: itemCounts(task),
      Error: task.error,
      Output: output === null || items ? null : JSON.stringify(output),
    });
    for (const attempt of task.attempts) printAttempt(out, attempt);
    if (!items) return;
    out.line();
    printTable(out, items.items, {
      ITEM: (item) => item.index,
      ...PROGRESS,
      DETAIL: detail,
      INPUT: (item) => preview(item.input),
    });
    printCursor(out, items);
  });
}

const AFTER_STOP = {
  finished: "It finished anyway.",
  killed: "It was killed.",
  ended: "It ended without being killed.",
};

function printAttempt(out: Output, attempt: AttemptView): void {
  out.line();
  out.fields({
    Attempt: attempt.number,
    State: status(attempt.state, attempt.reason),
    Started: time(attempt.startedAt),
    Took: duration(attempt),
    "Executor id": attempt.executorId,
    "Task ARN": attempt.taskArn,
    Handle: preview(attempt.handle),
    Child: attempt.child,
    Message: attempt.message,
    Decision: attempt.decision && `${attempt.decision.verdict} by ${attempt.decision.by}`,
    Note: attempt.decision?.note ?? null,
    "Stop order": attempt.stop && `${attempt.stop.cause}, at ${time(attempt.stop.at)}`,
    "After the stop": attempt.afterStop && AFTER_STOP[attempt.afterStop],
    "Exit code": attempt.exitCode,
    Leaked: attempt.leaked ? styled("red", "yes") : null,
    Error: attempt.error,
  });
}

function resourceOf({ resource }: RunView): string | null {
  if (resource === null) return null;
  const { id, ownedFrom, ownedUntil } = resource;
  return `${id}, owned ${ownedUntil === null ? `since ${time(ownedFrom)}` : `until ${time(ownedUntil)}`}`;
}

function keptUntil({ state, keepForMs }: TaskView): string | null {
  if (state !== "kept" || keepForMs === null) return null;
  return `Put off until a cancelOn delivery, a drop, or ${period(keepForMs)} after the run's end.`;
}

function itemCounts({ items }: TaskView): string | null {
  if (items === null) return null;
  const counts = Object.entries(items.counts).map(([state, count]) => `${count} ${state}`);
  return [`${items.total} in all`, ...counts].join(", ");
}

function detail(progress: Progress): Text {
  if (progress.outputOmitted) return styled("dim", "a large output");
  return progress.waitingFor ?? progress.error?.split("\n", 1)[0] ?? preview(progress.output);
}
