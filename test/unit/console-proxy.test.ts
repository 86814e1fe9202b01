import { once } from "node:events";
import { createServer, request, type ServerResponse } from "node:http";
import { text } from "node:stream/consumers";
import { afterAll, beforeAll, beforeEach, describe, expect, it, vi } from "vitest";
import { connect } from "../../cli/client.ts";
import { type SigningProxy, startProxy } from "../../cli/console/proxy.ts";
import { OUTPUTS } from "../../infra/cdk/outputs.ts";
import type { Api } from "../../infra/client/api.ts";
import { listen, originOf } from "../../infra/local/listen.ts";
import { startAccount } from "../support/account.ts";
import { belay } from "../support/cli.ts";

let account: Awaited<ReturnType<typeof startAccount>>;
let client: Api;
let proxy: SigningProxy;
let calls = [];
let reply: (response: ServerResponse) => void;

/** Plays the stack's HTTP API. */
const gateway = createServer(async (incoming, response) => {
  calls.push({ method: incoming.method, url: incoming.url, headers: incoming.headers, body: await text(incoming) });
  reply(response);
});

/** Not `fetch`, which would not send a `Host` of the test's choosing, nor a path as it is written. */
async function ask(path, { method = "GET", headers = {}, body = undefined } = {}) {
  const [response] = await once(request(proxy.origin, { path, method, headers }).end(body), "response");
  return { status: response.statusCode, headers: response.headers, body: await text(response) };
}

const withToken = (headers = {}) => ({ authorization: `Bearer ${proxy.token}`, ...headers });

beforeAll(async () => {
  account = await startAccount();
  const api = originOf(await listen(gateway, 0));
  account.outputs = { [OUTPUTS.api]: api, [OUTPUTS.secretPrefix]: "belay/", [OUTPUTS.concurrency]: "6" };
  vi.stubEnv("AWS_ENDPOINT_URL", account.endpoint);
  client = await connect({ kind: "stack", name: "Prod", config: "" });
  proxy = await startProxy(client, 0);
});

beforeEach(() => {
  calls = [];
  reply = (response) => response.end('{"items":[]}');
});

afterAll(async () => {
  vi.unstubAllEnvs();
  await proxy.close();
  account.close();
  gateway.close().closeAllConnections();
});

describe("the console's proxy", () => {
  it("signs a request that carries the token, and passes on its query unchanged", async () => {
    const path = "/api/runs?key=my-org%2Fweb%2342%20%2B";
    expect(await ask(path, { headers: withToken() })).toMatchObject({ status: 200, body: '{"items":[]}' });
    expect(calls.map((call) => call.url)).toEqual([path]);
    expect(calls[0].headers.authorization).toMatch(/^AWS4-HMAC-SHA256 Credential=test\/\d+\/us-east-1\/execute-api\//);
  });

  it("passes on a body and the API's own refusal", async () => {
    const refusal = '{"error":{"code":"conflict","message":"It has ended."}}';
    reply = (response) => response.writeHead(409).end(refusal);
    const sent = { method: "POST", headers: withToken({ origin: proxy.origin }), body: '{"input":"é🙂"}' };
    expect(await ask("/api/runs/a/cancel", sent)).toMatchObject({ status: 409, body: refusal });
    expect(calls).toMatchObject([{ method: "POST", body: sent.body, headers: { "content-type": "application/json" } }]);
  });

  it("sends neither the token nor a cookie to AWS, and lets no answer set a cookie or be a page", async () => {
    reply = (response) => response.writeHead(200, { "set-cookie": "a=b", "content-type": "text/html" }).end("{}");
    const { headers } = await ask("/api/runs", { headers: withToken({ cookie: "other=app" }) });
    expect(JSON.stringify(calls)).not.toMatch(new RegExp(`${proxy.token}|other=app`));
    expect(headers["set-cookie"]).toBeUndefined();
    expect(headers).toMatchObject({ "content-type": "application/json", "x-content-type-options": "nosniff" });
  });

  it("refuses a missing, short or misplaced token, and that of another launch", async () => {
    const other = await startProxy(client, 0);
    await other.close();
    const answers = await Promise.all([
      ask("/api/runs"),
      ask("/api/runs", { headers: { authorization: `Bearer ${proxy.token.slice(1)}` } }),
      ask("/api/runs", { headers: { authorization: `Bearer ${other.token}` } }),
      ask("/api/runs", { headers: { cookie: `token=${proxy.token}` } }),
      ask(`/api/runs?token=${proxy.token}`),
    ]);
    expect(answers.map(({ status }) => status)).toEqual([401, 401, 401, 401, 401]);
    expect(answers[0].body).toContain("Open the link that `belay console` printed");
    expect(calls).toEqual([]);
  });

  it.each([
    { host: "rebound.example" },
    { host: "localhost.rebound.example" },
    { origin: "https://elsewhere.example" },
    { origin: "http://127.0.0.1:1" },
    { origin: "null" },
  ])("refuses %o even with the token", async (foreign) => {
    for (const path of ["/", "/api/runs"]) expect((await ask(path, { headers: withToken(foreign) })).status).toBe(403);
    expect(calls).toEqual([]);
  });

  it("signs nothing outside the API, and serves no file but the console's", async () => {
    const paths = ["/webhooks/github", "/api/../gate/a/claim", "/api/%2e%2e/webhooks/github", "/../child.mjs"];
    for (const path of paths) expect([400, 404], path).toContain((await ask(path, { headers: withToken() })).status);
    expect(calls).toEqual([]);
  });

  it("serves the page under a strict policy, with no token in it", async () => {
    const { status, headers, body } = await ask("/");
    expect(status).toBe(200);
    expect(body).toContain("<title>Belay</title>");
    expect(JSON.stringify([headers, body])).not.toContain(proxy.token);
    expect(headers["content-security-policy"]).toMatch(/^default-src 'none';.*frame-ancestors 'none'/);
    expect(headers["content-security-policy"]).not.toContain("unsafe");
  });

  it("says what to do when AWS refuses the credentials or does not answer", async () => {
    reply = (response) => response.writeHead(403).end('{"message":"Forbidden"}');
    expect((await ask("/api/runs", { headers: withToken() })).body).toContain("execute-api:Invoke");
    reply = (response) => response.destroy();
    const { status, body } = await ask("/api/runs", { headers: withToken() });
    expect([status, JSON.parse(body).error.message]).toEqual([503, expect.stringContaining("Check your network")]);
  });
});

describe("belay console", () => {
  it("names the next step when its port is taken", async () => {
    const { status, stderr } = await belay(["console", "--stack", "Prod", "--port", new URL(proxy.origin).port]);
    expect([status, stderr]).toEqual([1, expect.stringContaining("Leave out --port")]);
  });

  it("names the next step when no local runtime is running", async () => {
    const { status, stderr } = await belay(["console", "--data", "no-such-folder"]);
    expect([status, stderr]).toEqual([1, expect.stringContaining("Start one with `belay dev`")]);
  });
});
