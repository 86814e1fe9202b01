import type { ComponentChildren, VNode } from "preact";
import { useState } from "preact/hooks";
import type { RunView } from "../../../../shared/model/api/views.ts";
import { runHasEnded, type TaskState } from "../../../../shared/model/states.ts";
import { get } from "../data/api.ts";
import { plural } from "../data/format.ts";
import { PACE, useApi } from "../data/live.ts";
import { hrefOf, hrefWith, type Route } from "../data/route.ts";
import { TaskGraph } from "../graph/graph.tsx";
import { ReleaseFact } from "../parts/facts.tsx";
import { Fact, Heading } from "../parts/layout.tsx";
import { ByDelivery, DeliveryAnchor, KeyLink, RunLink, WorkflowLink } from "../parts/links.tsx";
import { Empty, Loaded } from "../parts/states.tsx";
import { Status, StatusCallout } from "../parts/status.tsx";
import { Id, Time } from "../parts/text.tsx";
import { RunActions } from "./actions.tsx";
import { EarlierEndings } from "./earlier.tsx";
import { TaskPanel } from "./task.tsx";
import { Timeline } from "./timeline.tsx";
import { Value } from "./value.tsx";
import { Why } from "./why.tsx";
import { durationOf, originOf, remarkOn } from "./wording.ts";

export function RunPage({ id, query }: Pick<Route, "query"> & { readonly id: string }): ComponentChildren {
  const live = useApi("/runs/{run}", { params: { run: id } }, (run) =>
    runHasEnded(run.state) ? PACE.steady : PACE.active,
  );
  const gone = (
    <Empty icon="clock" title="This run is gone">
      It is past retention, or there never was a run with this id. <a href={hrefOf(["runs"])}>Show all runs</a>
    </Empty>
  );
  return (
    <>
      {live.kind !== "ready" && <Heading title="Run" trail={<Trail id={id} />} />}
      <Loaded live={live} what="the run" missing={gone}>
        {(run) => <Run run={run} query={query} />}
      </Loaded>
    </>
  );
}

function Trail({ id }: { readonly id: string }): ComponentChildren {
  return (
    <>
      <a href={hrefOf(["runs"])}>Runs</a> / <Id what="run id" value={id} />
    </>
  );
}

/** A run opens on a task in the first of these states that it has. */
const MOST_TELLING: readonly TaskState[] = [
  "failed",
  "stopping",
  "retrying",
  "cancelled",
  "running",
  "deferred",
  "waiting",
];

function taskToShow(run: RunView): string | undefined {
  const telling = MOST_TELLING.flatMap((state) => run.tasks.find((task) => task.state === state) ?? []);
  return (telling[0] ?? run.tasks[0])?.id;
}

function hrefOfTask(task: string): string {
  return hrefWith({ task, item: null, attempt: null, state: null, cursor: null });
}

function Run({ run, query }: Pick<Route, "query"> & { readonly run: RunView }): ComponentChildren {
  // Chosen once, so that an update never swaps the task that is being read.
  const [first] = useState(() => taskToShow(run));
  const selected = query.task ?? first;
  return (
    <>
      <Heading title={run.workflow} trail={<Trail id={run.id} />} status={<Status of={run.state} />}>
        <RunActions run={run} />
      </Heading>
      <Facts run={run} />
      <Remark run={run} />
      {run.earlier.length > 0 && <EarlierEndings run={run} />}
      <TaskGraph tasks={run.tasks} selected={selected} hrefOf={hrefOfTask} />
      <div class="columns run">
        <Timeline run={run} selected={selected} hrefOf={hrefOfTask} />
        <div class="aside">
          {selected !== undefined && <TaskPanel key={selected} run={run} id={selected} query={query} />}
        </div>
        <div>
          <Why run={run} query={query} />
          {(run.input !== null || run.inputOmitted) && (
            <div class="panel">
              <Value
                name="input"
                value={run.input}
                omitted={run.inputOmitted}
                id={run.id}
                load={async () => (await get("/runs/{run}/input", { params: { run: run.id } })).input}
              />
            </div>
          )}
        </div>
      </div>
    </>
  );
}

function Facts({ run }: { readonly run: RunView }): VNode {
  return (
    <dl class="facts">
      <Fact name="Key">
        <KeyLink value={run.key} />
      </Fact>
      <Fact name="Workflow">
        <WorkflowLink id={run.workflow} />
      </Fact>
      <Fact name="Started by">
        {run.delivery ? <DeliveryAnchor to={run.delivery}>{originOf(run)}</DeliveryAnchor> : originOf(run)}
      </Fact>
      <Fact name="Parent">
        {run.parent && <RunLink id={run.parent.run} task={run.parent.task} item={run.parent.item} />}
      </Fact>
      <Fact name="Scheduled for">{run.scheduledAt && <Time at={run.scheduledAt} />}</Fact>
      <Fact name="Queued">
        <Time at={run.createdAt} />
      </Fact>
      <Fact name="Told to stop">{run.stopRequestedAt && <Time at={run.stopRequestedAt} />}</Fact>
      <Fact name="Ended">{run.endedAt && <Time at={run.endedAt} />}</Fact>
      <Fact name="Duration">{durationOf(run)}</Fact>
      <Fact name="Resource">
        {run.resource?.ownedUntil === null ? (
          <a class="mono" href={hrefOf(["resources"], { workflow: run.workflow, key: run.key })}>
            {run.resource.id}
          </a>
        ) : (
          run.resource?.ownedUntil && (
            <span class="muted">
              Owned until <Time at={run.resource.ownedUntil} />
            </span>
          )
        )}
      </Fact>
      <ReleaseFact release={run.release} isLatest={run.isLatest} />
    </dl>
  );
}

const MOST_NAMED = 5;

function Remark({ run }: { readonly run: RunView }): VNode | null {
  if (run.note !== null) {
    return (
      <StatusCallout of={run.state}>
        {run.cause === "webhook" ? <ByDelivery text={run.note} /> : run.note}
      </StatusCallout>
    );
  }
  if (run.blockedBy !== null) {
    return (
      <StatusCallout of="waiting">
        Blocked by run <RunLink id={run.blockedBy} />. This one starts once that has ended, teardowns included.
      </StatusCallout>
    );
  }
  const remark = remarkOn(run);
  if (remark === null) return null;
  const failed = run.tasks.filter((task) => task.state === "failed");
  return (
    <StatusCallout of={run.state}>
      {failed.length > 1 ? `${plural(failed.length, "task")} failed` : remark}
      {failed.slice(0, MOST_NAMED).map(({ id }, index) => (
        <span key={id}>
          {index === 0 ? ": " : ", "}
          <a href={hrefOfTask(id)}>{id}</a>
        </span>
      ))}
      {failed.length > MOST_NAMED && " and more"}
    </StatusCallout>
  );
}
