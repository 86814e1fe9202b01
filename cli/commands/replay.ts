import type { Command } from "commander";
import { deliveryRequest } from "../../shared/model/api/paths.ts";
import { eventName } from "../../shared/model/api/summaries.ts";
import { id, type Session, sessionOf } from "../action.ts";
import { type Confirming, confirmed, inBulk, type Match, pagesOf } from "../bulk.ts";
import { checkedFilter, type DeliveryFilter, deliveryFilters, requireOneOrFilter } from "../filters.ts";
import { status } from "../format.ts";

const ROUTE = "/webhooks/{webhook}/deliveries/{delivery}/replay";

type Options = DeliveryFilter & Confirming;

export function register(program: Command): void {
  confirmed(deliveryFilters(program.command("replay")))
    .description("process a stored delivery, or all that match, as if sent again, and retry failed cancel requests")
    .argument("[webhook]", "a webhook's name", id)
    .argument("[delivery]", "a delivery's id")
    .action(async (webhook: string | undefined, deliveryId: string | undefined, options: Options, command: Command) => {
      const { dryRun, yes, ...filter } = options;
      requireOneOrFilter("delivery after its webhook", deliveryId, filter, dryRun);
      const session = await sessionOf(command);
      if (webhook === undefined || deliveryId === undefined) {
        return replayAll(session, await checkedFilter(session, { ...filter, webhook }), options);
      }
      const { api, out, suggest } = session;
      const receipt = await api.post(ROUTE, deliveryRequest({ webhook, deliveryId }));
      out.result(receipt, () => {
        out.line(`Replayed ${receipt.deliveryId}:`, status(receipt.outcome));
        out.note(`See what it did with ${suggest("deliveries", webhook, receipt.deliveryId)}.`);
      });
    });
}

/** Newest first. */
async function* matchingDeliveries(
  { api }: Session,
  filter: DeliveryFilter,
): AsyncIterable<(Match & { readonly webhook: string })[]> {
  for await (const deliveries of pagesOf((paging) => api.get("/deliveries", { query: { ...filter, ...paging } }))) {
    yield deliveries.map((delivery) => ({
      id: delivery.deliveryId,
      webhook: delivery.webhook,
      about: [delivery.webhook, eventName(delivery), delivery.key].filter(Boolean).join(" "),
    }));
  }
}

/** In the order in which they came, so that a key's runs start in that order too. */
async function replayAll(session: Session, filter: DeliveryFilter, confirming: Confirming): Promise<void> {
  const { api } = session;
  const body = { onlyIf: { outcome: filter.outcome } };
  await inBulk(
    session,
    {
      verb: "Replay",
      done: "Replayed",
      nouns: ["delivery", "deliveries"],
      matches: matchingDeliveries(session, filter),
      order: (newestFirst) => newestFirst.backwards(),
      atOnce: 1,
      act: ({ id: deliveryId, webhook }) => api.post(ROUTE, { ...deliveryRequest({ webhook, deliveryId }), body }),
    },
    confirming,
  );
}
