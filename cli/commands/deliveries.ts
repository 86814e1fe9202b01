import type { Command } from "commander";
import type { Api } from "../../infra/client/api.ts";
import { deliveryRequest } from "../../shared/model/api/paths.ts";
import type { QueryOf } from "../../shared/model/api/requests.ts";
import { eventName } from "../../shared/model/api/summaries.ts";
import type { CancelRequestView, DeliverySummary, DeliveryView } from "../../shared/model/api/views.ts";
import { BelayError } from "../../shared/model/errors.ts";
import { type Columns, id, type Paging, paged, printPage, printTable, sessionOf } from "../action.ts";
import { deliveryFilters, withExactKey } from "../filters.ts";
import { status, time } from "../format.ts";
import type { Output } from "../output.ts";
import { styled } from "../text.ts";

type Options = QueryOf<"/deliveries"> & Paging;

const COLUMNS: Columns<DeliverySummary> = {
  DELIVERY: (delivery) => delivery.deliveryId,
  RECEIVED: (delivery) => time(delivery.receivedAt),
  EVENT: eventName,
  OUTCOME: ({ outcome, cancelRequests }) =>
    cancelRequests.some((request) => request.status === "failed") ? status("failed", outcome) : status(outcome),
  KEY: (delivery) => delivery.key,
};

export const DELIVERY_COLUMNS: Columns<DeliverySummary> = { WEBHOOK: (delivery) => delivery.webhook, ...COLUMNS };

export function register(program: Command): void {
  paged(deliveryFilters(program.command("deliveries")))
    .description("list deliveries, newest first, or show what one of them did and why it started nothing else")
    .argument("[webhook]", "a webhook's name (default: all of them)", id)
    .argument("[delivery]", "a delivery's id")
    .action(async (first: string | undefined, second: string | undefined, options: Options, command: Command) => {
      const session = await sessionOf(command);
      const { api, out, suggest } = session;
      const [webhook, deliveryId] = await withWebhook(api, first, second);
      if (webhook !== undefined && deliveryId !== undefined) {
        const delivery = await api.get(
          "/webhooks/{webhook}/deliveries/{delivery}",
          deliveryRequest({ webhook, deliveryId }),
        );
        return out.result(delivery, () => printDelivery(out, delivery));
      }
      const { limit, ...filter } = options;
      const page = await api.list("/deliveries", { query: await withExactKey(session, { ...filter, webhook }) }, limit);
      const none = `No deliveries yet. ${suggest("webhooks")} shows any that were refused, and ${suggest("send", "--help")} how to send one.`;
      const columns = webhook === undefined ? DELIVERY_COLUMNS : COLUMNS;
      printPage(out, page, columns, Object.keys(filter).length > 0 ? "No deliveries match." : none);
    });
}

/** A lone word that is not a webhook's name is a delivery's id. */
async function withWebhook(api: Api, first?: string, second?: string): Promise<[string?, string?]> {
  if (first === undefined || second !== undefined) return [first, second];
  const names = (await api.list("/webhooks", {})).items.map((webhook) => webhook.name);
  if (names.includes(first)) return [first];
  const found = (await api.list("/deliveries", { query: { id: first } })).items.map(({ webhook }) => webhook);
  if (found.length === 1) return [found[0], first];
  if (found.length > 1)
    throw new BelayError("invalid", `${found.join(" and ")} each have a delivery ${first}. Name the webhook first.`);
  throw new BelayError(
    "not_found",
    `There is no webhook ${first}, and no delivery with that id. The webhooks are: ${names.join(", ") || "none"}.`,
  );
}

function printDelivery(out: Output, delivery: DeliveryView): void {
  const run = (runId: string): string => (delivery.goneRuns.includes(runId) ? `${runId} (gone)` : runId);
  const reached = ({ result }: CancelRequestView): string =>
    [
      ...result.runs.map(run),
      ...result.tasks.map((task) => `${task.task} of ${run(task.run)}`),
      ...(result.resource === null ? [] : [`the drop of resource ${result.resource}`]),
    ].join(", ");
  const replay = delivery.repeats.findLast(({ replayedBy }) => replayedBy !== null);
  out.fields({
    Delivery: styled("bold", delivery.deliveryId),
    Webhook: delivery.webhook,
    Event: eventName(delivery),
    Key: delivery.key,
    Outcome: status(delivery.outcome),
    "": delivery.explanation,
    Sent: time(delivery.sentAt),
    "Time note": delivery.timeNote,
    Received: time(delivery.receivedAt),
    Applied: time(delivery.appliedAt) ?? "not yet",
    Redeliveries: delivery.redeliveries || null,
    "Last replay": replay ? `${time(replay.at)}, by ${replay.replayedBy}` : null,
  });
  if (delivery.decisions.length > 0) {
    out.line();
    printTable(out, delivery.decisions, {
      WORKFLOW: (decision) => decision.workflow,
      DECISION: (decision) => decision.decision,
      RUN: (decision) => decision.run && run(decision.run),
    });
  }
  if (delivery.cancelRequests.length > 0) {
    out.line();
    printTable(out, delivery.cancelRequests, {
      "CANCEL REQUEST": (request) => request.workflow,
      TARGETS: ({ targets }) => [...(targets.run ? ["the run"] : []), ...targets.tasks].join(", "),
      STATUS: (request) => status(request.status),
      APPLIED: (request) => time(request.appliedAt),
      RESULT: (request) => request.result.error ?? (reached(request) || "reached nothing"),
    });
  }
  if (delivery.notStarted.length > 0) {
    out.line();
    printTable(out, delivery.notStarted, {
      "NOT STARTED": ({ workflow }) => workflow,
      WHY: ({ explanation }) => explanation,
    });
  }
  out.note("\nAdd --json for its payload.");
}
