/** `--stack` against a loopback server that plays CloudFormation and API Gateway. */

import { createServer, type IncomingMessage } from "node:http";
import { afterAll, beforeAll, beforeEach, describe, expect, it, vi } from "vitest";
import { OUTPUTS } from "../../infra/cdk/outputs.ts";
import { openStack } from "../../infra/client/stack.ts";
import { listen, originOf } from "../../infra/local/listen.ts";
import { belay } from "../support/cli.ts";
import { until } from "../support/until.ts";

const ORIGIN = "https://abc123.execute-api.us-east-1.amazonaws.com";
const BASE = "/_aws/execute-api/abc123/$default";

const outputs = Object.entries({
  [OUTPUTS.api]: ORIGIN,
  [OUTPUTS.secretPrefix]: "belay/",
  [OUTPUTS.concurrency]: "6",
  [`${OUTPUTS.webhookUrl}github`]: `${ORIGIN}/webhooks/github`,
  [`${OUTPUTS.webhookSecret}github`]: "arn:secret",
}).map(([name, value]) => `<member><Description>${name}</Description><OutputValue>${value}</OutputValue></member>`);

const STACK = `<DescribeStacksResponse><DescribeStacksResult><Stacks><member><Outputs>${outputs.join("")}</Outputs></member></Stacks></DescribeStacksResult></DescribeStacksResponse>`;
const NO_STACK =
  "<ErrorResponse><Error><Code>ValidationError</Code><Message>Stack with id Typo does not exist</Message></Error></ErrorResponse>";

let endpoint: string;
let calls: IncomingMessage[];
let answer: { status: number; body: string };

const server = createServer(async (request, response) => {
  const body = Buffer.concat(await request.toArray()).toString();
  if (request.url !== "/") {
    calls.push(request);
    response.writeHead(answer.status).end(answer.body);
  } else if (new URLSearchParams(body).get("StackName") === "Prod") response.end(STACK);
  else response.writeHead(400).end(NO_STACK);
});

beforeAll(async () => {
  endpoint = originOf(await listen(server, 0));
  vi.stubEnv("AWS_ENDPOINT_URL", `${endpoint}/`);
});

beforeEach(() => {
  calls = [];
  answer = { status: 200, body: '{"items":[],"cursor":null}' };
});

afterAll(() => {
  vi.unstubAllEnvs();
  server.close().closeAllConnections();
});

describe("--stack", () => {
  it("signs a request for the stack's API, at the path where an emulator serves it", async () => {
    answer.body = '{"items":[],"cursor":null,"keys":[]}';
    const { status, stdout } = await belay(["runs", "--key", "a b+c#1", "--stack", "Prod", "--json"]);
    expect([status, stdout]).toEqual([0, '{"items":[],"cursor":null}\n']);
    expect(calls.map((call) => call.url)).toEqual([
      `${BASE}/api/search?q=a%20b%2Bc%231`,
      `${BASE}/api/runs?key=a%20b%2Bc%231&limit=20`,
    ]);
    expect(calls[0]?.headers.authorization).toMatch(
      /^AWS4-HMAC-SHA256 Credential=test\/\d{8}\/us-east-1\/execute-api\/aws4_request, SignedHeaders=host;x-amz-date, /,
    );
  });

  it.each([[[]], [["onFailure"]], [["$callback"]]])(
    "reads a callback's logs with no escape in the path: %j",
    async (task) => {
      const callback = { name: "onFailure", state: "success", attempts: [{ number: 1 }] };
      answer.body = JSON.stringify({ tasks: [], callback, items: [], cursor: null });
      expect((await belay(["logs", "abc", ...task, "--stack", "Prod"])).status).toBe(0);
      expect(calls.at(-1)?.url?.split("?")[0]).toBe(`${BASE}/api/runs/abc/callback/logs`);
    },
  );

  it("blames an id that would need an escape, and not the credentials", async () => {
    expect((await belay(["logs", "#42", "--stack", "Prod"])).stderr).toContain('Nothing has the id "#42"');
    expect(calls).toEqual([]);
  });

  it("gives webhook URLs that reach the emulator", async () => {
    expect((await openStack("Prod")).webhooks.get("github")?.url).toBe(`${endpoint}${BASE}/webhooks/github`);
  });

  it("says what to check when there is no such stack", async () => {
    const { status, stderr } = await belay(["--stack", "Typo", "runs"]);
    expect(status).toBe(1);
    expect(stderr).toMatch(/Stack with id Typo does not exist\nCheck its name.*AWS_REGION/);
  });

  it("names the permission when IAM refuses", async () => {
    answer = { status: 403, body: '{"message":"Forbidden"}' };
    expect((await belay(["runs", "--stack", "Prod"])).stderr).toMatch(/403 Forbidden.*\n.*execute-api:Invoke/);
  });

  it("does not repeat a write whose outcome is unknown", async () => {
    answer = { status: 502, body: "<html>" };
    const { stderr } = await belay(["start", "nightly", "--stack", "Prod", "--json"]);
    expect(JSON.parse(stderr).error).toEqual({ code: "unavailable", message: expect.stringContaining("502") });
    expect(calls).toHaveLength(1);
  });

  it("sends a throttled request again, since it did nothing", async () => {
    answer = { status: 429, body: '{"message":"Too Many Requests"}' };
    const finished = belay(["pause", "nightly", "--stack", "Prod"]);
    await until("a second try", () => calls.length > 1);
    answer = { status: 200, body: '{"id":"nightly"}' };
    expect(await finished).toMatchObject({ status: 0, stdout: "Paused nightly.\n" });
  });

  it("suggests commands for the same stack", async () => {
    expect((await belay(["runs", "--stack", "Prod"])).stderr).toContain("`belay workflows --stack Prod`");
  });

  it("refuses an empty name, and --data beside it", async () => {
    expect((await belay(["runs", "--stack", ""])).stderr).toContain("--stack is empty");
    expect((await belay(["runs", "--stack", "Prod", "--data", "x"])).stderr).toContain("only one of them");
    expect(calls).toEqual([]);
  });
});
