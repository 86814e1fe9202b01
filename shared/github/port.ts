/** The GitHub port on Octokit. It repeats nothing: the engine knows which requests are safe to repeat, and when. */
import { createAppAuth } from "@octokit/auth-app";
import { Octokit } from "@octokit/core";
import type { GitHub } from "../engine/ports.ts";
import { type Access, type Reply, type Repository, type Response, replyOf } from "../model/github/reply.ts";
import type { Json } from "../model/json.ts";

/** GitHub itself gives up on a request after this long. */
const TIMEOUT_MS = 10_000;

/** A token lasts an hour, and one that is handed to a task must outlast it. */
const REUSE_MS = 30 * 60_000;

const MAX_CACHED = 1_000;

export const USER_AGENT = "belay-workflows";

function clientOf(apiUrl: string): Octokit {
  const bounded: typeof fetch = (url, init) => fetch(url, { ...init, signal: AbortSignal.timeout(TIMEOUT_MS) });
  return new Octokit({ baseUrl: apiUrl, userAgent: USER_AGENT, request: { fetch: bounded } });
}

/** Octokit gives a bigint for an id that is too large for a number. */
function toJson(data: unknown): Json {
  return JSON.parse(JSON.stringify(data ?? null, (_, value) => (typeof value === "bigint" ? String(value) : value)));
}

async function replyTo(send: () => Promise<Omit<Response, "data"> & { data: unknown }>): Promise<Reply> {
  try {
    const response = await send();
    return replyOf({ ...response, data: toJson(response.data) }, Date.now());
  } catch (error) {
    const { response, message } = error as { response?: Response; message?: string };
    return response
      ? replyOf(response, Date.now())
      : { kind: "uncertain", message: `No answer from GitHub: ${message}` };
  }
}

export function octokitPort(): Omit<GitHub, "pace"> {
  const tokens = new Map<string, { readonly token: string; readonly at: number }>();
  const cacheKey = (access: Access, repository?: Repository): string => JSON.stringify([access, repository]);

  /** Without a repository, an App's token is the one that stands for the App itself. */
  async function tokenFor(access: Access, repository: Repository | undefined): Promise<string> {
    const { apiUrl, credential } = access;
    if (credential.kind === "token") return credential.token;
    const cached = tokens.get(cacheKey(access, repository));
    if (cached && Date.now() - cached.at < REUSE_MS) return cached.token;

    const { request } = clientOf(apiUrl);
    const auth = createAppAuth({ appId: credential.id, privateKey: credential.key, request });
    const { token: jwt } = await auth({ type: "app" }).catch(() => {
      // Shaped like Octokit's error, so that `replyTo` reports a refusal.
      throw { response: { status: 401, headers: {}, data: { message: "The App's key is not a valid RSA key." } } };
    });
    if (!repository) return jwt;
    const { owner, repo, id } = repository;
    const headers = { authorization: `bearer ${jwt}` };
    const { data } = await request("GET /repos/{owner}/{repo}/installation", { owner, repo, headers });
    const narrowed = id === undefined ? { repositoryNames: [repo] } : { repositoryIds: [id] };
    const { token } = await auth({ type: "installation", installationId: Number(data.id), ...narrowed });
    if (tokens.size >= MAX_CACHED) tokens.clear();
    tokens.set(cacheKey(access, repository), { token, at: Date.now() });
    return token;
  }

  return {
    token: (access, repository) =>
      replyTo(async () => ({ status: 200, headers: {}, data: await tokenFor(access, repository) })),
    async request(access, { route, repository, params }) {
      const reply = await replyTo(async () => {
        const headers = { authorization: `bearer ${await tokenFor(access, repository)}` };
        const path = repository && { owner: repository.owner, repo: repository.repo };
        return clientOf(access.apiUrl).request(route, { ...params, ...path, headers });
      });
      // A token has the permissions that the App had when it was made, and dies with the installation.
      if (reply.kind === "refused") tokens.delete(cacheKey(access, repository));
      return reply;
    },
  };
}

/** The last step of the manifest flow, which takes no credential. */
export function convertManifest(apiUrl: string, code: string): Promise<Reply> {
  return replyTo(() => clientOf(apiUrl).request("POST /app-manifests/{code}/conversions", { code }));
}
