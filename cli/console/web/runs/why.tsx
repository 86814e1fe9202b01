import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { eventName } from "../../../../shared/model/api/summaries.ts";
import type { RunView, WhyView } from "../../../../shared/model/api/views.ts";
import { runHasEnded } from "../../../../shared/model/states.ts";
import { PACE, useApi } from "../data/live.ts";
import { hrefOf, type Route } from "../data/route.ts";
import { TextFilter, WebhookFilter } from "../parts/filters.tsx";
import { Panel } from "../parts/layout.tsx";
import { DeliveryAnchor } from "../parts/links.tsx";
import { Loaded } from "../parts/states.tsx";
import { Status } from "../parts/status.tsx";
import { More, Sentence, Time } from "../parts/text.tsx";

export function Why({ run, query: { delivery, webhook } }: Pick<Route, "query"> & { readonly run: RunView }): VNode {
  const pace = (): number => (runHasEnded(run.state) ? PACE.settled : PACE.steady);
  const live = useApi(
    "/runs/{run}/why",
    { params: { run: run.id }, query: { delivery, webhook: delivery && webhook } },
    pace,
  );
  const cancelled = run.state === "cancelled" || run.reason === "cancelled" || run.cause !== null;
  return (
    <Panel
      title={cancelled ? "Why was this cancelled?" : "Why was this not cancelled?"}
      tools={run.key !== null && <a href={hrefOf(["keys"], { key: run.key })}>See the key's story</a>}
    >
      <Loaded live={live} what="the answer">
        {(why) => <Answers why={why} />}
      </Loaded>
      <div class="part">
        <TextFilter
          label="Delivery id"
          name="delivery"
          value={delivery}
          hint="Ask about a delivery by its id"
          action="Ask"
        />
        {/* Two webhooks can each have a delivery with that id. */}
        {delivery && (webhook || (live.kind === "failed" && live.status === 400)) && <WebhookFilter value={webhook} />}
      </div>
    </Panel>
  );
}

const STEP = 4;

function Answers({ why }: { readonly why: WhyView }): VNode {
  const [shown, setShown] = useState(STEP);
  // First the delivery that the explanation is about, then those that cancelled the run, then those that could have.
  const weightOf = ({ webhook, deliveryId, cancelled, couldCancel }: WhyView["deliveries"][number]): number =>
    webhook === why.leading?.webhook && deliveryId === why.leading.deliveryId
      ? 3
      : Number(cancelled) + Number(couldCancel);
  const answers = why.deliveries.toSorted((a, b) => weightOf(b) - weightOf(a)).slice(0, shown);
  return (
    <>
      <p class="part">
        <span>
          <Sentence text={why.explanation} />
        </span>
      </p>
      {answers.map((answer) => (
        <div class="part verdict" key={`${answer.webhook} ${answer.deliveryId}`}>
          <p class="summary">
            <DeliveryAnchor to={answer}>{eventName(answer)}</DeliveryAnchor>
            <span class="muted">
              <Time at={answer.receivedAt} />
            </span>
            <Status of={answer.cancelled ? "cancelled_it" : "did_not_cancel_it"} plain />
          </p>
          {answer.explanation !== why.explanation && (
            <p class="muted">
              <Sentence text={answer.explanation} />
            </p>
          )}
        </div>
      ))}
      {answers.length < why.deliveries.length && (
        <p class="part">
          <More hidden={why.deliveries.length - answers.length} unit="deliveries" onClick={() => setShown(Infinity)} />
        </p>
      )}
    </>
  );
}
