/** GitHub's manifest flow: a loopback page posts the App's description to GitHub, which sends the browser back with a code. */
import { randomBytes } from "node:crypto";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import { listen, originOf } from "../infra/local/listen.ts";
import { foreignReason } from "../infra/local/origin-guard.ts";
import { convertManifest } from "../shared/github/index.ts";
import { textAt } from "../shared/model/deliveries/sources/fields.ts";
import { BelayError, messageOf } from "../shared/model/errors.ts";
import type { JsonObject } from "../shared/model/json.ts";

/** GitHub allows the whole flow an hour. */
const FLOW_TIMEOUT_MS = 3_600_000;

interface FlowOptions {
  readonly apiUrl: string;
  readonly org: string | undefined;
  readonly manifest: JsonObject;
  store(app: { readonly id: number; readonly key: string; readonly webhookSecret: string }): Promise<void>;
}

interface Created {
  readonly appId: number;
  readonly installUrl: string;
}

const escaped = (text: string): string => text.replace(/[&<>"']/g, (mark) => `&#${mark.charCodeAt(0)};`);

function send(response: ServerResponse, status: number, body: string): void {
  response.writeHead(status, {
    "content-type": "text/html; charset=utf-8",
    "content-security-policy": "default-src 'none'; frame-ancestors 'none'",
    "cache-control": "no-store",
    "referrer-policy": "no-referrer",
    connection: "close",
  });
  response.end(`<!doctype html><html lang="en"><title>Belay</title><h1>Belay's GitHub App</h1>${body}</html>`);
}

/** Enterprise Server has its API under a path of its site, and the others on a host beside it. */
function siteOf(apiUrl: string): string {
  const { origin, pathname } = new URL(apiUrl);
  return pathname === "/" ? origin.replace("//api.", "//") : origin;
}

async function convert({ apiUrl, store }: FlowOptions, code: string): Promise<Created> {
  const reply = await convertManifest(apiUrl, code);
  const data = reply.kind === "answered" ? reply.data : null;
  const [id, key, webhookSecret, page] = ["id", "pem", "webhook_secret", "html_url"].map((path) => textAt(data, path));
  const again = "Delete the App in GitHub's settings, and run this again.";
  if (!id || !key || !webhookSecret || !page) {
    const why = reply.kind === "answered" ? "" : ` (${reply.message})`;
    throw new BelayError("unavailable", `GitHub did not hand over the App's key${why}. ${again}`);
  }
  await store({ id: Number(id), key, webhookSecret }).catch((cause: unknown) => {
    throw new BelayError("unavailable", `Could not store the App's secrets: ${messageOf(cause)}\n${again}`, { cause });
  });
  return { appId: Number(id), installUrl: `${page}/installations/new` };
}

export async function startManifestFlow(options: FlowOptions): Promise<{ url: string; done: Promise<Created> }> {
  const state = randomBytes(16).toString("hex");
  const server = createServer();
  const origin = originOf(await listen(server, 0));
  const owner = options.org === undefined ? "" : `/organizations/${options.org}`;
  const action = `${siteOf(options.apiUrl)}${owner}/settings/apps/new?state=${state}`;
  const manifest = { ...options.manifest, public: false, redirect_url: `${origin}/created` };
  const form = `<p>GitHub will ask for a name, and create an App with this:</p>
<pre>${escaped(JSON.stringify(options.manifest, null, 2))}</pre>
<form method="post" action="${escaped(action)}"><input type="hidden" name="manifest" value="${escaped(JSON.stringify(manifest))}">
<button>Continue on GitHub</button></form>`;

  let conversion: Promise<Created> | undefined;
  const done = new Promise<Created>((resolve, reject) => {
    const late = new BelayError("unavailable", "No App was created within an hour. Run this again.");
    setTimeout(() => reject(late), FLOW_TIMEOUT_MS).unref();
    server.on("request", ({ url = "", headers }: IncomingMessage, response: ServerResponse) => {
      const query = new URLSearchParams(url.split("?")[1]);
      // Without `state`, any page that the browser has open could hand this an App of its own.
      if (foreignReason(headers.host, undefined) || query.get("state") !== state) {
        return send(response, 403, "<p>Use the link that <code>belay github setup</code> printed.</p>");
      }
      const code = query.get("code");
      if (!code) return send(response, 200, form);
      // GitHub takes a code only once, so a reload of the page gets the same answer.
      conversion ??= convert(options, code);
      conversion
        .then(
          ({ installUrl }) =>
            send(response, 200, `<p>It is created. <a href="${escaped(installUrl)}">Install it</a> next.</p>`),
          (error: unknown) => send(response, 502, `<p>${escaped(messageOf(error))}</p>`),
        )
        .then(() => resolve(conversion as Promise<Created>));
    });
  });
  const close = (): void => {
    server.close();
    // A browser keeps spare connections open, which would keep this process alive.
    setTimeout(() => server.closeAllConnections(), 500).unref();
  };
  return { url: `${origin}/?state=${state}`, done: done.finally(close) };
}
