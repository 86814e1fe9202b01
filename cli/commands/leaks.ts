import { type Command, Option } from "commander";
import type { QueryOf } from "../../shared/model/api/requests.ts";
import type { LeakView } from "../../shared/model/api/views.ts";
import { BelayError } from "../../shared/model/errors.ts";
import { LEAK_STATUSES } from "../../shared/model/states.ts";
import { id, type Paging, paged, printCursor, sessionOf, taskName } from "../action.ts";
import { status, time } from "../format.ts";
import type { Output } from "../output.ts";
import { styled } from "../text.ts";

export function register(program: Command): void {
  const leaks = program.command("leaks").description("list, retry or resolve work that was not seen to stop");

  paged(leaks.command("list", { isDefault: true }))
    .description("list leaks, newest first")
    .addOption(new Option("--status <status>", "which to list").choices(LEAK_STATUSES).default("open"))
    .allowExcessArguments()
    .action(async ({ limit, ...query }: QueryOf<"/leaks"> & Paging, command: Command) => {
      // As the default, this is also where a misspelt command lands.
      const [word] = command.args;
      if (word !== undefined)
        throw new BelayError("invalid", `There is no \`leaks ${word}\`. Use list, retry or resolve.`);
      const { api, out, suggest } = await sessionOf(command);
      const page = await api.list("/leaks", { query }, limit);
      out.result(page, () => {
        for (const leak of page.items) printLeak(out, leak);
        printCursor(out, page);
        if (page.items.length === 0) out.note(`No ${query.status} leaks.`);
        else if (query.status === "open") {
          out.note(`Try again with ${suggest("leaks", "retry", "LEAK")}.`);
          out.note(`Once you have cleaned up by hand, run ${suggest("leaks", "resolve", "LEAK")}.`);
        }
      });
    });

  leaks
    .command("retry")
    .description("try the stop, teardown or callback again")
    .argument("<leak>", "a leak's id", id)
    .option("--latest", "use the deployed code, not that of the leak's own release")
    .action(async (leakId: string, body: { readonly latest?: boolean }, command: Command) => {
      const { api, out, suggest } = await sessionOf(command);
      const leak = await api.post("/leaks/{leak}/retry", { params: { leak: leakId }, body });
      out.result(leak, () => {
        out.line(`Retrying the leak ${leak.id}.`);
        out.note(`It leaves ${suggest("leaks")} when that works.`);
        if (!leak.isLatest && !body.latest)
          out.note("It runs the code of its own release. Add --latest for the deployed code.");
      });
    });

  leaks
    .command("resolve")
    .description("record that you have dealt with a leak yourself")
    .argument("<leak>", "a leak's id", id)
    .action(async (leakId: string, _options: object, command: Command) => {
      const { api, out } = await sessionOf(command);
      const leak = await api.post("/leaks/{leak}/resolve", { params: { leak: leakId } });
      out.result(leak, () => out.line(`Resolved the leak ${leak.id}.`));
    });
}

/** The handle and the ARN are whole, because they are what someone needs to stop the work by hand. */
export function printLeak(out: Output, leak: LeakView): void {
  out.fields({
    Leak: styled("bold", leak.id),
    Status: status(leak.status, leak.kind),
    Run: `${leak.run} of ${leak.workflow}`,
    Key: leak.key,
    Task: taskName(leak.task, leak.item),
    "Executor id": leak.executorId,
    Handle: leak.handle === null ? null : JSON.stringify(leak.handle),
    "Task ARN": leak.taskArn,
    Error: leak.error,
    Recorded: time(leak.createdAt),
    Retrying: leak.retrying ? "now" : null,
    Retried: time(leak.retriedAt),
    Resolved: leak.resolvedAt && `${time(leak.resolvedAt)}, by ${leak.resolvedBy}`,
  });
  out.line();
}
