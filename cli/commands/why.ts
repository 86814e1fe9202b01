import type { Command } from "commander";
import type { QueryOf } from "../../shared/model/api/requests.ts";
import { eventName } from "../../shared/model/api/summaries.ts";
import type { WhyAnswer } from "../../shared/model/api/views.ts";
import { id, sessionOf } from "../action.ts";
import { time } from "../format.ts";
import { styled, type Text } from "../text.ts";

type Options = QueryOf<"/runs/{run}/why">;

export function register(program: Command): void {
  program
    .command("why")
    .description("explain why a delivery did or did not cancel a run")
    .argument("<run>", "a run's id", id)
    .option("--delivery <id>", "the delivery to ask about (default: those on the run's key)")
    .option("--webhook <name>", "the delivery's webhook, if two have that id", id)
    .action(async (runId: string, options: Options, command: Command) => {
      const { api, out } = await sessionOf(command);
      const why = await api.get("/runs/{run}/why", { params: { run: runId }, query: options });
      out.result(why, () => {
        // An explanation that starts with "Cancelled" needs no verdict before it.
        if (why.cancelled && why.explanation.startsWith("Cancelled ")) out.line(styled("magenta", why.explanation));
        else out.line(verdict(why), why.explanation);
        if (options.delivery !== undefined) return;
        for (const delivery of why.deliveries) {
          out.line();
          out.line(
            styled("dim", time(delivery.receivedAt) ?? ""),
            styled("bold", eventName(delivery)),
            delivery.deliveryId,
          );
          out.line(" ", styled(delivery.cancelled ? "magenta" : "yellow", `${delivery.code}:`), delivery.explanation);
        }
      });
    });
}

function verdict({ cancelled, code }: WhyAnswer): Text {
  return cancelled ? styled("magenta", "Cancelled.") : styled("bold", `Not cancelled (${code}).`);
}
