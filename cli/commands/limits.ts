import type { Command } from "commander";
import type { LimitView, TicketView } from "../../shared/model/api/views.ts";
import { period } from "../../shared/model/period.ts";
import { printTable, sessionOf, taskName } from "../action.ts";
import { time } from "../format.ts";
import type { Output } from "../output.ts";
import { styled, type Text } from "../text.ts";

export function register(program: Command): void {
  program
    .command("limits")
    .description("list the limits, with who holds a place and who waits")
    .action(async (_options: object, command: Command) => {
      const { api, out } = await sessionOf(command);
      const page = await api.list("/limits", {});
      out.result(page, () => {
        if (page.items.length === 0) out.note("The app has no limits. A task takes one with its `limit` option.");
        for (const [index, limit] of page.items.entries()) {
          if (index > 0) out.line();
          printLimit(out, limit);
        }
      });
    });
}

function printLimit(out: Output, limit: LimitView): void {
  const { name, max, starts, perMs, holders, waiting, waitingOmitted } = limit;
  const facts = [
    max !== null && `${holders.length} of ${max} places taken`,
    perMs !== null && `${starts} starts in any ${period(perMs)}`,
    `${waitingOmitted ? "more than " : ""}${waiting.length} waiting`,
    !limit.isDeployed && "no longer deployed",
  ];
  out.line(styled("bold", `${name}:`), facts.filter(Boolean).join(", "));
  const rows: (TicketView & { readonly turn: Text })[] = [
    ...holders.map((ticket) => ({ ...ticket, turn: styled("green", "holds") })),
    ...waiting.map((ticket, index) => ({ ...ticket, turn: styled("yellow", `waits (${index + 1})`) })),
  ];
  if (rows.length === 0) return;
  printTable(out, rows, {
    PLACE: (row) => row.turn,
    RUN: (row) => row.run,
    WORKFLOW: (row) => row.workflow,
    TASK: (row) => taskName(row.task, row.item),
    SINCE: (row) => time(row.since),
    KEY: (row) => row.key,
  });
}
