/** What GitHub is told of each run: its report is made once, hides no newer run's, and ends as the run did. */
import type { RunView } from "../../shared/model/api/views.ts";
import type { Response } from "../../shared/model/github/reply.ts";
import type { ApiCall, MemoryGitHub } from "../../shared/testing/github/memory-github.ts";
import type { Sighting } from "./audit.ts";
import type { Evidence } from "./check-starts.ts";
import { mayBeNewer, runsOnKey } from "./expectations.ts";
import type { SeenRun } from "./history.ts";
import { buildsPreview } from "./previews.ts";
import { RETENTION } from "./timing.ts";

/** A check, a deployment or a commit status, as GitHub shows it. */
interface Shown {
  readonly kind: "check" | "deployment" | "status";
  /** What tells it apart from the others of its run, such as the new check of a run that was reopened. */
  readonly mark: string;
  readonly run: SeenRun;
  /** Where a later one hides it. */
  readonly place: string;
  readonly at: number;
  readonly state: () => string | undefined;
}

const conclusionOf = ({ state, reason }: RunView): string =>
  reason === "timed_out" || reason === "skipped" ? reason : state.replace("failed", "failure");

const statusOf = ({ state }: RunView): string => state.replace("failed", "failure").replace("cancelled", "error");

export class ReportLog {
  readonly #evidence: Evidence;
  readonly #github: MemoryGitHub;
  /** In the order in which they were made. */
  readonly #shown: Shown[] = [];
  /** A write from a function that was frozen has come after its turn, so it may have undone or repeated a later one. */
  #isOverrun = false;

  constructor(evidence: Evidence, github: MemoryGitHub) {
    this.#evidence = evidence;
    this.#github = github;
  }

  /** Has GitHub act on a request, and checks what that does. */
  note({ route, params }: ApiCall, isLate: boolean, proceed: () => Response): Response {
    const { checks, deployments, statuses } = this.#github;
    this.#isOverrun ||= isLate && !route.startsWith("GET");
    const ended = checks.find(({ id, status }) => String(id) === params.check_run_id && status === "completed");
    if (ended && !params.conclusion) this.#fail(`the check ${ended.externalId} begins again after it has ended`);

    const response = proceed();
    const [check, deployment, status] = [checks.at(-1), deployments.at(-1), statuses.at(-1)];
    if (check && route === "POST /repos/{owner}/{repo}/check-runs") {
      const state = (): string | undefined => (check.status === "completed" ? check.conclusion : check.status);
      this.#add("check", String(check.externalId), `${check.sha} ${check.name}`, state);
    } else if (deployment && route === "POST /repos/{owner}/{repo}/deployments") {
      const { belay } = deployment.payload as { belay: string };
      this.#add("deployment", belay, deployment.environment, () => deployment.state);
    } else if (status && route === "POST /repos/{owner}/{repo}/statuses/{sha}") {
      const [, run = ""] = /run (\w+)/.exec(String(params.description)) ?? [];
      this.#add("status", `${run}/${statuses.length}`, `${status.sha} ${status.context}`, () => status.state);
    }
    return response;
  }

  /** For when the system has come to rest. */
  checkEnd(sightings: readonly Sighting[]): void {
    for (const sighting of sightings) {
      for (const { kind } of sighting.run.told.workflows()[0]?.report ?? []) {
        if (kind === "check") this.#checkCheck(sighting);
        else this.#checkDeployment(sighting);
      }
    }
  }

  #add(kind: Shown["kind"], mark: string, place: string, state: Shown["state"]): void {
    const run = this.#evidence.history.run(mark.split("/")[0] ?? "");
    if (this.#shown.some((other) => other.kind === kind && other.mark === mark))
      this.#fail(`the ${kind} ${mark} is made twice`);
    const { now } = this.#evidence.world;
    const rivals = this.#shown.filter((other) => other.place === place && other.run !== run);
    // Belay remembers for one retention period that a run has reported somewhere.
    const forgotten = rivals.filter(({ at }) => at < now - RETENTION).map((other) => other.run);
    const newer = rivals.find((other) => !forgotten.includes(other.run) && !mayBeNewer(run, other.run));
    if (newer) this.#fail(`the ${kind} ${mark} hides that of the newer run ${newer.run.id}`);
    this.#shown.push({ kind, mark, run, place, at: now, state });
  }

  #checkCheck({ run, view }: Sighting): void {
    const all = this.#shown.filter(({ kind }) => kind !== "deployment");
    const own = all.filter((shown) => shown.run === run);
    const last = own.at(-1);
    for (const { kind, mark, state } of own) {
      if (kind === "check" && /queued|in_progress/.test(state() ?? "")) this.#fail(`the check ${mark} never ends`);
    }
    // A run makes no new report where a newer run has made one.
    const isHidden = all.some(
      ({ run: other }) =>
        other !== run &&
        other.workflow === run.workflow &&
        other.delivery?.sha === run.delivery?.sha &&
        mayBeNewer(other, run),
    );
    const isOwed = !isHidden && view.reason !== "skipped";
    if (!last && isOwed) this.#fail(`run ${run.id} has no check`);
    const hasReopened = run.told.versions.some((version) => version.run.generation > 0);
    if (!last || (!isOwed && (hasReopened || (isHidden && last.kind === "status")))) return;
    this.#expect(last, last.kind === "check" ? conclusionOf(view) : statusOf(view));
  }

  /** By the end every resource has been torn down or taken over. */
  #checkDeployment({ run, view }: Sighting): void {
    const own = this.#shown.find((shown) => shown.kind === "deployment" && shown.run === run);
    const keeps = run.told.versions.some((version) => version.run.keeps !== undefined);
    const hasBuilt = run.work.some(({ attempt }) => buildsPreview(attempt));
    // A run that an operator has moved between releases with and without `keepFor` can end in either way.
    const isMixed = keeps && run.told.versions.some((version) => version.run.keeps === undefined);
    if (own && (!keeps || (hasBuilt && !isMixed))) this.#expect(own, keeps ? "inactive" : statusOf(view));
    if (own && /pending|in_progress/.test(own.state() ?? "")) this.#fail(`the deployment ${own.mark} never ends`);
    const deployers = this.#shown.filter(({ kind }) => kind === "deployment").map((shown) => shown.run);
    // An owner can take the environment, and lose its resource before it gets to make a deployment there.
    const owners = runsOnKey(this.#evidence.history, run).filter(({ told }) =>
      told.versions.some((version) => version.run.owned),
    );
    const isHidden = [...deployers, ...owners].some((other) => mayBeNewer(other, run));
    // A run that is reopened shows as not started until it has its key again.
    if (!own && !keeps && !isHidden && view.startedAt !== null) this.#fail(`run ${run.id} has no deployment`);
  }

  #expect({ kind, mark, state }: Shown, wanted: string): void {
    if (state() === wanted) this.#evidence.world.reach(`${kind} ends as its run did`);
    else this.#fail(`the ${kind} ${mark} ends as ${state()}, and not as ${wanted}`);
  }

  #fail(message: string): void {
    if (!this.#isOverrun) this.#evidence.world.violate("report", message);
  }
}
