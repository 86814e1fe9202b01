import { setTimeout as sleep } from "node:timers/promises";
import type { CallContext } from "./credential.ts";
import { accepted, BUSY, preliminary, ServiceError } from "./service-error.ts";

/** Further fields of a request, under the service's own names. They are passed on unchanged. */
export interface MoreFields {
  readonly [field: string]: unknown;
}

export interface Outgoing {
  readonly method: string;
  readonly url: string;
  readonly headers: Readonly<Record<string, string>>;
  readonly body?: string | FormData;
}

export interface Service {
  readonly name: string;
  /** Called for each request, so that nothing depends on the environment in which the config is built. */
  readonly baseUrl: () => string;
  /** Gives the headers to add. */
  readonly authorize: (context: CallContext, request: Outgoing) => Promise<Readonly<Record<string, string>>>;
  readonly fetch?: (url: string, init: RequestInit) => Promise<Response>;
}

/** A method and a path, such as `GET /v1/jobs`. */
export type Route = `${"GET" | "POST" | "DELETE"} /${string}`;

/** Half of the time that a `start` has. One that ran out of time would leave its job in doubt. */
const PATIENCE_MS = 30_000;

const FIRST_PAUSE_MS = 500;
const LONGEST_PAUSE_MS = 8_000;
const MAX_REDIRECTS = 5;

type RequestContext = CallContext & { readonly waitsUntil?: number };

/** Requests that are made with this context wait for a busy service. A poll need not, since there is always another. */
export function patient<Context extends CallContext>(context: Context): Context & RequestContext {
  return { ...context, waitsUntil: Date.now() + PATIENCE_MS };
}

/** Sends `payload` as JSON, or as a form if it is `FormData`, and gives the answer's JSON. */
export async function call<T>(service: Service, context: RequestContext, route: Route, payload?: object): Promise<T> {
  const [method = "", path = ""] = route.split(/ (.*)/s);
  const isForm = payload instanceof FormData;
  const request: Outgoing = {
    method,
    url: urlOf(service, path),
    headers: payload && !isForm ? { "content-type": "application/json" } : {},
    body: isForm ? payload : JSON.stringify(payload),
  };
  const response = await whileBusy(context, async () => accepted(service.name, await send(service, context, request)));
  return jsonOf<T>(service.name, response);
}

/** Gets a file. It is the only kind of request that follows a redirect, since files are often kept on another host. */
export function download(service: Service, context: RequestContext, url: string): Promise<Response> {
  return whileBusy(context, async () => {
    for (let next = url, redirects = 0; ; redirects++) {
      const response = await send(service, context, { method: "GET", url: next, headers: {} });
      const location = response.status >= 300 && response.status < 400 && response.headers.get("location");
      if (!location || redirects === MAX_REDIRECTS) return accepted(service.name, response);
      await response.body?.cancel();
      next = new URL(location, next).href;
    }
  });
}

export function urlOf(service: Service, path: string): string {
  return service.baseUrl().replace(/\/+$/, "") + path;
}

export function isOwnUrl(service: Service, url: string): boolean {
  return new URL(url).origin === new URL(service.baseUrl()).origin;
}

/** Credentials go to the service's own origin alone. `fetch` follows no redirect, since it would take most of them along. */
async function send(service: Service, context: CallContext, request: Outgoing): Promise<Response> {
  const { method, url, body } = request;
  const credentials = isOwnUrl(service, url) ? await preliminary("", service.authorize(context, request)) : {};
  const headers = { ...request.headers, ...credentials };
  return (service.fetch ?? fetch)(url, { method, headers, body, signal: context.signal, redirect: "manual" });
}

/** Repeats only a request that the service turned away. After any other error, a repeated start could be a second job. */
async function whileBusy(context: RequestContext, request: () => Promise<Response>): Promise<Response> {
  const { signal, waitsUntil = 0 } = context;
  for (let backoff = FIRST_PAUSE_MS; ; backoff = Math.min(backoff * 2, LONGEST_PAUSE_MS)) {
    try {
      return await request();
    } catch (error) {
      if (!(error instanceof ServiceError) || error.status !== BUSY) throw error;
      const pause = Math.max(error.retryAfterMs, backoff * (0.5 + Math.random()));
      if (Date.now() + pause > waitsUntil) throw error;
      // Nothing is on its way during the pause, so an abort there is reported as the refusal, which leaves no doubt.
      await sleep(pause, undefined, { signal }).catch(() => Promise.reject(error));
    }
  }
}

export async function jsonOf<T>(name: string, response: Response): Promise<T> {
  const text = await response.text();
  try {
    return JSON.parse(text || "{}") as T;
  } catch {
    throw new ServiceError(`${name} answered ${response.status}, but not with JSON. Check its address.`, 502);
  }
}

/** Not with `readline`, which from Node 24 also ends a line at U+2028 and U+2029. JSON allows both in a string. */
export async function* jsonLines<T>({ body }: Response): AsyncGenerator<T> {
  let unfinished = "";
  for await (const text of body?.pipeThrough(new TextDecoderStream()) ?? []) {
    const lines = text.split("\n");
    lines[0] = unfinished + lines[0];
    unfinished = lines.pop() ?? "";
    for (const line of lines) if (line.trim()) yield JSON.parse(line) as T;
  }
  if (unfinished.trim()) yield JSON.parse(unfinished) as T;
}

/** Undefined if the service gives this error. It goes by the code, since a proxy can give the same status. */
export async function unless<T>(code: string, request: Promise<T>): Promise<T | undefined> {
  try {
    return await request;
  } catch (error) {
    if (error instanceof ServiceError && error.code === code) return undefined;
    throw error;
  }
}

/** A template tag that keeps each value inside its own path segment or query parameter. */
export function route(parts: TemplateStringsArray, ...values: readonly (string | number)[]): Route {
  return String.raw(parts, ...values.map(encodeURIComponent)) as Route;
}
