/** What GitHub should show of a run. */
import type { JsonObject } from "../json.ts";
import { CALLBACK, endOf } from "../runs/cell.ts";
import type { Run } from "../runs/run.ts";
import { asText, shortened } from "./text.ts";

export type Standing = "queued" | "running" | "success" | "failed" | "timed_out" | "cancelled" | "skipped";

/** These keep a check's summary far below GitHub's limit of 65,535 characters. */
export const TABLE = { rows: 150, errors: 15, errorLength: 300 };

export function standingOf({ outcome, phase }: Run): Standing {
  if (!outcome) return phase === "admitted" ? "running" : "queued";
  return outcome.reason === "timed_out" || outcome.reason === "skipped" ? outcome.reason : outcome.state;
}

/** A run that was skipped, or may be about to be, must not hide the check of the run that it gives way to. */
export function mayMakeCheck(run: Run): boolean {
  const standing = standingOf(run);
  return standing !== "skipped" && !(standing === "queued" && run.concurrency === "skip");
}

/** Its resource was torn down, or another run has taken it over. */
function hasLetGo({ resource, owned }: Run): boolean {
  return resource === undefined && owned?.until !== undefined;
}

/** Whether a swap of the header can change what a report says. */
export function isNewsToReport(before: Run | undefined, run: Run): boolean {
  const told = (of: Run): string => [of.phase, of.outcome?.state, of.outcome?.at, of.owned?.id, hasLetGo(of)].join();
  return run.reportsTo !== undefined && (!before || told(before) !== told(run));
}

const TITLES: Readonly<Record<Standing, string>> = {
  queued: "Queued",
  running: "Running",
  success: "Succeeded",
  failed: "Failed",
  timed_out: "Timed out",
  cancelled: "Cancelled",
  skipped: "Skipped",
};

export function descriptionOf(run: Run): string {
  return `${TITLES[standingOf(run)]} (run ${run.id})`;
}

/** The fields of the run's check. `errors` maps a task's id to its error. */
export function checkOf(run: Run, errors: ReadonlyMap<string, string>): JsonObject {
  const standing = standingOf(run);
  const title = TITLES[standing];
  const about = `Run \`${run.id}\` of ${asText(run.workflow)}.`;
  if (standing === "queued" || standing === "running") {
    return { status: standing === "queued" ? "queued" : "in_progress", output: { title, summary: about } };
  }
  const summary = [
    about,
    ...(run.stop ? [asText(shortened(run.stop.note, TABLE.errorLength))] : []),
    tableOf(run, errors),
  ];
  const conclusion = standing === "failed" ? "failure" : standing;
  return { status: "completed", conclusion, output: { title, summary: summary.join("\n\n") } };
}

function tableOf(run: Run, errors: ReadonlyMap<string, string>): string {
  const tasks = [...run.tasks].filter(([id]) => id !== CALLBACK);
  const shown = tasks.filter(([id], at) => at < TABLE.rows || errors.has(id));
  const rows = shown.map(([id, cell]) => {
    const state = cell.state === "kept" ? "kept" : (endOf(cell) ?? "pending");
    return `| ${asText(id)} | ${asText(state)} | ${asText(shortened(errors.get(id) ?? "", TABLE.errorLength))} |`;
  });
  const rest = shown.length < tasks.length ? ["", `And ${tasks.length - shown.length} more tasks.`] : [];
  return ["| Task | State | Error |", "| --- | --- | --- |", ...rows, ...rest].join("\n");
}

export function commitStateOf(run: Run): "pending" | "success" | "failure" | "error" {
  return run.outcome ? endStateOf(run) : "pending";
}

function endStateOf({ outcome }: Run): "success" | "failure" | "error" {
  if (outcome?.state === "success") return "success";
  return outcome?.state === "failed" ? "failure" : "error";
}

export function deploymentStateOf(run: Run): "in_progress" | "success" | "failure" | "error" | "inactive" {
  if (!run.outcome) return "in_progress";
  return hasLetGo(run) ? "inactive" : endStateOf(run);
}

/** A run that is replaced before its setup begins has deployed nothing, and one that has let go has nothing to show. */
export function hasDeployment(run: Run): boolean {
  return run.keeps === undefined ? run.startedAt !== undefined : run.owned !== undefined && !hasLetGo(run);
}
