/** The built handler of the custom resources, sent the synthesised template's own requests, against loopback servers. */
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { pathToFileURL } from "node:url";
import { afterEach, beforeEach, describe, expect, test, vi } from "vitest";
import { handlerPath } from "../../../infra/build/paths.ts";
import { listen, originOf } from "../../../infra/local/listen.ts";
import { capsFor } from "../../../shared/model/topology.ts";
import { allows } from "../../support/cdk/iam.ts";
import { ACCOUNT, APPS, arn, deploy, STACK_ID } from "../../support/cdk/template.ts";

const { handler } = await import(pathToFileURL(handlerPath("lifecycle")).href);

const TABLES = { inbox: "restored-inbox", runs: "restored-runs", deployment: "first-runs" };
const stack = deploy(APPS.full, { tables: TABLES });

const HANGS = () => {};
const reply = (status, body) => (response) =>
  response.writeHead(status).end(typeof body === "string" ? body : JSON.stringify(body));
const refusal = (type) => reply(400, { __type: type, message: `It is ${type}.` });
const xmlRefusal = (code) => reply(400, `<ErrorResponse><Error><Code>${code}</Code></Error></ErrorResponse>`);
const quota = (unreserved) =>
  reply(200, { AccountLimit: { ConcurrentExecutions: 5_000, UnreservedConcurrentExecutions: unreserved } });
const status = (StackStatus) =>
  reply(
    200,
    `<DescribeStacksResponse><DescribeStacksResult><Stacks><member><StackStatus>${StackStatus}</StackStatus></member></Stacks></DescribeStacksResult></DescribeStacksResponse>`,
  );

/** How each AWS action is answered, and each PUT in turn. A test sets these. */
let [aws, onPut] = [{}, []];
let [calls, puts] = [[], []];

function callOf(request, body) {
  const service = /Credential=.*?\/.*?\/.*?\/(.*?)\//.exec(request.headers.authorization)[1];
  if (service === "lambda") return { action: "lambda:GetAccountSettings", resource: "*" };
  if (service === "dynamodb") {
    const input = JSON.parse(body);
    const resource = arn("dynamodb", `table/${input.TableName}${input.IndexName ? `/index/${input.IndexName}` : ""}`);
    return { action: `dynamodb:${request.headers["x-amz-target"].split(".")[1]}`, resource, input };
  }
  const { Action, StackName, AWSServiceName } = Object.fromEntries(new URLSearchParams(body));
  const role = `arn:aws:iam::${ACCOUNT}:role/aws-service-role/${AWSServiceName}/AWSServiceRoleForECS`;
  return { action: `${service}:${Action}`, resource: StackName ?? role };
}

async function serve(request, response) {
  const body = await text(request);
  if (request.method === "PUT") {
    puts.push({ body, type: request.headers["content-type"] });
    return (onPut.shift() ?? reply(200, ""))(response);
  }
  const call = callOf(request, body);
  calls.push(call);
  return aws[call.action.split(":")[1]](response, call.input);
}

let [server, origin, warn] = [];

// Each test has a port of its own, because the SDK goes on retrying a call that the handler has given up on.
beforeEach(async () => {
  [aws, onPut, calls, puts] = [{}, [], [], []];
  warn = vi.spyOn(console, "warn").mockImplementation(() => {});
  server = createServer(serve);
  origin = originOf(await listen(server, 0));
  vi.stubEnv("AWS_ENDPOINT_URL", origin);
});
afterEach(() => {
  vi.unstubAllEnvs();
  warn.mockRestore();
  server.close().closeAllConnections();
  expect(calls.filter((call) => !allows(stack.statementsOf("lifecycle"), call))).toEqual([]);
});

/** Gives the answer. The handler shares out the time that it is told it has, so a short `ms` makes a hang quick. */
async function ask(RequestType, type, { properties = {}, ms = 60_000 } = {}) {
  const ResourceType = `Custom::Belay${type}`;
  const declared = stack.resources.find(({ Type }) => Type === ResourceType)?.Properties;
  const ids = { StackId: STACK_ID, RequestId: "request", LogicalResourceId: "logical" };
  const request = {
    ...ids,
    RequestType,
    ResourceType,
    ResourceProperties: { ...declared, ...properties },
    ResponseURL: `${origin}/answer?Signature=private`,
    PhysicalResourceId: RequestType === "Create" ? undefined : "physical",
  };
  await handler(request, { getRemainingTimeInMillis: () => ms });
  const { body, type: contentType } = puts.at(-1);
  expect([contentType, Buffer.byteLength(body) <= 4_096]).toEqual([undefined, true]);
  const answer = JSON.parse(body);
  expect(answer).toMatchObject({ ...ids, PhysicalResourceId: request.PhysicalResourceId ?? "logical" });
  return answer;
}

describe("the caps", () => {
  test("follow the quota that is not reserved, and an update reads it again", async () => {
    aws.GetAccountSettings = quota(10);
    expect((await ask("Create", "Capacity")).Data).toMatchObject({
      ...capsFor(10),
      quota: 10,
      total: 8,
      totalText: "8",
      apiBurst: 1,
      apiRate: 4,
    });
    aws.GetAccountSettings = quota(900);
    expect((await ask("Update", "Capacity")).Data).toMatchObject({ ...capsFor(900), quota: 900 });
  });

  test.each([
    [{ worker: "5" }, { ...capsFor(1_000), worker: 5 }],
    [{ worker: "900" }, { apply: 8, worker: 900, poller: 16, cleanup: 16, total: 940, apiBurst: 15 }],
    [
      { worker: "1000", apply: "50" },
      { apply: 50, worker: 1_000, poller: 2, cleanup: 2, apiBurst: 1 },
    ],
  ])("keep what the prop names, %j, and the others leave room for ingress", async (concurrency, expected) => {
    aws.GetAccountSettings = quota(1_000);
    expect((await ask("Create", "Capacity", { properties: { concurrency } })).Data).toMatchObject(expected);
  });

  test.each([
    ["refuses", refusal("AccessDeniedException")],
    ["fails", reply(500, "")],
    ["gives no limit", reply(200, {})],
    ["gives no JSON", reply(200, "<html>")],
    ["drops the connection", (response) => response.destroy()],
    ["hangs", HANGS, 1_000],
  ])("fit a quota of 10 if Lambda %s", async (_, behaviour, ms) => {
    aws.GetAccountSettings = behaviour;
    const answer = await ask("Create", "Capacity", { properties: { concurrency: { apply: "3" } }, ms });
    expect(answer).toMatchObject({ Status: "SUCCESS", Data: { ...capsFor(10), apply: 3, quota: 10 } });
    expect(warn).toHaveBeenCalledWith(expect.stringContaining("falls back"));
  });
});

describe("CloudFormation gets its answer", () => {
  test.each(["Capacity", "EcsRole", "AdoptedTables", "OfANewerVersion"])(
    "to the delete of %s, which touches nothing",
    async (type) => {
      expect([(await ask("Delete", type)).Status, calls]).toEqual(["SUCCESS", []]);
    },
  );

  test("to a type or properties that make no sense", async () => {
    expect(await ask("Create", "OfANewerVersion")).toMatchObject({ Status: "FAILED" });
    expect(await ask("Create", "AdoptedTables", { properties: { tables: null } })).toMatchObject({ Status: "FAILED" });
  });

  test("after PUTs that fail, are dropped and hang", async () => {
    onPut = [reply(503, ""), (response) => response.destroy(), HANGS];
    expect((await ask("Create", "RemovalGuard", { ms: 3_000 })).Status).toBe("SUCCESS");
    expect(puts.length).toBeGreaterThanOrEqual(4);
  });

  test("from Lambda's own retry if every PUT fails, with an error that does not hold the signed URL", async () => {
    onPut = Array(5).fill(reply(500, ""));
    const error = await ask("Create", "RemovalGuard", { ms: 3_000 }).catch((thrown) => thrown);
    expect(error.message).toMatch(/^CloudFormation did not take the answer for logical/);
    expect(error.stack).not.toContain("private");
  });
});

describe("ECS's service-linked role", () => {
  test("is left alone where it exists", async () => {
    aws.CreateServiceLinkedRole = xmlRefusal("InvalidInput");
    expect((await ask("Create", "EcsRole")).Status).toBe("SUCCESS");
    expect([calls.length, warn.mock.calls.flat().filter((line) => /falls back/.test(line))]).toEqual([1, []]);
  });

  test("is made where it is missing, and then waited for as long as there is time", async () => {
    aws.CreateServiceLinkedRole = reply(
      200,
      "<CreateServiceLinkedRoleResponse><CreateServiceLinkedRoleResult/></CreateServiceLinkedRoleResponse>",
    );
    expect((await ask("Create", "EcsRole", { ms: 2_000 })).Status).toBe("SUCCESS");
    expect(calls).toMatchObject([{ action: "iam:CreateServiceLinkedRole" }]);
    expect(warn).toHaveBeenCalledWith(expect.stringContaining("within 1 s"));
  });

  test("does not fail a deploy that may not make it", async () => {
    aws.CreateServiceLinkedRole = xmlRefusal("AccessDenied");
    expect((await ask("Create", "EcsRole")).Status).toBe("SUCCESS");
  });
});

describe("adopted tables", () => {
  const INDEXES = { [TABLES.inbox]: ["due", "list", "early"], [TABLES.runs]: ["due", "list", "byWorkflow", "byKey"] };
  const described =
    (TableStatus, indexesOf) =>
    (response, { TableName }) => {
      const GlobalSecondaryIndexes = indexesOf(TableName).map((IndexName) => ({ IndexName }));
      reply(200, { Table: { TableStatus, GlobalSecondaryIndexes } })(response);
    };
  const changes = () => calls.filter(({ action }) => action.includes("Update")).map(({ input }) => input);

  test("get backups, and expiry where it is off", async () => {
    aws.DescribeTable = described("ACTIVE", (name) => INDEXES[name]);
    aws.DescribeTimeToLive = (response, { TableName }) =>
      reply(200, { TimeToLiveDescription: { TimeToLiveStatus: TableName === TABLES.inbox ? "ENABLED" : "DISABLED" } })(
        response,
      );
    aws.UpdateContinuousBackups = reply(200, {});
    aws.UpdateTimeToLive = reply(200, {});
    expect((await ask("Create", "AdoptedTables")).Status).toBe("SUCCESS");
    const PointInTimeRecoverySpecification = { PointInTimeRecoveryEnabled: true };
    expect(changes()).toEqual([
      { TableName: TABLES.inbox, PointInTimeRecoverySpecification },
      { TableName: TABLES.runs, PointInTimeRecoverySpecification },
      { TableName: TABLES.runs, TimeToLiveSpecification: { AttributeName: "expiresAt", Enabled: true } },
    ]);
  });

  test.each([
    [refusal("ResourceNotFoundException"), /tables.inbox is restored-inbox, which cannot be read.*Check its name/],
    [described("CREATING", (name) => INDEXES[name]), /still being restored/],
    [
      described("ACTIVE", () => INDEXES[TABLES.inbox]),
      /tables.runs is restored-runs, which has no index byWorkflow or byKey/,
    ],
    [reply(400, { __type: "Wordy", message: "é".repeat(5_000) }), /cannot be read/],
  ])("that are not fit fail the deploy, unchanged: %#", async (behaviour, reason) => {
    aws.DescribeTable = behaviour;
    expect(await ask("Create", "AdoptedTables")).toMatchObject({
      Status: "FAILED",
      Reason: expect.stringMatching(reason),
    });
    expect(changes()).toEqual([]);
  });
});

describe("removing the stack", () => {
  /** The indexes hold these keys, by table and partition. */
  const holding =
    (keys) =>
    (response, { TableName, ExpressionAttributeValues }) => {
      const partitions = Object.values(ExpressionAttributeValues).map(({ S }) => `${TableName} ${S}`);
      const found = partitions.flatMap((partition) => keys[partition] ?? []);
      reply(200, {
        Items: found.map((pk) => ({ pk: { S: pk }, sk: { S: "-" }, dueAt: { S: "1" }, listAt: { S: "1#e5" } })),
      })(response);
    };
  const LIVE_RUN = { "restored-runs due#3": ["run#a1"] };

  beforeEach(() => {
    aws.DescribeStacks = status("DELETE_IN_PROGRESS");
  });

  test.each([
    [LIVE_RUN, "unfinished runs (a1)"],
    [{ ...LIVE_RUN, "restored-runs resources#0": ["key#f6"] }, "resources that are up (e5) and unfinished runs (a1)"],
    [{ "restored-runs leaks#open": ["leak#b2"] }, "open leaks (b2)"],
    [{ "restored-runs due#0": ["attempt#c3"] }, "other work (attempt#c3)"],
  ])("is refused, naming belay drain, with %j", async (keys, left) => {
    aws.Query = holding(keys);
    expect(await ask("Delete", "RemovalGuard")).toMatchObject({
      Status: "FAILED",
      Reason: `Run \`belay drain --stack Shop\`, then delete the stack again. Removing Belay now would abandon ${left}.`,
    });
  });

  test.each([
    ["nothing but new deliveries is left", holding({ "restored-inbox due#1": ["delivery#d4"] })],
    ["the tables are gone", refusal("ResourceNotFoundException")],
  ])("goes ahead if %s", async (_, behaviour) => {
    aws.Query = behaviour;
    expect((await ask("Delete", "RemovalGuard")).Status).toBe("SUCCESS");
  });

  test.each([
    ["the tables cannot be read", { Query: refusal("AccessDeniedException") }, "could not look"],
    ["the tables hang", { Query: HANGS }, "did not answer", 2_000],
    [
      "a run is alive and the stack's status cannot be read",
      { Query: holding(LIVE_RUN), DescribeStacks: xmlRefusal("AccessDenied") },
      "belay drain",
    ],
  ])("is refused if %s", async (_, behaviours, reason, ms) => {
    Object.assign(aws, behaviours);
    expect(await ask("Delete", "RemovalGuard", { ms })).toMatchObject({
      Status: "FAILED",
      Reason: expect.stringContaining(reason),
    });
  });

  test.each([
    "ROLLBACK_IN_PROGRESS",
    "UPDATE_ROLLBACK_COMPLETE_CLEANUP_IN_PROGRESS",
    "UPDATE_COMPLETE_CLEANUP_IN_PROGRESS",
  ])("never holds up a stack in %s, even with a live run", async (state) => {
    Object.assign(aws, { DescribeStacks: status(state), Query: holding(LIVE_RUN) });
    expect((await ask("Delete", "RemovalGuard")).Status).toBe("SUCCESS");
  });
});
