import type { VNode } from "preact";
import { eventName } from "../../../../shared/model/api/summaries.ts";
import type { DeliverySummary } from "../../../../shared/model/api/views.ts";
import type { DeliveryOutcome } from "../../../../shared/model/states.ts";
import { Table } from "../parts/layout.tsx";
import { DeliveryAnchor, KeyLink } from "../parts/links.tsx";
import { type Selection, Tick } from "../parts/selection.tsx";
import { Status } from "../parts/status.tsx";
import { Name, Time } from "../parts/text.tsx";
import { WhyNotLink } from "./not-started.tsx";

/** A delivery that a pause held is also kept for waits, as `early`. The pause is what a person needs to see. */
export function outcomeOf({ outcome, decisions }: DeliverySummary): DeliveryOutcome {
  const isIdle = outcome === "early" || outcome === "expired";
  return isIdle && decisions.some(({ decision }) => decision === "paused") ? "workflow_paused" : outcome;
}

export function idOf({ webhook, deliveryId }: DeliverySummary): string {
  return `${webhook} ${deliveryId}`;
}

interface TableProps {
  readonly deliveries: readonly DeliverySummary[];
  readonly selection?: Selection<DeliverySummary>;
}

export function DeliveryTable({ deliveries, selection }: TableProps): VNode {
  return (
    <Table label="Deliveries" columns={["Event", "Key", "Webhook", "Arrived", "Outcome", "What it did"]}>
      {deliveries.map((delivery) => (
        <tr key={idOf(delivery)}>
          <th scope="row">
            {selection && <Tick selection={selection} items={[delivery]} label={`Select ${delivery.deliveryId}`} />}
            <DeliveryAnchor to={delivery}>{eventName(delivery)}</DeliveryAnchor>
          </th>
          <td class="plain">
            <KeyLink value={delivery.key} />
          </td>
          <td class="muted">
            <Name text={delivery.webhook} />
          </td>
          <td class="muted">
            <Time at={delivery.receivedAt} />
          </td>
          <td>
            <Status of={outcomeOf(delivery)} />
          </td>
          <td class="prose half">
            {delivery.explanation} <WhyNotLink delivery={delivery} />
            {delivery.cancelRequests
              .filter(({ status }) => status !== "applied")
              .map((request) => (
                <div key={request.workflow}>
                  Cancel request for {request.workflow}: <Status of={request.status} plain />
                </div>
              ))}
          </td>
        </tr>
      ))}
    </Table>
  );
}
