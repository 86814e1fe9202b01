import type { ComponentChildren, VNode } from "preact";
import { deliveryRequest } from "../../../../shared/model/api/paths.ts";
import { eventName } from "../../../../shared/model/api/summaries.ts";
import type { DecisionView, DeliveryLink, DeliveryView } from "../../../../shared/model/api/views.ts";
import { post } from "../data/api.ts";
import { words } from "../data/format.ts";
import { PACE, useApi } from "../data/live.ts";
import { hrefOf } from "../data/route.ts";
import { Action } from "../parts/action.tsx";
import { JsonTree } from "../parts/json-tree.tsx";
import { Callout, Fact, Heading, Panel, Table } from "../parts/layout.tsx";
import { KeyLink, RunLink, WorkflowLink } from "../parts/links.tsx";
import { Empty, Loaded } from "../parts/states.tsx";
import { Status, StatusCallout } from "../parts/status.tsx";
import { CopyButton, Id, None, Time } from "../parts/text.tsx";
import { CancelRequests } from "./cancel-requests.tsx";
import { NotStarted } from "./not-started.tsx";
import { outcomeOf } from "./table.tsx";

const DECISIONS: Readonly<Record<DecisionView["decision"], string>> = {
  started: "It matched a start condition.",
  skipped: "Another run held the key, so this one was dropped.",
  paused: "It matched, but the workflow was paused. Replay it after unpausing.",
  already_ended:
    "It matched, but what it is about is already closed or deleted, so nothing would have cancelled the run.",
  other_team: "It matched, but the workflow and the webhook belong to different teams.",
  removed: "It matched, but the workflow is no longer deployed.",
  cancel_requested: "It matched a cancel condition. Its request, below, says what it reached.",
  no_key: "It matched a cancel condition, but without a key it cancels nothing.",
  resumed: "A task was waiting for it.",
};

export function DeliveryPage(link: DeliveryLink): ComponentChildren {
  // Each read carries the payload, which can be megabytes.
  const live = useApi("/webhooks/{webhook}/deliveries/{delivery}", deliveryRequest(link), ({ appliedAt }) =>
    appliedAt === null ? PACE.active : PACE.settled,
  );
  const trail = (
    <>
      <a href={hrefOf(["deliveries"], { webhook: link.webhook })}>Deliveries</a> /{" "}
      <Id what="delivery id" value={link.deliveryId} />
    </>
  );
  const gone = (
    <Empty icon="clock" title="This delivery is gone">
      It is past retention, or the webhook never had a delivery with this id.
    </Empty>
  );

  async function replay(): Promise<string> {
    const { outcome } = await post("/webhooks/{webhook}/deliveries/{delivery}/replay", deliveryRequest(link));
    return outcome === "duplicate"
      ? "Replayed. It had already started or resumed a run, and does not again."
      : `Replayed: ${words(outcome)}.`;
  }

  return (
    <>
      {live.kind !== "ready" && <Heading title="Delivery" trail={trail} />}
      <Loaded live={live} what="the delivery" missing={gone}>
        {(delivery) => (
          <>
            <Heading title={eventName(delivery)} trail={trail} status={<Status of={outcomeOf(delivery)} />}>
              <Action label="Replay" icon="retry" question="Replay this delivery?" perform={replay}>
                <p>
                  It is handled as a redelivery, in its first position and against today's conditions. Cancel requests
                  that failed are tried again.
                </p>
              </Action>
            </Heading>
            <Delivery delivery={delivery} />
          </>
        )}
      </Loaded>
    </>
  );
}

function Delivery({ delivery }: { readonly delivery: DeliveryView }): ComponentChildren {
  const { sentAt, appliedAt, payload } = delivery;
  return (
    <>
      <dl class="facts">
        <Fact name="Key">
          <KeyLink value={delivery.key} />
        </Fact>
        <Fact name="Webhook">{delivery.webhook}</Fact>
        <Fact name="Sender's time">{sentAt ? <Time at={sentAt} precise /> : <None />}</Fact>
        <Fact name="Arrived">
          <Time at={delivery.receivedAt} precise />
        </Fact>
        <Fact name="Applied">{appliedAt ? <Time at={appliedAt} precise /> : <None>Not yet</None>}</Fact>
        <Fact name="Redeliveries">{delivery.redeliveries}</Fact>
      </dl>
      <StatusCallout of={outcomeOf(delivery)}>{delivery.explanation}</StatusCallout>
      {delivery.timeNote && (
        <Callout icon="clock" tone="warn">
          {delivery.timeNote}
        </Callout>
      )}
      {delivery.decisions.length > 0 && <Decisions delivery={delivery} />}
      {delivery.cancelRequests.length > 0 && <CancelRequests delivery={delivery} />}
      {delivery.notStarted.length > 0 && <NotStarted answers={delivery.notStarted} />}
      <Panel title="Payload" tools={<CopyButton what="payload" text={() => JSON.stringify(payload, null, 2)} />}>
        <JsonTree label="Payload JSON" value={payload} />
      </Panel>
    </>
  );
}

function Decisions({ delivery: { decisions, goneRuns } }: { readonly delivery: DeliveryView }): VNode {
  return (
    <Panel title="Decisions">
      <Table label="Decisions" columns={["Workflow", "Decision", "Run", "Why"]}>
        {decisions.map(({ workflow, decision, run }) => (
          <tr key={`${workflow} ${decision} ${run}`}>
            <th scope="row">
              <WorkflowLink id={workflow} />
            </th>
            <td>
              <Status of={decision} />
            </td>
            <td>{run && <RunLink id={run} gone={goneRuns.includes(run)} />}</td>
            <td class="prose wide muted">{DECISIONS[decision]}</td>
          </tr>
        ))}
      </Table>
    </Panel>
  );
}
