import type { Command } from "commander";
import type { BodyOf } from "../../shared/model/api/requests.ts";
import type { ApprovalView } from "../../shared/model/api/views.ts";
import {
  type Columns,
  id,
  type Paging,
  paged,
  printChange,
  printPage,
  sessionOf,
  taskName,
  wholeNumber,
} from "../action.ts";
import { time } from "../format.ts";

type Options = BodyOf<"/runs/{run}/tasks/{task}/approve">;

const COLUMNS: Columns<ApprovalView> = {
  RUN: ({ run }) => run,
  WORKFLOW: ({ workflow }) => workflow,
  TASK: ({ task, item }) => (item === null ? task : `${task} --item ${item}`),
  KEY: ({ key }) => key,
  "TIMES OUT": ({ timesOutAt }) => time(timesOutAt),
  MESSAGE: ({ message }) => message?.split("\n", 1)[0] ?? null,
};

const VERBS = [
  { verb: "approve", done: "Approved", description: "approve a task that waits for a decision" },
  { verb: "reject", done: "Rejected", description: "reject a task that waits for a decision, which fails it" },
] as const;

export function register(program: Command): void {
  paged(program.command("approvals"))
    .description("list the tasks that wait for a decision")
    .action(async ({ limit, ...query }: Paging, command: Command) => {
      const { api, out } = await sessionOf(command);
      printPage(out, await api.list("/approvals", { query }, limit), COLUMNS, "Nothing waits for a decision.");
    });

  for (const { verb, done, description } of VERBS) {
    program
      .command(verb)
      .description(description)
      .argument("<run>", "a run's id", id)
      .argument("<task>", "one of its approvals", id)
      .option("--note <text>", "why, which is kept beside your name")
      .option("--item <index>", "the item of a fan-out, from 0", wholeNumber(0))
      .option("--attempt <number>", "refuse if the task has asked again since this attempt", wholeNumber(1))
      .action(async (runId: string, task: string, body: Options, command: Command) => {
        const session = await sessionOf(command);
        const run = await session.api.post(`/runs/{run}/tasks/{task}/${verb}`, { params: { run: runId, task }, body });
        printChange(session, run, `${done} ${taskName(task, body.item)}.`);
      });
  }
}
