/** Lets the console reach a stack's IAM-protected API, by signing its requests on loopback. */

import { createHash, randomBytes, timingSafeEqual } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import { getRequestListener } from "@hono/node-server";
import type { Api } from "../../infra/client/api.ts";
import { listen, originOf } from "../../infra/local/listen.ts";
import { refuseForeign } from "../../infra/local/origin-guard.ts";
import { type ErrorCode, HTTP_STATUS, messageOf } from "../../shared/model/errors.ts";
import { SAFE_HEADERS, serveConsole } from "./serve.ts";

export interface SigningProxy {
  readonly origin: string;
  /** The page sends it as a bearer token. A cookie would also go to every other port of this machine. */
  readonly token: string;
  close(): Promise<void>;
}

type Upstream = Pick<Api, "fetch">;

const API = "/api";
const JSON_TYPE = { "content-type": "application/json" } as const;

const REFUSED =
  "AWS refused your credentials. They must allow execute-api:Invoke on /api. If they have expired, sign in again. " +
  "Keys from the environment or the credentials file are read once, so then restart `belay console` too.";

export async function startProxy(upstream: Upstream, port: number): Promise<SigningProxy> {
  const token = randomBytes(32).toString("hex");
  const answer = (request: Request): Response | Promise<Response> => {
    const foreign = refuseForeign(request);
    if (foreign) return foreign;
    // The console's own files are the same for everyone, and a first visit cannot carry a header.
    if (!new URL(request.url).pathname.startsWith(`${API}/`)) return serveConsole(request);
    if (carries(request, token)) return forward(upstream, request);
    return refusal("unauthorized", "This page lacks the current token. Open the link that `belay console` printed.");
  };
  const server = createServer(getRequestListener(answer, { overrideGlobalObjects: false }));
  return {
    origin: originOf(await listen(server, port)),
    token,
    async close() {
      server.close().closeAllConnections();
      await once(server, "close");
    },
  };
}

function carries(request: Request, token: string): boolean {
  const digest = (text: string): Buffer => createHash("sha256").update(text).digest();
  return timingSafeEqual(digest(request.headers.get("authorization") ?? ""), digest(`Bearer ${token}`));
}

/** No header passes in either direction, so neither the token nor a cookie leaves this machine. */
async function forward(upstream: Upstream, request: Request): Promise<Response> {
  const { method } = request;
  if (method !== "GET" && method !== "POST") return refusal("invalid", "The API takes only GET and POST.");
  const { pathname, search } = new URL(request.url);
  const body = method === "POST" ? { body: await request.text(), headers: JSON_TYPE } : {};
  try {
    const response = await upstream.fetch(pathname.slice(API.length) + search, { method, ...body, redirect: "error" });
    // API Gateway refuses in a form of its own, which names no next step.
    if (response.status === 401 || response.status === 403) {
      await response.body?.cancel();
      return refusal("unauthorized", REFUSED);
    }
    return new Response(response.body, { status: response.status, headers: { ...SAFE_HEADERS, ...JSON_TYPE } });
  } catch (error) {
    return refusal("unavailable", messageOf(error));
  }
}

function refusal(code: ErrorCode, message: string): Response {
  return Response.json({ error: { code, message } }, { status: HTTP_STATUS[code], headers: SAFE_HEADERS });
}
