import type { AttemptView, DeliverySummary, RunView, TaskView } from "../../../../shared/model/api/views.ts";
import { idOf } from "../deliveries/table.tsx";
import type { Story } from "./load.ts";

export type DeliveryMoment = {
  readonly kind: "sent" | "arrived";
  readonly delivery: DeliverySummary;
  /** The first to arrive of those that were sent after it and arrived before it. */
  readonly overtakenBy: DeliverySummary | undefined;
  /** The latest to arrive before it with the same sender's time. */
  readonly tiedWith: DeliverySummary | undefined;
};

export type RepeatMoment = {
  readonly kind: "repeated";
  readonly delivery: DeliverySummary;
} & DeliverySummary["repeats"][number];

export type RunMoment = { readonly run: RunView } & (
  | { readonly kind: "queued" | "started" | "told_to_stop" | "ended" }
  | { readonly kind: "ended_before" | "reopened"; readonly ending: RunView["earlier"][number] }
  | { readonly kind: "stop"; readonly task: TaskView; readonly attempt: AttemptView }
  | { readonly kind: "fan_out_stop" | "teardown" | "resumed"; readonly task: TaskView }
);

/** `owned` stands for `created` where the story may not go back to the resource's first run. */
export type ResourceMoment = {
  readonly kind: "created" | "owned" | "taken_over" | "gone";
  readonly resource: string;
  readonly owner: RunView;
};

/** One row of a key's story. */
export type Moment = (DeliveryMoment | RepeatMoment | RunMoment | ResourceMoment) & {
  readonly id: string;
  readonly at: string;
};

function overtakerOf(delivery: DeliverySummary, byArrival: readonly DeliverySummary[]): DeliverySummary | undefined {
  const { webhook, sentAt, receivedAt } = delivery;
  if (sentAt === null) return undefined;
  return byArrival.find(
    (other) => other.webhook === webhook && other.receivedAt < receivedAt && (other.sentAt ?? "") > sentAt,
  );
}

function momentsOfDelivery(delivery: DeliverySummary, byArrival: readonly DeliverySummary[]): Moment[] {
  const { webhook, sentAt, receivedAt } = delivery;
  const tiedWith = byArrival
    .slice(0, byArrival.indexOf(delivery))
    .findLast((other) => sentAt !== null && other.webhook === webhook && other.sentAt === sentAt);
  const shared = { delivery, tiedWith, overtakenBy: overtakerOf(delivery, byArrival) };
  const id = idOf(delivery);
  const arrived: Moment = { ...shared, kind: "arrived", id: `arrived ${id}`, at: receivedAt };
  if (sentAt === null) return [arrived];
  // Nothing is sent after it has arrived, whatever a sender's fast clock says.
  return [
    { ...shared, kind: "sent", id: `sent ${id}`, at: sentAt.localeCompare(receivedAt) < 0 ? sentAt : receivedAt },
    arrived,
  ];
}

function repeatsOf(delivery: DeliverySummary): Moment[] {
  const id = `repeated ${idOf(delivery)}`;
  return delivery.repeats.map((repeat, index) => ({ ...repeat, kind: "repeated", id: `${id} ${index}`, delivery }));
}

const STOPPED: readonly TaskView["reason"][] = ["cancelled", "marked", "timed_out"];

/** Whether another run of its workflow ended while it was queued. Only then is its start worth a row. */
function tookItsTurn(run: RunView, runs: readonly RunView[]): boolean {
  return runs.some(
    ({ workflow, endedAt }) =>
      workflow === run.workflow && endedAt !== null && endedAt > run.createdAt && endedAt <= (run.startedAt ?? ""),
  );
}

function momentsOfRun(run: RunView, runs: readonly RunView[]): Moment[] {
  const moments: Moment[] = [];
  const add = (at: string | null, moment: RunMoment, name = ""): void => {
    if (at !== null) moments.push({ ...moment, at, id: `${moment.kind} ${run.id} ${name}` });
  };
  add(run.createdAt, { kind: "queued", run });
  if (tookItsTurn(run, runs)) add(run.startedAt, { kind: "started", run });
  add(run.stopRequestedAt, { kind: "told_to_stop", run });
  for (const ending of run.earlier) {
    add(ending.endedAt, { kind: "ended_before", run, ending }, ending.reopenedAt);
    add(ending.reopenedAt, { kind: "reopened", run, ending }, ending.reopenedAt);
  }
  for (const task of run.tasks) {
    if (task.kind === "wait" && task.state === "success" && task.reason === null)
      add(task.endedAt, { kind: "resumed", run, task }, task.id);
    for (const attempt of task.attempts) {
      // A stop is told where it ended, since that is what a teardown waits for.
      const at = attempt.stop && attempt.startedAt && (attempt.endedAt ?? attempt.stop.at);
      add(at, { kind: "stop", run, task, attempt }, attempt.executorId);
    }
    // A run shows no attempts of a fan-out's items, so their stops are told as one.
    if (task.items !== null && (task.state === "stopping" || STOPPED.includes(task.reason))) {
      add(task.endedAt ?? run.stopRequestedAt, { kind: "fan_out_stop", run, task }, task.id);
    }
  }
  for (const task of run.tasks) {
    if (task.teardownOf !== null) add(task.startedAt, { kind: "teardown", run, task }, task.id);
  }
  add(run.endedAt, { kind: "ended", run });
  return moments;
}

function momentsOfResources({ runs, partial }: Story): Moment[] {
  const ownerships = runs
    .flatMap((owner) => (owner.resource ? { ...owner.resource, owner } : []))
    .sort((a, b) => a.ownedFrom.localeCompare(b.ownedFrom));
  return ownerships.flatMap(({ id: resource, ownedFrom, ownedUntil, owner }) => {
    const all = ownerships.filter(({ id }) => id === resource);
    const moment = (kind: ResourceMoment["kind"], at: string): Moment => ({
      kind,
      resource,
      owner,
      at,
      id: `${kind} ${owner.id}`,
    });
    const began = moment(all[0]?.owner !== owner ? "taken_over" : partial ? "owned" : "created", ownedFrom);
    const hasHeir = all.at(-1)?.owner !== owner || owner.tasks.some(({ reason }) => reason === "taken_over");
    return ownedUntil === null || hasHeir ? [began] : [began, moment("gone", ownedUntil)];
  });
}

/** Oldest first. The sort is stable, so moments of one millisecond keep the order of cause and effect. */
export function momentsOf(story: Story): Moment[] {
  const { deliveries, runs } = story;
  const byArrival = deliveries.toSorted((a, b) => a.receivedAt.localeCompare(b.receivedAt));
  return [
    ...byArrival.flatMap((delivery) => momentsOfDelivery(delivery, byArrival)),
    ...byArrival.flatMap(repeatsOf),
    ...runs.toReversed().flatMap((run) => momentsOfRun(run, runs)),
    ...momentsOfResources(story),
  ].sort((a, b) => a.at.localeCompare(b.at));
}

const MOST_IDLE = 5;

/** The deliveries that did nothing and are one of many of their event, such as a pull request's checks. */
export function idleDeliveriesOf({ deliveries }: Story): Set<DeliverySummary> {
  const idle = deliveries.filter(({ decisions, cancelRequests }) => decisions.length + cancelRequests.length === 0);
  const byEvent = Map.groupBy(idle, ({ webhook, event, action }) => `${webhook} ${event} ${action}`);
  return new Set([...byEvent.values()].filter(({ length }) => length > MOST_IDLE).flat());
}

/** A line between two rows of the timeline. Rows count from zero. */
export interface Thread {
  readonly id: string;
  readonly from: number;
  readonly to: number;
}

/** Each delivery's way from its sender. One that is overtaken crosses the one that overtook it. */
export function flightsOf(moments: readonly Moment[]): (Thread & { readonly overtaken: boolean })[] {
  return moments.flatMap((moment, from) => {
    if (moment.kind !== "sent") return [];
    const to = moments.findIndex((other) => other.kind === "arrived" && other.delivery === moment.delivery);
    return { id: moment.id, from, to, overtaken: moment.overtakenBy !== undefined };
  });
}

const MOST_LANES = 6;

/** The run or the resource on whose bar a moment lies. A drop is part of the resource's life, and not of its owner's. */
export function subjectOf(moment: Moment): string | undefined {
  if ("resource" in moment) return moment.resource;
  if (!("run" in moment)) return undefined;
  const isDrop = "task" in moment && moment.task.keepForMs !== null;
  return (isDrop ? moment.run.resource?.id : undefined) ?? moment.run.id;
}

/** A run's or a resource's bar. */
interface Life extends Thread {
  readonly lane: number;
  /** It has not ended, and reaches past the last row. */
  readonly isOpen: boolean;
  /** Absent for a resource. */
  readonly run?: RunView;
}

/** Each resource's life and then each run's, in the first lane that is free. */
export function livesOf(moments: readonly Moment[]): Life[] {
  const lives: Life[] = [];
  function add(id: string, isOpen: boolean, run?: RunView): void {
    const isOwn = (moment: Moment): boolean => subjectOf(moment) === id;
    const [from, to] = [moments.findIndex(isOwn), isOpen ? moments.length : moments.findLastIndex(isOwn)];
    const taken = new Set(lives.filter((other) => other.from <= to && from <= other.to).map(({ lane }) => lane));
    let lane = 0;
    while (taken.has(lane) && lane < MOST_LANES - 1) lane++;
    lives.push({ id, run, from, to, lane, isOpen });
  }
  for (const id of new Set(moments.flatMap((moment) => ("resource" in moment ? moment.resource : [])))) {
    add(id, !moments.some((moment) => moment.kind === "gone" && moment.resource === id));
  }
  for (const run of new Set(moments.flatMap((moment) => ("run" in moment ? moment.run : [])))) {
    add(run.id, run.endedAt === null, run);
  }
  return lives;
}
