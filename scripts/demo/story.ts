/** The three stories. They only send and look: every claim that they print has been checked against the system. */

import { setTimeout as delay } from "node:timers/promises";
import type { Api } from "../../infra/client/api.ts";
import { deliveryRequest } from "../../shared/model/api/paths.ts";
import type { DeliveryView, Receipt, ResourceView, RunView, TaskView } from "../../shared/model/api/views.ts";
import type { TaskState } from "../../shared/model/states.ts";
import type { TestGitHub } from "../../shared/testing/github/memory-github.ts";
import type { Happening } from "./github.ts";

const PATIENCE_MS = 60_000;

export interface Stage {
  readonly api: Api;
  send(what: Happening): Promise<Receipt>;
  /** Commits a page with this heading to the site's repository, and gives the commit. */
  commit(heading: string): string;
  readonly github: TestGitHub;
  heading(text: string): void;
  /** Prints what was found, or throws if it does not hold. */
  check(holds: boolean, finding: string): void;
}

async function waitFor<T>(what: string, look: () => Promise<T>, isReady: (seen: T) => boolean): Promise<T> {
  for (const deadline = Date.now() + PATIENCE_MS; Date.now() < deadline; await delay(25)) {
    const seen = await look();
    if (isReady(seen)) return seen;
  }
  throw new Error(`The demo gave up waiting for ${what}.`);
}

async function sendAndApply({ api, send }: Stage, what: Happening): Promise<DeliveryView> {
  const { deliveryId } = await send(what);
  const look = (): Promise<DeliveryView> =>
    api.get("/webhooks/{webhook}/deliveries/{delivery}", deliveryRequest({ webhook: "github", deliveryId }));
  return waitFor(`the ${what.action} delivery to be applied`, look, ({ appliedAt }) => appliedAt !== null);
}

function taskOf(run: RunView, id: string): TaskView {
  const task = run.tasks.find((candidate) => candidate.id === id);
  if (!task) throw new Error(`The demo needs the example to have a task named ${id}.`);
  return task;
}

function runWhere(
  { api }: Stage,
  id: string | undefined,
  what: string,
  test: (run: RunView) => boolean,
): Promise<RunView> {
  return waitFor(what, () => api.get("/runs/{run}", { params: { run: String(id) } }), test);
}

function runWithTask(stage: Stage, id: string | undefined, task: string, state: TaskState): Promise<RunView> {
  return runWhere(stage, id, `${task} to be ${state}`, (run) => taskOf(run, task).state === state);
}

function endedRun(stage: Stage, id: string | undefined): Promise<RunView> {
  return runWhere(stage, id, "the run to end", ({ endedAt }) => endedAt !== null);
}

/** Commits a page and tells Belay. It gives the run once that has ended, and the address at which the page now is. */
async function preview(
  stage: Stage,
  what: Happening,
  heading: string,
): Promise<{ readonly run: RunView; readonly url: string }> {
  const [id] = (await sendAndApply(stage, { ...what, commit: stage.commit(heading) })).runs;
  const run = await endedRun(stage, id);
  stage.check(run.state === "success", `The run ended as ${run.state}`);
  const { url } = taskOf(run, "publish").output as { readonly url: string };
  const page = await (await fetch(url)).text();
  stage.check(page.includes(heading), `GET ${url} shows "${heading}"`);
  return { run, url };
}

export async function pullRequestsLife(stage: Stage): Promise<void> {
  const resources = async (): Promise<readonly ResourceView[]> => (await stage.api.list("/resources", {})).items;
  const { checks, deployments, comments } = stage.github;

  stage.heading("Pull request 42 gets the label deploy-preview, and its commit is built");
  const { run: first, url } = await preview(stage, { action: "labeled", number: 42 }, "First draft");

  stage.heading("A push updates the site in place");
  const { run: second, url: sameUrl } = await preview(stage, { action: "synchronize", number: 42 }, "Second draft");
  const replaced = await runWithTask(stage, first.id, "destroy", "skipped");
  stage.check(
    sameUrl === url && taskOf(replaced, "destroy").attempts.length === 0,
    "The address is the same, and nothing was torn down in between",
  );
  const [kept] = await resources();
  stage.check(kept?.state === "kept", `The preview is kept until ${kept?.expiresAt}`);
  await waitFor(
    "the reports",
    async () => deployments.at(1)?.state,
    (state) => state === "success",
  );
  stage.check(
    checks[1]?.conclusion === "success" && deployments[1]?.url === url && comments.length === 1,
    "GitHub shows a check that passed, a deployment with that address, and one comment",
  );

  stage.heading("The pull request is closed, seven days before the preview would have expired");
  await sendAndApply(stage, { action: "closed", number: 42 });
  await runWithTask(stage, second.id, "destroy", "success");
  await waitFor("the resource to go", resources, (up) => up.length === 0);
  const { status } = await fetch(url);
  stage.check(status === 404, `GET ${url} answers ${status}: the preview is gone`);
}

export async function overtakenLabel(stage: Stage): Promise<void> {
  const closedAt = Date.now();
  stage.heading("Pull request 57 is labelled and then closed, but the close is delivered first");
  await sendAndApply(stage, { action: "closed", number: 57, at: closedAt });
  const [id] = (await sendAndApply(stage, { action: "labeled", number: 57, at: closedAt - 2_000 })).runs;
  const ended = await endedRun(stage, id);
  const attempts = ended.tasks.flatMap((task) => task.attempts).length;
  stage.check(
    ended.state === "cancelled" && attempts === 0,
    `The late run is ${ended.state}, with ${attempts} tasks started`,
  );
}

export async function lostClose(stage: Stage): Promise<void> {
  stage.heading("Pull request 63 gets a preview and is closed, but GitHub never delivers the close");
  const { run, url } = await preview(stage, { action: "labeled", number: 63 }, "Another change");
  stage.github.closeSilently("my-org/web#63");
  await runWithTask(stage, run.id, "destroy", "success");
  const [latest] = (await stage.api.list("/webhooks/{webhook}/deliveries", { params: { webhook: "github" } })).items;
  const { status } = await fetch(url);
  stage.check(latest?.recovered === true, "Belay asked GitHub, found it closed, and recovered the close");
  stage.check(status === 404, `GET ${url} answers ${status}: the preview is gone`);
}
