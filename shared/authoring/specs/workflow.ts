import type { StandardSchemaV1 } from "@standard-schema/spec";
import { Cron } from "croner";
import { findCycle, graphOf } from "../../model/app/graph.ts";
import { CALLBACK_NAMES, CONCURRENCIES, type TaskSpec, type WorkflowSpec } from "../../model/app/manifest.ts";
import { messageOf } from "../../model/errors.ts";
import { LIMITS } from "../../model/limits.ts";
import type { WorkflowDefinition } from "../definition.ts";
import { readConditions } from "./conditions.ts";
import { readReports } from "./github.ts";
import { inputFieldsOf } from "./input-fields.ts";
import { withKeeping } from "./keeping.ts";
import { type Reader, show } from "./reader.ts";
import { readTask, type Surroundings } from "./task.ts";

function isTimezone(value: unknown): value is string {
  try {
    return typeof value === "string" && Boolean(new Intl.DateTimeFormat("en", { timeZone: value }));
  } catch {
    return false;
  }
}

function scheduleFault(schedule: string): string | undefined {
  const fields = schedule.split(" ").length;
  if (fields !== 5) return `It has ${fields} ${fields === 1 ? "field" : "fields"}`;
  try {
    return new Cron(schedule, { timezone: "UTC" }).nextRun() ? undefined : "That day never comes";
  } catch (error) {
    return messageOf(error).replace(/^CronPattern: |\.$/g, "");
  }
}

function readCron(workflow: Reader): WorkflowSpec["cron"] {
  const reader = workflow.object("cron", '{ schedule: "0 3 * * *", timezone: "UTC" }');
  if (!reader) return undefined;
  reader.require("schedule", '"0 3 * * *"');
  const schedule = reader.text("schedule")?.trim().replace(/\s+/g, " ");
  const timezone = reader.check("timezone", 'an IANA name, such as "Europe/Paris"', isTimezone) ?? "UTC";
  const fault = schedule && scheduleFault(schedule);
  if (fault) {
    reader.mistake(
      `\`schedule\` is ${show(schedule)}. ${fault}. Write minute, hour, day of the month, month and day of the week, as in "0 3 * * 1-5".`,
    );
  }
  reader.finish();
  return { schedule: schedule ?? "", timezone };
}

function readFormerly(workflow: Reader): string[] | undefined {
  const names = new Set<unknown>();
  for (const name of workflow.list("formerly")) workflow.within(`formerly ${show(name)}`, {}).id(name, names);
  if (names.size > LIMITS.formerNames) {
    workflow.mistake(
      `\`formerly\` has ${names.size} names, and the limit is ${LIMITS.formerNames}. Remove those that have no runs left.`,
    );
  }
  return names.size > 0 ? [...names].map(String) : undefined;
}

function needsValue(schema: StandardSchemaV1): boolean {
  return [undefined, {}].every((nothing) => {
    const result = schema["~standard"].validate(nothing);
    return "issues" in result && result.issues !== undefined;
  });
}

function readTasks(workflow: Reader, definition: WorkflowDefinition, app: Omit<Surroundings, "earlier">): TaskSpec[] {
  const count = definition.tasks.length;
  if (count === 0) workflow.mistake('it has no tasks. Add one, as in `wf.task("hello", { run: … })`.');
  if (count > LIMITS.tasks) {
    workflow.mistake(`it has ${count} tasks, and the limit is ${LIMITS.tasks}. Use \`each\` for repeated work.`);
  }
  const ids = new Set<unknown>();
  const earlier = new Set<unknown>();
  const tasks = definition.tasks.map((task) => {
    const reader = workflow.within(`task ${show(task.id)}`, task.options);
    reader.id(task.id, ids);
    const spec = readTask(reader, task, { ...app, earlier });
    earlier.add(task);
    return spec;
  });
  const cycle = ids.size === count ? findCycle(graphOf({ tasks })) : undefined;
  if (cycle) {
    workflow.mistake(
      `these tasks wait for each other: ${cycle.join(" → ")}. A teardown waits for everything downstream of its setup, so remove one \`after\` in this loop.`,
    );
  }
  return tasks;
}

export function readWorkflow(
  reader: Reader,
  definition: WorkflowDefinition,
  app: Omit<Surroundings, "earlier">,
): WorkflowSpec {
  const input = reader.schema("input");
  const cron = readCron(reader);
  if (cron && input && needsValue(input)) {
    reader.mistake(
      "a scheduled run has no input, but `input` requires one. Make its fields optional, or remove `cron`.",
    );
  }
  const options = {
    id: definition.id,
    formerly: readFormerly(reader),
    team: reader.text("team"),
    on: readConditions(reader, "on"),
    cancelOn: readConditions(reader, "cancelOn"),
    hasInput: input !== undefined,
    inputFields: input && inputFieldsOf(input),
    inputKey: reader.matching(
      "inputKey",
      // Written as `${pr}`, it would put a `$` in each key, which no delivery has.
      /^[^{}]*((?<!\$)\{[^{}.\s]+\}[^{}]*)+$/,
      'a template that names top-level fields of the input, as in "my-org/web#{pr}"',
    ),
    cron,
    concurrency: reader.choice("concurrency", CONCURRENCIES),
    timeoutMs: reader.duration("timeout"),
    maxConsecutiveFailures: reader.integer("maxConsecutiveFailures", { min: 1 }),
    report: readReports(reader),
    callbacks: CALLBACK_NAMES.filter((name) => reader.hasFunction(name)),
  };
  reader.finish();
  return withKeeping(reader, { ...options, tasks: readTasks(reader, definition, app) });
}
