/** The routes of the GitHub in memory. Like the real one, it deduplicates nothing. */

import { valueAt } from "../../model/deliveries/paths.ts";
import { isoSeconds } from "../../model/deliveries/samples/sample.ts";
import type { Response } from "../../model/github/reply.ts";
import type { Json, JsonObject } from "../../model/json.ts";
import type { ApiCall, Check, Comment, Deployment, MemoryGitHub } from "./memory-github.ts";

export const APP_ID = 1;

type Handler = (github: MemoryGitHub, call: ApiCall) => Response;

const reply = (data: Json, status = 200): Response => ({ status, headers: {}, data });
const NOT_FOUND = reply({ message: "Not Found" }, 404);
const TOKEN_USER = { id: 100, login: "belay-token", type: "User" };
const AUTHORS = {
  app: { id: 101, login: "belay[bot]", type: "Bot" },
  token: TOKEN_USER,
  someone: { id: 102, login: "someone", type: "User" },
};

const repositoryOf = ({ params }: ApiCall): string => `${params.owner}/${params.repo}`;
const textOf = (value: Json | undefined): string | undefined => (typeof value === "string" ? value : undefined);

function page(rows: readonly Json[], { params }: ApiCall, by: "page" | "cursor" = "page"): Response {
  const size = Math.min(Number(params.per_page ?? 30), 100);
  const number = Number(params[by] ?? 1);
  const link = rows.length > number * size ? `<?per_page=${size}&${by}=${number + 1}>; rel="next"` : undefined;
  return { status: 200, headers: { link }, data: rows.slice((number - 1) * size, number * size) };
}

function find<T extends { id: number; repository: string }>(
  all: readonly T[],
  call: ApiCall,
  id: string,
): T | undefined {
  return all.find((one) => one.id === Number(call.params[id]) && one.repository === repositoryOf(call));
}

function checkRow({ id, sha, name, externalId, status, conclusion }: Check): JsonObject {
  return { id, head_sha: sha, name, external_id: externalId ?? null, status, conclusion: conclusion ?? null };
}

function changeCheck(check: Check, { params }: ApiCall, status: number): Response {
  check.conclusion = textOf(params.conclusion) ?? check.conclusion;
  check.status = params.conclusion ? "completed" : (textOf(params.status) ?? check.status);
  check.summary = textOf(valueAt(params, "output.summary")) ?? check.summary;
  return reply(checkRow(check), status);
}

const deploymentRow = ({ id, sha, environment, payload }: Deployment): JsonObject => ({
  id,
  sha,
  environment,
  payload,
});

function commentRow({ id, repository, number, author, body }: Comment): JsonObject {
  const html_url = `https://github.com/${repository}/pull/${number}#issuecomment-${id}`;
  return {
    id,
    body,
    html_url,
    user: AUTHORS[author],
    performed_via_github_app: author === "app" ? { id: APP_ID } : null,
  };
}

const ROUTES: Readonly<Record<string, Handler>> = {
  "GET /user": () => reply(TOKEN_USER),

  "GET /repos/{owner}/{repo}/pulls/{pull_number}": ({ pulls }, call) => {
    const pull = pulls.get(`${repositoryOf(call)}#${call.params.pull_number}`);
    return pull ? reply(pull) : NOT_FOUND;
  },
  "GET /repos/{owner}/{repo}/pulls": ({ pulls }, call) => {
    const { state = "open" } = call.params;
    const prefix = `${repositoryOf(call)}#`;
    const rows = [...pulls].filter(([key, pull]) => key.startsWith(prefix) && [pull.state, "all"].includes(state));
    return page(rows.map(([, pull]) => pull).reverse(), call);
  },

  "POST /repos/{owner}/{repo}/check-runs": (github, call) => {
    if (!call.isApp) return reply({ message: "You must authenticate via a GitHub App." }, 403);
    const { head_sha, name, external_id } = call.params;
    const about = { repository: repositoryOf(call), sha: String(head_sha), name: String(name) };
    const check = { id: github.nextId(), ...about, externalId: textOf(external_id), status: "queued" };
    github.checks.push(check);
    return changeCheck(check, call, 201);
  },
  "PATCH /repos/{owner}/{repo}/check-runs/{check_run_id}": ({ checks }, call) => {
    const check = find(checks, call, "check_run_id");
    return check ? changeCheck(check, call, 200) : NOT_FOUND;
  },
  "GET /repos/{owner}/{repo}/commits/{ref}/check-runs": ({ checks }, call) => {
    const { ref, check_name } = call.params;
    const all = checks.filter((one) => one.repository === repositoryOf(call) && one.sha === ref);
    const rows = all.filter(({ name }) => name === (check_name ?? name)).map(checkRow);
    return reply({ total_count: rows.length, check_runs: rows.reverse() });
  },
  "POST /repos/{owner}/{repo}/statuses/{sha}": (github, call) => {
    const [sha, context, state] = [String(call.params.sha), String(call.params.context), String(call.params.state)];
    github.statuses.push({ repository: repositoryOf(call), sha, context, state });
    return reply({ id: github.nextId(), context, state }, 201);
  },

  "POST /repos/{owner}/{repo}/deployments": (github, call) => {
    const { ref, environment = "production", payload = {}, auto_merge, required_contexts } = call.params;
    if (auto_merge !== false) return reply({ message: "Auto-merged the default branch into the ref." }, 202);
    if (!required_contexts) return reply({ message: "Conflict: Commit status checks failed." }, 409);
    const about = { repository: repositoryOf(call), sha: String(ref), environment: String(environment) };
    const deployment = { id: github.nextId(), ...about, payload, state: "pending" };
    github.deployments.push(deployment);
    return reply(deploymentRow(deployment), 201);
  },
  "GET /repos/{owner}/{repo}/deployments": ({ deployments }, call) => {
    const { sha, environment } = call.params;
    const rows = deployments
      .filter((one) => one.repository === repositoryOf(call) && one.sha === (sha ?? one.sha))
      .filter((one) => one.environment === (environment ?? one.environment));
    return page(rows.map(deploymentRow).reverse(), call);
  },
  "POST /repos/{owner}/{repo}/deployments/{deployment_id}/statuses": (github, call) => {
    const deployment = find(github.deployments, call, "deployment_id");
    if (!deployment) return NOT_FOUND;
    deployment.state = String(call.params.state);
    deployment.url = textOf(call.params.environment_url);
    return reply({ id: github.nextId(), state: deployment.state }, 201);
  },

  "GET /repos/{owner}/{repo}/issues/{issue_number}/comments": ({ comments }, call) => {
    const rows = comments.filter((one) => one.repository === repositoryOf(call));
    return page(rows.filter(({ number }) => number === Number(call.params.issue_number)).map(commentRow), call);
  },
  "POST /repos/{owner}/{repo}/issues/{issue_number}/comments": (github, call) => {
    const about = { repository: repositoryOf(call), number: Number(call.params.issue_number) };
    const comment: Comment = {
      id: github.nextId(),
      ...about,
      author: call.isApp ? "app" : "token",
      body: String(call.params.body),
    };
    github.comments.push(comment);
    return reply(commentRow(comment), 201);
  },
  "PATCH /repos/{owner}/{repo}/issues/comments/{comment_id}": ({ comments }, call) => {
    const comment = find(comments, call, "comment_id");
    if (!comment) return NOT_FOUND;
    comment.body = String(call.params.body);
    return reply(commentRow(comment));
  },
  "DELETE /repos/{owner}/{repo}/issues/comments/{comment_id}": ({ comments }, call) => {
    const comment = find(comments, call, "comment_id");
    if (!comment) return NOT_FOUND;
    comments.splice(comments.indexOf(comment), 1);
    return reply(null, 204);
  },

  "GET /app/hook/deliveries": ({ attempts }, call) => {
    const answered = attempts.filter(({ status }) => status !== undefined).reverse();
    const rows = answered.map(({ id, guid, event, at, isRedelivery, status = 0 }) => ({
      id,
      guid,
      event,
      redelivery: isRedelivery,
      status_code: status,
      delivered_at: isoSeconds(at),
    }));
    return page(rows, call, "cursor");
  },
  "POST /app/hook/deliveries/{delivery_id}/attempts": (github, { params }) => {
    const attempt = github.attempts.find(({ id }) => id === String(params.delivery_id));
    if (!attempt) return NOT_FOUND;
    void github.deliver(attempt, true);
    return reply({}, 202);
  },
};

/** Undefined stands for a reply that was lost. */
export function handle(github: MemoryGitHub, call: ApiCall): Response | undefined {
  const own = github.ownRoutes.get(call.route);
  return github.interfere(call, () =>
    own ? reply(own(call.params)) : (ROUTES[call.route]?.(github, call) ?? NOT_FOUND),
  );
}

/** The route that a request's method and path fit, and the values of its parameters. */
export function matchRoute(
  github: MemoryGitHub,
  method: string,
  path: string,
): Pick<ApiCall, "route" | "params"> | undefined {
  for (const route of [...github.ownRoutes.keys(), ...Object.keys(ROUTES)]) {
    const found = new RegExp(`^${route.replace(/\{(\w+)\}/g, "(?<$1>[^/]+)")}$`).exec(`${method} ${path}`);
    const params = Object.entries(found?.groups ?? {}).map(([name, value]) => [name, decodeURIComponent(value)]);
    if (found) return { route, params: Object.fromEntries(params) };
  }
  return undefined;
}
