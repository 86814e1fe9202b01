import type { ComponentChildren, VNode } from "preact";
import { eventName } from "../../../../shared/model/api/summaries.ts";
import { formatDuration, formatSpan, formatTime, plural } from "../data/format.ts";
import { hrefOf } from "../data/route.ts";
import { WhyNotLink } from "../deliveries/not-started.tsx";
import { outcomeOf } from "../deliveries/table.tsx";
import { kindOf } from "../graph/wording.ts";
import { Icon, type IconName } from "../parts/icon.tsx";
import { DeliveryAnchor, RunLink } from "../parts/links.tsx";
import { LOOKS, Status, type Tone, toneOf } from "../parts/status.tsx";
import { Time } from "../parts/text.tsx";
import { AFTER_STOP, remarkOn, STOP_CAUSES } from "../runs/wording.ts";
import type { DeliveryMoment, Moment, RepeatMoment, ResourceMoment, RunMoment } from "./moments.ts";

const STARTERS = {
  webhook: "",
  operator: "An operator started it.",
  cron: "Its schedule started it.",
  parent: "Its parent run started it.",
} as const;

interface Telling {
  readonly look: readonly [IconName, Tone];
  readonly headline: ComponentChildren;
  readonly detail?: ComponentChildren;
}

export function Row({ moment, lane }: { readonly moment: Moment; readonly lane: number | undefined }): VNode {
  const { look, headline, detail } = tell(moment);
  return (
    <li data-kind={moment.kind} style={{ "--lane": lane === undefined ? 0 : lane + 1 }}>
      <Time at={moment.at} precise />
      <span class="dot" data-tone={look[1]}>
        <Icon name={look[0]} />
      </span>
      <div class="telling">
        <p class="summary">{headline}</p>
        {detail && <p class="muted">{detail}</p>}
      </div>
    </li>
  );
}

function tell(moment: Moment): Telling {
  if ("run" in moment) return tellRun(moment);
  if ("resource" in moment) return tellResource(moment);
  return moment.kind === "repeated" ? tellRepeat(moment) : tellDelivery(moment);
}

function tellRepeat({ delivery, replayedBy, paused }: RepeatMoment): Telling {
  return {
    look: ["retry", "busy"],
    headline: (
      <span>
        <DeliveryAnchor to={delivery}>{eventName(delivery)}</DeliveryAnchor>{" "}
        {replayedBy === null ? "arrived again" : `was replayed by ${replayedBy}`}
      </span>
    ),
    detail: [
      paused.length > 0 && `Until then, the pause of ${paused.join(" and ")} had held it.`,
      `In the order of deliveries, it still counts as having arrived at ${formatTime(delivery.receivedAt)}.`,
    ]
      .filter(Boolean)
      .join(" "),
  };
}

function tellDelivery({ kind, delivery, overtakenBy, tiedWith }: DeliveryMoment): Telling {
  const { sentAt, receivedAt, webhook, redeliveries } = delivery;
  const outcome = outcomeOf(delivery);
  const name = (
    <span>
      <DeliveryAnchor to={delivery}>{eventName(delivery)}</DeliveryAnchor> {kind}
    </span>
  );
  if (kind === "sent") return { look: ["send", overtakenBy ? "warn" : "quiet"], headline: name };
  const delay = Date.parse(receivedAt) - Date.parse(sentAt ?? receivedAt);
  return {
    look: ["inbox", overtakenBy ? "warn" : toneOf(outcome)],
    headline: (
      <>
        {name} <Status of={outcome} /> {overtakenBy && <Status of="overtaken" />}{" "}
        <span class="muted">at {webhook}</span> <WhyNotLink delivery={delivery} />
      </>
    ),
    detail: [
      overtakenBy && `It took ${formatDuration(delay)}, and ${eventName(overtakenBy)}, sent later, got here first.`,
      tiedWith && `It has the same sender's time as ${eventName(tiedWith)}, so the order of arrival decides.`,
      delivery.explanation,
      redeliveries > 0 &&
        `That includes its ${redeliveries === 1 ? "replay or redelivery" : `${redeliveries} replays or redeliveries`}.`,
      delay < -1_000 && `The sender's clock was at least ${formatDuration(-delay)} fast.`,
      delivery.timeNote ?? (sentAt === null && "It carries no sender's time, so its arrival decides its place."),
    ]
      .filter(Boolean)
      .join(" "),
  };
}

function tellResource({ kind, resource, owner }: ResourceMoment): Telling {
  const change = { created: "created by", owned: "owned by", taken_over: "taken over by", gone: "is gone" }[kind];
  const isUp = kind !== "gone" && owner.resource?.ownedUntil === null;
  const name = <code>{resource}</code>;
  return {
    look: kind === "gone" ? ["minus", "parked"] : LOOKS.kept,
    headline: (
      <span>
        Resource{" "}
        {isUp ? <a href={hrefOf(["resources"], { workflow: owner.workflow, key: owner.key })}>{name}</a> : name}{" "}
        {change}
        {kind !== "gone" && (
          <>
            {" run "}
            <RunLink id={owner.id} />
          </>
        )}
      </span>
    ),
    detail: isUp && "It is still up.",
  };
}

function tellRun(moment: RunMoment): Telling {
  const { run } = moment;
  const about = (what: string, status?: VNode): VNode => (
    <>
      <span>
        Run <RunLink id={run.id} /> {what}
      </span>{" "}
      {status}
    </>
  );
  switch (moment.kind) {
    case "queued":
      return {
        look: ["play", "busy"],
        headline:
          run.endedAt === null && run.state !== "queued"
            ? about(`of ${run.workflow} queued, and is now`, <Status of={run.state} />)
            : about(`of ${run.workflow} queued`),
        detail: [STARTERS[run.startedBy], run.blockedBy === null ? "" : `It waits behind run ${run.blockedBy}.`]
          .join(" ")
          .trim(),
      };
    case "started":
      return {
        look: LOOKS.running,
        headline: about("started"),
        detail: `It was queued for ${formatSpan({ startedAt: run.createdAt, endedAt: run.startedAt })}.`,
      };
    case "told_to_stop":
      return { look: ["stop", "halt"], headline: about("told to stop"), detail: run.note ?? remarkOn(run) };
    case "ended":
      return {
        look: LOOKS[run.state],
        headline: about("ended", <Status of={run.state} />),
        detail:
          run.tasks.every((task) => task.attempts.every(({ startedAt }) => startedAt === null)) && "No task started.",
      };
    case "ended_before":
      return {
        look: LOOKS[moment.ending.state],
        headline: about("ended", <Status of={moment.ending.state} />),
        detail: moment.ending.note,
      };
    case "reopened":
      return { look: LOOKS.retrying, headline: about("was reopened by a clear or a retry") };
    case "resumed":
    case "stop":
    case "fan_out_stop":
    case "teardown":
      return tellTask(moment);
  }
}

function tellTask(moment: Extract<RunMoment, { readonly task: object }>): Telling {
  const { kind, run, task } = moment;
  const attempt = "attempt" in moment ? moment.attempt : task.attempts.at(-1);
  const link = <a href={hrefOf(["runs", run.id], { task: task.id, attempt: attempt?.number })}>{task.id}</a>;
  const leak = attempt?.leaked && <Status of="leaked" />;
  if (kind === "resumed")
    return { look: LOOKS.resumed, headline: <span>Wait {link} got its delivery, and the run went on</span> };
  if (kind === "fan_out_stop") {
    return {
      look: LOOKS[task.state],
      headline: (
        <>
          <span>
            Task {link} {task.endedAt === null ? "is stopping" : "stopped"}
          </span>{" "}
          <span class="muted">a fan-out of {plural(task.items?.total ?? 0, "item")}</span>
        </>
      ),
    };
  }
  if (kind === "teardown" || !attempt?.stop) {
    return {
      look: LOOKS[task.state],
      headline: (
        <>
          <span>
            {kindOf(task)} {link}
          </span>{" "}
          <Status of={task.state} plain /> <span class="muted">{formatSpan(task)}</span> {leak}
        </>
      ),
    };
  }
  const outcome = attempt.endedAt === null ? "is stopping" : attempt.leaked ? "was not seen to stop" : "stopped";
  const took = formatSpan({ startedAt: attempt.stop.at, endedAt: attempt.endedAt });
  return {
    look: LOOKS[attempt.state],
    detail: attempt.afterStop && attempt.afterStop !== "ended" && `${AFTER_STOP[attempt.afterStop]}.`,
    headline: (
      <>
        <span>
          Task {link} {outcome}
        </span>{" "}
        <span class="muted">
          {attempt.endedAt === attempt.stop.at ? "at once" : took} after {STOP_CAUSES[attempt.stop.cause]}
        </span>{" "}
        {leak}
      </>
    ),
  };
}
