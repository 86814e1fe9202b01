/** `gh.api` and `gh.comment`, in the process of the workflow's code. */
import { Octokit } from "@octokit/core";
import { paginateRest } from "@octokit/plugin-paginate-rest";
import { retry } from "@octokit/plugin-retry";
import type { RequestParameters } from "@octokit/types";
import { RetryAfterError } from "../authoring/errors.ts";
import type { GitHubApi, GitHubOfRun } from "../authoring/github.ts";
import { type Response, replyOf } from "../model/github/reply.ts";
import type { GitHubGrant } from "../model/runs/calls.ts";
import { USER_AGENT } from "./port.ts";

const MAX_COMMENT = 65_536;

export interface ClientSetting {
  readonly apiUrl: string;
  /** The workflow's id, then those that it formerly had. */
  readonly names: readonly string[];
  readonly signal: AbortSignal;
  /** It is called at the first request. */
  readonly grant: () => Promise<GitHubGrant>;
  readonly fetch?: typeof fetch;
}

const Client = Octokit.plugin(paginateRest, retry);

export function githubOfRun({ apiUrl, names, signal, grant: ask, fetch }: ClientSetting): GitHubOfRun {
  let granted: GitHubGrant | undefined;
  const grant = async (): Promise<GitHubGrant> => (granted ??= await ask());
  const api = new Client({
    baseUrl: apiUrl,
    userAgent: USER_AGENT,
    request: { signal, fetch },
    // No 4xx is retried, not even a 429: a throttled request must wait longer than these retries would.
    retry: { doNotRetry: Array.from({ length: 100 }, (_, at) => 400 + at) },
  });
  api.auth = async (): Promise<object> => ({ type: "token", token: (await grant()).token });
  api.hook.before("request", async (options) => {
    // GitHub deduplicates nothing, so a create whose result is unknown is not repeated.
    if (options.method === "POST") options.request = { ...options.request, retries: 0 };
    // The release has the last word on the address, since the config may have read it from the environment.
    const { token, apiUrl: releaseUrl } = await grant();
    options.baseUrl = releaseUrl;
    // A link in an answer or a payload can lead anywhere, and the token must not follow it.
    const { origin } = new URL(api.request.endpoint.parse(options).url);
    if (origin === new URL(releaseUrl).origin) options.headers.authorization = `bearer ${token}`;
  });

  // These two work out their address before that hook runs.
  const { paginate, graphql } = api;
  const atRelease = async (given?: object): Promise<RequestParameters> => ({
    ...given,
    baseUrl: (await grant()).apiUrl,
  });
  Object.assign(api, {
    paginate: async (route: string, parameters?: object) => paginate(route, await atRelease(parameters)),
    graphql: async (query: string, variables?: object) => graphql(query, await atRelease(variables)),
  });

  async function comment(markdown: string): Promise<{ url: string }> {
    const { subject, appId } = await grant();
    if (subject?.pull === undefined)
      throw new Error("This run is not about a pull request, so it cannot comment on one.");
    const marks = names.map((name) => `<!-- belay:${name} -->`);
    const body = `${marks[0]}\n${markdown}`;
    if (body.length > MAX_COMMENT)
      throw new Error(`The comment has ${body.length} characters, and GitHub takes ${MAX_COMMENT}.`);
    const { owner, repo } = subject.repository;
    const issue = { owner, repo, issue_number: subject.pull };
    const tokenUserId = appId === undefined ? (await api.request("GET /user")).data.id : undefined;
    const all = await api.paginate("GET /repos/{owner}/{repo}/issues/{issue_number}/comments", {
      ...issue,
      per_page: 100,
    });
    // Anyone can write the mark, so the author must fit too.
    const [own, ...twins] = all.filter(
      ({ body, user, performed_via_github_app: app }) =>
        marks.some((mark) => body?.startsWith(mark)) &&
        (appId === undefined ? user?.id === tokenUserId : user?.type === "Bot" && app?.id === appId),
    );
    // Two runs that comment at once can each create one.
    for (const { id } of twins) {
      await api.request("DELETE /repos/{owner}/{repo}/issues/comments/{comment_id}", {
        owner,
        repo,
        comment_id: Number(id),
      });
    }
    if (own?.body === body) return { url: own.html_url };
    const { data } = own
      ? await api.request("PATCH /repos/{owner}/{repo}/issues/comments/{comment_id}", {
          owner,
          repo,
          comment_id: Number(own.id),
          body,
        })
      : await api.request("POST /repos/{owner}/{repo}/issues/{issue_number}/comments", { ...issue, body });
    return { url: data.html_url };
  }

  return { api: api as unknown as GitHubApi, comment: (markdown) => comment(markdown).catch(explain) };
}

function explain(error: unknown): never {
  const { response } = error as { response?: Response };
  const reply = response && replyOf(response, Date.now());
  if (reply?.kind === "throttled") {
    throw new RetryAfterError(reply.message, `${Math.ceil((reply.until - Date.now()) / 1_000)}s`, { cause: error });
  }
  if (reply?.kind !== "refused" || reply.status !== 403) throw error;
  const advice =
    'The credential must be allowed to write pull requests. For an App that is `permissions: { pull_requests: "write" }`.';
  throw new Error(`${reply.message}. ${advice}`, { cause: error });
}
