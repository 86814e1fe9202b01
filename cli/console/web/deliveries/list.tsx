import type { ComponentChildren, VNode } from "preact";
import { deliveryRequest } from "../../../../shared/model/api/paths.ts";
import { eventName } from "../../../../shared/model/api/summaries.ts";
import type { DeliverySummary, WebhookView } from "../../../../shared/model/api/views.ts";
import { type DeliveryOutcome, OUTCOMES } from "../../../../shared/model/states.ts";
import { post } from "../data/api.ts";
import { words } from "../data/format.ts";
import { useWebhooks } from "../data/lists.ts";
import { dataOf, PACE, useApi } from "../data/live.ts";
import { hrefOf, type Route } from "../data/route.ts";
import { KeyFilter, SelectFilter, TextFilter, WebhookFilter } from "../parts/filters.tsx";
import { Heading, Panel } from "../parts/layout.tsx";
import { Paged } from "../parts/paged.tsx";
import { BulkAction, type Selection, SelectionBar, useSelection } from "../parts/selection.tsx";
import { Empty } from "../parts/states.tsx";
import { GitHubProblems } from "./github-problems.tsx";
import { DeliveryTable, idOf } from "./table.tsx";
import { WebhookTable } from "./webhooks.tsx";

export function DeliveriesPage({
  query: { webhook, key, event, outcome, cursor },
}: Pick<Route, "query">): ComponentChildren {
  // The API refuses an outcome that it does not know, and the page shows why.
  const live = useApi(
    "/deliveries",
    { query: { webhook, key, event, outcome: outcome as DeliveryOutcome | undefined, cursor, limit: 25 } },
    () => PACE.active,
  );
  const webhooks = dataOf(useWebhooks())?.items.filter(({ name }) => name === (webhook ?? name));
  const selection = useSelection(idOf, [webhook, key, event, outcome]);
  const empty = <NoDeliveries filtered={Boolean(key || event || outcome)} webhooks={webhooks} />;
  const health = webhooks && webhooks.length > 0 && (
    <Panel title="Webhooks">
      <WebhookTable webhooks={webhooks} />
    </Panel>
  );
  const isRefusing = webhooks?.some(({ refusals }) => refusals.length > 0);
  return (
    <>
      <Heading title="Deliveries">
        <WebhookFilter value={webhook} />
        <SelectFilter
          label="Outcome"
          name="outcome"
          value={outcome}
          options={OUTCOMES}
          all="All outcomes"
          describe={words}
        />
        <TextFilter label="Event" name="event" value={event} hint="Event, such as pull_request" action="Filter" />
        <KeyFilter value={key} action="Filter" />
      </Heading>
      {isRefusing && health}
      {webhooks?.map((each) => (
        <GitHubProblems key={each.name} webhook={each} />
      ))}
      <div class="panel">
        <SelectionBar selection={selection} items={dataOf(live)?.items ?? []}>
          <BulkReplay selection={selection} />
        </SelectionBar>
        <Paged live={live} what="deliveries" empty={empty}>
          {(deliveries) => <DeliveryTable deliveries={deliveries} selection={selection} />}
        </Paged>
      </div>
      {!isRefusing && health}
    </>
  );
}

function NoDeliveries({
  filtered,
  webhooks,
}: {
  readonly filtered: boolean;
  readonly webhooks?: readonly WebhookView[];
}): VNode {
  if (filtered) {
    return (
      <Empty icon="inbox" title="No delivery matches">
        A key or an event must match in full. <a href={hrefOf(["deliveries"])}>Show all deliveries</a>
      </Empty>
    );
  }
  if (webhooks?.length === 0) {
    return (
      <Empty icon="inbox" title="This app has no webhooks">
        List one under <code>webhooks</code> in <code>defineApp</code>.
      </Empty>
    );
  }
  if (webhooks?.some(({ refusals }) => refusals.length > 0)) {
    return (
      <Empty icon="warning" title="No delivery has got through">
        Requests have been refused, for the reasons above.
      </Empty>
    );
  }
  return (
    <Empty icon="inbox" title="No deliveries yet">
      Point a sender at a webhook, or try <code>belay send {webhooks?.[0]?.name}</code>.
    </Empty>
  );
}

function BulkReplay({ selection }: { readonly selection: Selection<DeliverySummary> }): VNode {
  return (
    <BulkAction
      verb="Replay"
      noun="delivery"
      icon="retry"
      selection={selection}
      // Oldest first, as they came, so that the latest commit is the last to be deployed.
      items={selection.items.toSorted((a, b) => a.receivedAt.localeCompare(b.receivedAt))}
      nameOf={(delivery) => `${eventName(delivery)} ${delivery.key ?? ""} (${delivery.deliveryId})`}
      perform={(delivery) =>
        post("/webhooks/{webhook}/deliveries/{delivery}/replay", {
          ...deliveryRequest(delivery),
          body: { onlyIf: { outcome: delivery.outcome } },
        })
      }
    >
      <p>Each is handled as a redelivery, in its first position and against today's conditions.</p>
    </BulkAction>
  );
}
