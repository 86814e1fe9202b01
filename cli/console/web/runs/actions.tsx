import type { ComponentChildren, VNode } from "preact";
import { canUpgrade } from "../../../../shared/model/api/summaries.ts";
import type { Progress, RunView } from "../../../../shared/model/api/views.ts";
import { type MarkState, runHasEnded, taskHasEnded } from "../../../../shared/model/states.ts";
import { post } from "../data/api.ts";
import { hrefWith } from "../data/route.ts";
import { Action, Choice, type Dialog, NoteField, noteOf } from "../parts/action.tsx";
import { aboutRun, nameOf } from "../parts/links.tsx";
import { DropResource } from "../resources/drop.tsx";
import { Decide } from "./decide.tsx";
import { Rerun, RetryRun, rerunOptionsOf } from "./rerun.tsx";

function CancelRun({ run }: { readonly run: RunView }): VNode {
  const force = run.state === "cancelling";
  async function cancel(fields: FormData): Promise<string> {
    await post("/runs/{run}/cancel", { params: { run: run.id }, body: { force, note: noteOf(fields) } });
    return force ? "Belay no longer waits for unconfirmed stops." : "The run is told to stop.";
  }
  return (
    <Action
      label={force ? "Force cancel" : "Cancel run"}
      icon="ban"
      kind="danger"
      question={force ? "Stop waiting for this run's work?" : `Cancel this run of ${aboutRun(run)}?`}
      draft={`cancel ${run.id}`}
      perform={cancel}
    >
      <p>
        {force
          ? "Work that has not been seen to stop is recorded as a leak now, and may go on running. Teardowns still run."
          : "Active tasks are stopped and the rest are skipped. Teardowns then run to their end."}
      </p>
      {run.resource?.ownedUntil === null && <p>Its resource stays up, unless a delivery or an operator drops it.</p>}
      {!force && <NoteField />}
    </Action>
  );
}

function UpgradeRun({ run }: { readonly run: RunView }): VNode {
  const upgrade = (): Promise<string> =>
    post("/runs/{run}/upgrade", { params: { run: run.id } }).then(() => "The run is on the deployed code.");
  return (
    <Action
      label="Upgrade"
      icon="swap"
      question={`Move this run of ${aboutRun(run)} to the deployed code?`}
      perform={upgrade}
    >
      <p>Nothing is stopped or repeated. What it runs from now on, teardowns included, uses the deployed code.</p>
    </Action>
  );
}

export function RunActions({ run }: { readonly run: RunView }): VNode {
  // A resource's failed drop is tried again from its leak, or by another drop.
  const hasFailure = run.tasks.some(
    ({ state, items, keepForMs }) => keepForMs === null && (state === "failed" || items?.counts.failed),
  );
  return (
    <>
      {hasFailure && run.state !== "cancelling" && <RetryRun run={run} />}
      {canUpgrade(run) && <UpgradeRun run={run} />}
      {!runHasEnded(run.state) && <CancelRun run={run} />}
    </>
  );
}

/** A task, or one item of its fan-out. */
export interface Subject {
  readonly run: RunView;
  readonly task: string;
  readonly item?: number;
}

export function paramsOf({ run, task }: Subject): { readonly run: string; readonly task: string } {
  return { run: run.id, task };
}

export function TaskActions({
  subject,
  progress: { state, attempts },
}: {
  readonly subject: Subject;
  readonly progress: Progress;
}): ComponentChildren {
  const name = nameOf(subject);
  const { item } = subject;

  async function clear(fields: FormData, dialog: Dialog): Promise<string> {
    await post("/runs/{run}/tasks/{task}/clear", {
      params: paramsOf(subject),
      body: { item, ...rerunOptionsOf(fields) },
    });
    dialog.goTo(hrefWith({ attempt: null }));
    return `${name} will run again.`;
  }

  async function mark(fields: FormData): Promise<string> {
    const chosen = fields.get("state") as MarkState;
    await post("/runs/{run}/tasks/{task}/mark", { params: paramsOf(subject), body: { item, state: chosen } });
    return `${name} is marked ${chosen}.`;
  }

  // A teardown with keepFor runs only to drop its run's resource, and nothing is cleared while it does.
  const { run } = subject;
  const keeper = run.tasks.find(({ keepForMs }) => keepForMs !== null);
  const isKeeper = keeper?.id === subject.task;
  const isDropping = keeper !== undefined && keeper.state !== "pending" && !taskHasEnded(keeper.state);
  const owned = run.resource?.ownedUntil === null ? run.resource : undefined;

  const task = run.tasks.find(({ id }) => id === subject.task);
  const isWholeFanOut = item === undefined && Boolean(task?.items);
  const latest = attempts.at(-1);
  const active = latest && !taskHasEnded(latest.state) && !isWholeFanOut ? latest : undefined;
  const asking = task?.kind === "approval" && state === "waiting" && active?.state === "waiting" ? active : undefined;
  // A teardown is marked only once it has begun, and one item at a time.
  const mayMark =
    task?.teardownOf === null ? !taskHasEnded(state) : active !== undefined || (state === "retrying" && !isWholeFanOut);

  return (
    <>
      {asking && (
        <Decide
          approval={{
            ...run,
            run: run.id,
            task: subject.task,
            item: item ?? null,
            attempt: asking.number,
            message: asking.message,
          }}
        />
      )}
      {isWholeFanOut && Boolean(task?.items?.counts.failed) && run.state !== "cancelling" && <RetryRun run={run} />}
      {isKeeper && owned && !isDropping && <DropResource of={{ ...run, id: owned.id }} />}
      {state !== "pending" && run.state !== "cancelling" && !isKeeper && !isDropping && (
        <Action label="Clear" icon="retry" question={`Run ${name} again?`} perform={clear}>
          {!taskHasEnded(state) && <p>An active attempt is stopped first.</p>}
          <Rerun {...subject} />
        </Action>
      )}
      {mayMark && (
        <Action label="Mark" icon="tick" question={`Mark ${name} by hand?`} perform={mark}>
          <p>An active attempt is stopped, and the run goes on as if it had ended this way.</p>
          <Choice name="state" value="success" label="Success">
            It has no output.
          </Choice>
          <Choice name="state" value="failed" label="Failed">
            It is not retried.
          </Choice>
        </Action>
      )}
    </>
  );
}
