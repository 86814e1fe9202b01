import type { StandardSchemaV1 } from "@standard-schema/spec";
import type { App, Options, TaskDefinition, WorkflowDefinition } from "../authoring/definition.ts";
import { BelayError } from "../model/errors.ts";
import type { Json } from "../model/json.ts";
import type { Call, CallResult, TaskFacts } from "../model/runs/calls.ts";
import { baseContext, type Io, runContext, Skip, taskContext } from "./context.ts";
import { githubContext } from "./github.ts";
import { adviceOf } from "./retry.ts";
import { checkReported, checkReturned } from "./returned.ts";
import { describeThrown, isUncertain, traceOf } from "./thrown.ts";
import { toJson } from "./to-json.ts";

/** The workflow, and the task if any, that a call is about. `onLeak` is the app's, so its workflow is empty. */
export function subjectOf(call: Call): { readonly workflow: string; readonly taskId?: string } {
  if (call.kind === "onLeak") return { workflow: "" };
  return "facts" in call ? call.facts : call;
}

function findById<T extends { readonly id: string }>(all: readonly T[], id: string | undefined, kind: string): T {
  const found = all.find((candidate) => candidate.id === id);
  if (!found) throw new BelayError("not_found", `This release's code defines no ${kind} "${id}".`);
  return found;
}

/** An optional function that the author left out returns nothing. */
function callOption(options: Options, name: string, context: object): unknown {
  const option = options[name];
  return typeof option === "function" ? option.call(options, context) : undefined;
}

function describeIssue({ path = [], message }: StandardSchemaV1.Issue): string {
  const steps = path.map((step) => String(typeof step === "object" ? step.key : step));
  return steps.length === 0 ? message : `${steps.join(".")}: ${message}`;
}

async function parse(schema: unknown, value: Json | undefined, subject: string): Promise<unknown> {
  if (schema === undefined) return value;
  const result = await (schema as StandardSchemaV1)["~standard"].validate(value);
  if (!result.issues) return result.value;
  throw new BelayError("invalid", `${subject} does not fit its schema: ${result.issues.map(describeIssue).join("; ")}`);
}

function callTask({ options }: TaskDefinition, { kind, facts }: { kind: string; facts: TaskFacts }, io: Io): unknown {
  return callOption(options, kind, taskContext(facts, io, (options.teardownOf ?? options.rollbackOf) !== undefined));
}

/** As in a start by hand, the schema sees JSON, and no input also counts as an empty object. */
async function childInput(task: TaskDefinition, given: unknown): Promise<unknown> {
  const { id, options } = task.options.workflow as WorkflowDefinition;
  const subject = `The input that task "${task.id}" gives to workflow "${id}"`;
  const value = toJson(await given, subject);
  const parsed = parse(options.input, value, subject);
  return value === undefined ? parsed.catch(() => parse(options.input, {}, subject)) : parsed;
}

function dispatch(app: App, call: Call, io: Io): unknown {
  if (call.kind === "onLeak") return callOption({ ...app.options }, "onLeak", { ...call.leak, ...baseContext(io) });
  const workflow = findById(app.options.workflows, subjectOf(call).workflow, "workflow");
  const task = (): TaskDefinition => findById(workflow.tasks, subjectOf(call).taskId, "task");
  switch (call.kind) {
    case "run":
    case "each":
    case "key":
    case "message":
    case "args":
    case "env":
      return callTask(task(), call, io);
    case "input":
      return childInput(task(), callTask(task(), call, io));
    case "callback":
      return callOption(workflow.options, call.name, runContext(call.facts, io, call.name));
    case "report": {
      const { options = {} } = (workflow.options.report as readonly { options: Options }[])[call.index] ?? {};
      const fixed = options[call.name];
      return typeof fixed === "string" ? fixed : callOption(options, call.name, runContext(call.facts, io, call.name));
    }
    case "parseInput":
      return parse(workflow.options.input, call.value, `The input of workflow "${workflow.id}"`);
    case "parseOutput":
      return parse(task().options.output, call.value, `The output of task "${call.taskId}"`);
    case "start":
    case "find":
    case "poll":
    case "cleanup":
    case "onKill": {
      const { kind, ...facts } = call;
      return callOption(task().options.trigger as Options, kind, { ...facts, ...baseContext(io) });
    }
  }
}

/** Reports an error from the user's code: its trace to the log, and its message as the result. */
export function failure(error: unknown, io: Pick<Io, "log" | "signal">): CallResult {
  // Neither Belay's own refusals nor the abort that it asked for have a trace worth reading.
  if (!(error instanceof BelayError) && !io.signal.aborted) io.log("error", traceOf(error));
  const { fault, ...advice } = adviceOf(error);
  const message = fault ? `${describeThrown(error)} (${fault})` : describeThrown(error);
  return { kind: "threw", error: message, uncertain: isUncertain(error), ...advice };
}

/** Makes one call into an app's code, in this process. It never rejects. */
export async function invoke(app: App, call: Call, io: Io): Promise<CallResult> {
  const { workflow, taskId } = subjectOf(call);
  const name = taskId === undefined ? `workflow "${workflow}"` : `task "${taskId}"`;
  let hasReturned = false;
  try {
    const extras = githubContext(app, call, io);
    const returned = await dispatch(app, call, { ...io, extras });
    hasReturned = true;
    const value =
      call.kind === "report" ? checkReported(call.name, returned) : checkReturned(call.kind, returned, name);
    return value === undefined ? { kind: "returned" } : { kind: "returned", value };
  } catch (error) {
    if (error instanceof Skip) return { kind: "skipped" };
    const result = failure(error, io);
    if (!hasReturned || result.kind !== "threw") return result;
    // A `start` that returns has started its job, even if the handle is of no use.
    if (call.kind === "start") return { ...result, uncertain: true };
    // The work is done, and only its output cannot be stored.
    return call.kind === "run" || call.kind === "parseOutput" ? { ...result, final: true } : result;
  }
}
