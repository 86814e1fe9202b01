/** The two ways into the GitHub in memory: the engine's port, and a `fetch` for Octokit. */
import type { GitHub } from "../../engine/ports.ts";
import type { Manifest } from "../../model/app/manifest.ts";
import { appSecretOf } from "../../model/github/app.ts";
import type { Pace } from "../../model/github/contact.ts";
import { replyOf } from "../../model/github/reply.ts";
import type { MemoryGitHub } from "./memory-github.ts";
import { APP_ID, handle, matchRoute } from "./routes.ts";

/** GitHub's tokens for an App start like this. */
const APP_TOKEN_PREFIX = "ghs_";

/** A test needs no real credential, so each source has one unless the test gives its own. */
export function standInCredentials({ sources }: Manifest): Record<string, string> {
  const key = appSecretOf(APP_ID, "-----BEGIN PRIVATE KEY-----");
  const all = sources.flatMap(({ github }) => github ?? []);
  return Object.fromEntries(all.map(({ secret, isApp }) => [secret, isApp ? key : "ghp_standInForATest"]));
}

export function memoryPort(github: MemoryGitHub, pace: Pace): GitHub {
  return {
    pace,
    token: async () => ({ kind: "answered", data: `${APP_TOKEN_PREFIX}standInForATest` }),
    async request({ credential }, { route, repository, params }) {
      const all = JSON.parse(JSON.stringify({ ...params, owner: repository?.owner, repo: repository?.repo }));
      const response = handle(github, { route, params: all, isApp: credential.kind === "app" });
      return response
        ? replyOf(response, github.clock.now())
        : { kind: "uncertain", message: "No answer from GitHub." };
    },
  };
}

export function fetchFrom(github: MemoryGitHub): typeof fetch {
  return async (input, init) => {
    const request = new Request(input, init);
    const url = new URL(request.url);
    const path = url.pathname.replace(/^\/api\/v3/, "");
    const matched = matchRoute(github, request.method, path);
    if (!matched) {
      const message = `The test's GitHub has no route ${request.method} ${path}. Give it one with github.answer().`;
      return Response.json({ message }, { status: 404 });
    }
    const params = {
      ...Object.fromEntries(url.searchParams),
      ...JSON.parse((await request.text()) || "{}"),
      ...matched.params,
    };
    const isApp = request.headers.get("authorization")?.includes(` ${APP_TOKEN_PREFIX}`) ?? false;
    const response = handle(github, { route: matched.route, params, isApp });
    if (!response) throw new TypeError("fetch failed");
    const { status, data } = response;
    const headers = Object.entries(response.headers).flatMap(([name, value]): [string, string][] =>
      value === undefined ? [] : [[name, String(value).replace("<?", `<${url.origin}${url.pathname}?`)]],
    );
    return status === 204 ? new Response(null, { status, headers }) : Response.json(data, { status, headers });
  };
}
