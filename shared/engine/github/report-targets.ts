/** The three things on GitHub that a report can be: a check run, a commit status and a deployment. */
import type { ReportSpec } from "../../model/app/manifest.ts";
import { valueAt } from "../../model/deliveries/paths.ts";
import { textAt } from "../../model/deliveries/sources/fields.ts";
import { type GitHubRequest, rowsOf } from "../../model/github/reply.ts";
import {
  checkOf,
  commitStateOf,
  deploymentStateOf,
  descriptionOf,
  hasDeployment,
  mayMakeCheck,
  standingOf,
  TABLE,
} from "../../model/github/report.ts";
import { nameOf } from "../../model/github/subject.ts";
import type { Json, JsonObject } from "../../model/json.ts";
import { CALLBACK } from "../../model/runs/cell.ts";
import { cellsWhere, type Run } from "../../model/runs/run.ts";
import { readerFor, runFacts } from "../attempts/host.ts";
import { withinTime } from "../attempts/supervise.ts";
import { readAttempts } from "../store/attempts.ts";
import type { Report, Sent } from "../store/github.ts";
import { executorId } from "../store/ids.ts";
import { loadWorkflow } from "../store/releases.ts";
import { Setback, type Turn } from "./turn.ts";

export type Save = (change: (report: Report) => Report) => Promise<Report>;

/** One entry in a workflow's `report`, for one run. */
export interface Entry {
  readonly spec: ReportSpec;
  readonly index: number;
  readonly sha: string;
  readonly state: Report;
  readonly save: Save;
}

export interface Target {
  /** What GitHub is known to have of it. */
  readonly sent: Sent;
  /** Stands for the state that each copy should have. */
  readonly wanted: string;
  /** Names the place on GitHub at which a later run's report hides an earlier one's. */
  readonly name: readonly string[];
  /** Runs have no copies of their own there, so even an update would hide a newer run's report. */
  readonly isShared?: true;
  /** An update adds a status, which counts against GitHub's limit on creating things. */
  readonly updatesByCreating?: true;
  readonly mayCreate: boolean;
  /** The ids of the copies that GitHub has. */
  find(): Promise<string[]>;
  create(): Promise<GitHubRequest>;
  /** The new copy, from the answer to `create`. */
  created(data: Json): Sent["copies"];
  update(id: string): Promise<GitHubRequest>;
}

/** Undefined if there is nothing to show yet. */
export async function targetOf(turn: Turn, run: Run, entry: Entry, sent: Sent): Promise<Target | undefined> {
  const { spec } = entry;
  if (spec.kind === "deployment") return deployment(turn, run, entry, sent);
  return turn.source.github.isApp ? check(turn, run, entry, spec.name, sent) : status(run, entry, spec.name, sent);
}

function idOf(data: Json): string {
  const id = textAt(data, "id");
  if (id === undefined) throw Setback.refusal("GitHub's answer has no id. Check the source's apiUrl.");
  return id;
}

async function check(turn: Turn, run: Run, { state, sha, index }: Entry, name: string, stored: Sent): Promise<Target> {
  const { repository } = state.subject;
  const externalIdOf = ({ round }: Sent): string => `${run.id}/${index}/${round}`;
  async function copiesOf(sent: Sent): Promise<JsonObject[]> {
    const params = { ref: sha, check_name: name, filter: "all", per_page: 100 };
    const { data } = await turn.ask({
      route: "GET /repos/{owner}/{repo}/commits/{ref}/check-runs",
      repository,
      params,
    });
    return rowsOf(rowsOf([data])[0]?.check_runs).filter((row) => row.external_id === externalIdOf(sent));
  }
  // A write that is in doubt may have ended the check just before the run was reopened. Only GitHub can tell.
  const mayHaveEnded = run.generation > 0 && stored.isInDoubt;
  const needsAnother =
    !run.outcome &&
    (stored.isEnded || (mayHaveEnded && (await copiesOf(stored)).some(({ status }) => status === "completed")));
  const sent = needsAnother ? { round: stored.round + 1, copies: {} } : stored;
  const wanted = `${standingOf(run)} ${run.outcome?.at ?? ""}`;
  const external_id = externalIdOf(sent);
  const body = async (): Promise<Record<string, Json>> => checkOf(run, await errorsOf(turn, run));
  return {
    sent,
    wanted,
    name: [nameOf(repository), sha, name],
    mayCreate: mayMakeCheck(run),
    find: async () => (await copiesOf(sent)).map(idOf),
    create: async () => ({
      route: "POST /repos/{owner}/{repo}/check-runs",
      repository,
      params: { name, head_sha: sha, external_id, ...(await body()) },
    }),
    created: (data) => ({ [idOf(data)]: wanted }),
    update: async (id) => ({
      route: "PATCH /repos/{owner}/{repo}/check-runs/{check_run_id}",
      repository,
      params: { check_run_id: id, ...(await body()) },
    }),
  };
}

/** By task. A fan-out has the error of one of its copies. Secrets were masked before these were stored. */
async function errorsOf({ ports }: Turn, run: Run): Promise<Map<string, string>> {
  const failed = run.outcome ? cellsWhere(run, ({ state, attempt }) => state === "failed" && attempt > 0) : [];
  const ids = new Map(failed.map(({ unit, cell }) => [unit.task, executorId(run, unit, cell.attempt)]));
  const attempts = await readAttempts(ports, [...ids.values()].slice(0, TABLE.errors));
  return new Map([...attempts.values()].map(({ value }) => [value.task, value.end?.error ?? ""]));
}

function status(run: Run, { state, sha }: Entry, context: string, sent: Sent): Target {
  const { repository } = state.subject;
  const wanted = commitStateOf(run);
  const write = async (): Promise<GitHubRequest> => ({
    route: "POST /repos/{owner}/{repo}/statuses/{sha}",
    repository,
    params: { sha, context, state: wanted, description: descriptionOf(run) },
  });
  return {
    sent,
    wanted,
    name: [nameOf(repository), sha, context],
    isShared: true,
    updatesByCreating: true,
    // A status replaces the one before it, so one that is in doubt is simply sent again.
    mayCreate: mayMakeCheck(run) || sent.isInDoubt === true,
    find: async () => [],
    create: write,
    created: () => ({ status: wanted }),
    update: write,
  };
}

async function deployment(turn: Turn, run: Run, entry: Entry, stored: Sent): Promise<Target | undefined> {
  const { state, sha, index } = entry;
  const { repository } = state.subject;
  if (stored.environment === undefined && !hasDeployment(run)) return undefined;
  const environment = stored.environment ?? (await callOption(turn, run, entry, "environment"));
  if (environment === undefined) throw Setback.refusal("`environment` gave no name.");
  const wanted = deploymentStateOf(run);
  const mark = `${run.id}/${index}`;
  const urlOf = async (): Promise<string | undefined> => {
    if (wanted !== "success") return undefined;
    // The deployment must end even if its address cannot be had.
    const url = await callOption(turn, run, entry, "url").catch((error: unknown) => {
      turn.ports.telemetry.warn(`The deployment of run ${run.id} has no address.`, error);
    });
    return url ?? undefined;
  };
  return {
    sent: { ...stored, environment },
    wanted,
    name: [nameOf(repository), environment],
    updatesByCreating: true,
    mayCreate: hasDeployment(run),
    async find() {
      const params = { sha, environment, per_page: 100 };
      const { data } = await turn.ask({ route: "GET /repos/{owner}/{repo}/deployments", repository, params });
      return rowsOf(data).flatMap((row) => (valueAt(row, "payload.belay") === mark ? idOf(row) : []));
    },
    create: async () => ({
      route: "POST /repos/{owner}/{repo}/deployments",
      repository,
      params: {
        ref: sha,
        environment,
        payload: { belay: mark },
        transient_environment: run.keeps !== undefined,
        // By default GitHub would merge the default branch into the commit, and wait for every check to pass.
        auto_merge: false,
        required_contexts: [],
      },
    }),
    created: (data) => ({ [idOf(data)]: "" }),
    update: async (id) => ({
      route: "POST /repos/{owner}/{repo}/deployments/{deployment_id}/statuses",
      repository,
      params: { deployment_id: id, state: wanted, description: descriptionOf(run), environment_url: await urlOf() },
    }),
  };
}

/** Calls one of a deployment's functions, which may read the run as its callbacks do. */
async function callOption(
  { ports }: Turn,
  run: Run,
  { state, index }: Entry,
  name: "environment" | "url",
): Promise<string | undefined> {
  const { release } = await loadWorkflow(ports, { release: state.release, workflow: run.workflow });
  const facts = await runFacts(ports, run, release.id);
  const session = await ports.runner.open(release);
  try {
    const host = { read: readerFor(ports, release.manifest, { run, task: CALLBACK }), log: (): void => {} };
    const execution = session.call({ kind: "report", index, name, facts }, host);
    const { result } = await withinTime(ports, execution, ports.timing.renewLease, 0);
    if (result.kind === "returned") return typeof result.value === "string" ? result.value : undefined;
    throw Setback.refusal(`\`${name}\` failed: ${"error" in result ? result.error : "It skipped."}`);
  } finally {
    await session.close();
  }
}
