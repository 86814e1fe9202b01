import type { Command } from "commander";
import type { WebhookView } from "../../shared/model/api/views.ts";
import { type Columns, printPage, sessionOf } from "../action.ts";
import { time } from "../format.ts";
import { styled } from "../text.ts";

const COLUMNS: Columns<WebhookView> = {
  WEBHOOK: ({ name }) => name,
  KIND: ({ kind }) => kind,
  "LAST DELIVERY": ({ lastDelivery }) => time(lastDelivery?.receivedAt ?? null),
  "LAST HANDSHAKE": ({ lastHandshakeAt }) => time(lastHandshakeAt),
  "LAST REFUSAL": ({ refusals: [last] }) => (last ? styled("red", `${time(last.lastAt)} (${last.reason})`) : null),
};

export function register(program: Command): void {
  program
    .command("webhooks")
    .description("list the app's webhooks, with what each last took and has recently refused")
    .action(async (_options: object, command: Command) => {
      const { api, out } = await sessionOf(command);
      const page = await api.list("/webhooks", {});
      printPage(out, page, COLUMNS, "The app has no webhooks. List one in defineApp({ webhooks }).");
      if (out.isJson) return;
      for (const { name, refusals } of page.items) {
        for (const { atLeast, explanation } of refusals)
          out.note(`${name} refused at least ${atLeast}. ${explanation}`);
      }
    });
}
