/** The REST API over HTTP, and its handler with events as API Gateway makes them. */
import { afterAll, describe, expect, it } from "vitest";
import { createApi } from "../../../functions/api/handler.ts";
import { ENDPOINTS } from "../../../shared/model/api/endpoints/all.ts";
import { deliveryRequest, withParams, withQuery } from "../../../shared/model/api/paths.ts";
import { intercept, pullRequest, startSystem, taskOf, until } from "../../support/system.ts";
import { appSource } from "./app.ts";

const system = await startSystem({ source: appSource() });
afterAll(() => system.stop());

const DAY = 86_400_000;

/** Calls the handler as Lambda would. API Gateway has decoded `path` by then. */
async function invoke(method, path, { ports = system.ports, query = "", authorizer = undefined } = {}) {
  const event = { rawPath: `/api${path}`, rawQueryString: query, requestContext: { http: { method }, authorizer } };
  const answer = await createApi(ports)(event, { getRemainingTimeInMillis: () => 29_000 });
  const body = JSON.parse(Buffer.from(answer.body, answer.isBase64Encoded ? "base64" : "utf8").toString());
  return { status: answer.statusCode, body, bytes: Buffer.byteLength(JSON.stringify(answer)) };
}

const later = (ms) => ({ ...system.ports, clock: { ...system.ports.clock, now: () => Date.now() + ms } });

const order = (id, fields = {}) => system.send("orders", "note", { id, type: "note", ...fields });

describe.concurrent("reading", () => {
  it("shows a workflow's conditions, and its tasks'", async () => {
    const workflow = await system.get("/workflows/preview/");
    expect(workflow).toMatchObject({ paused: false, needsDelivery: true, concurrency: "queue" });
    expect(workflow.cancelOn[0].description).toBe("pull_request deliveries with action closed");
    expect(workflow.tasks.map(({ id, cancelOn, cancelState }) => [id, cancelOn.length, cancelState])).toEqual([
      ["deploy", 0, null],
      ["serve", 1, "skipped"],
      ["destroy", 0, null],
    ]);
    expect((await system.get("/webhooks")).items.map(({ name }) => name)).toEqual(["github", "orders"]);
  });

  it("shows what a delivery started and what a later one cancelled", async () => {
    const label = await system.sendAndApply("github", "pull_request", pullRequest("labeled", 1));
    const [id] = label.runs;
    expect(label).toMatchObject({ outcome: "accepted", explanation: "It started preview.", cancelRequests: [] });
    expect((await system.waitForTask(id, "serve", "waiting")).waitingFor).toMatch(/^Sleeping until 20/);

    const { deliveryId } = await system.send("github", "pull_request", pullRequest("closed", 1));
    const run = await system.waitForRun(id, "cancelled");
    expect(run).toMatchObject({ cause: "webhook", note: `Cancelled by webhook github delivery ${deliveryId}` });
    expect(taskOf(run, "deploy")).toMatchObject({ output: { key: "my-org/web#1", sha: "a1" }, abridged: false });
    expect(taskOf(run, "serve").attempts).toMatchObject([{ number: 1, state: "cancelled", stop: { cause: "cancel" } }]);
    expect(await system.applied("github", deliveryId)).toMatchObject({
      explanation: "It cancelled 1 run of preview.",
      payload: { action: "closed" },
      runs: [],
      goneRuns: [],
      decisions: [{ workflow: "preview", decision: "cancel_requested", run: null }],
      cancelRequests: [{ workflow: "preview", status: "applied", result: { runs: [id], tasks: [], error: null } }],
    });
  });

  it("says what a wait is for, and gives the delivery as its output", async () => {
    const { id } = await system.start("paid", { order: "o-1" });
    expect((await system.waitForTask(id, "payment", "waiting")).waitingFor).toMatch(/paid deliveries.*o-1/);
    const delivery = await system.sendAndApply("orders", "paid", { id: "pay-1", type: "paid", order: "o-1" });
    const { output } = taskOf(await system.waitForRun(id, "success"), "payment");
    expect(output).toMatchObject({ deliveryId: delivery.deliveryId, payload: { order: "o-1" } });
  });

  it("shows a 10,000-item fan-out as counts and a paged list", async () => {
    const { id } = await system.start("wide");
    const run = await system.waitForRun(id, (seen) => taskOf(seen, "nap").items?.counts.waiting === 5);
    expect(taskOf(run, "nap").items).toEqual({ total: 10_000, counts: { waiting: 5, pending: 9_995 } });
    expect(JSON.stringify(run).length).toBeLessThan(2_000);

    const items = (query) => system.get(`/runs/${id}/tasks/nap/items?${query}`);
    const page = await items("state=pending&limit=2");
    expect(page.items.map(({ index }) => index)).toEqual([5, 6]);
    expect((await items(`state=pending&limit=1&cursor=${page.cursor}`)).items[0].index).toBe(7);
    expect(await items("from=9999")).toMatchObject({ items: [{ index: 9_999, state: "pending" }], cursor: null });
  });

  it("leaves large values out of a run, and gives each within Lambda's limit", async () => {
    const input = "\\".repeat(2_000_000);
    const run = await system.waitForRun((await system.start("large", input)).id, "success");
    expect(run).toMatchObject({ input: null, inputOmitted: true });
    expect(run.tasks.map(({ output, outputOmitted }) => [output?.length, outputOmitted])).toEqual([
      [undefined, true],
      [undefined, true],
      [10_000, false],
    ]);
    const { body, bytes } = await invoke("GET", `/runs/${run.id}/tasks/a/output`);
    expect(body.output === '"'.repeat(2_000_000)).toBe(true);
    expect(bytes).toBeLessThan(6 * 2 ** 20);
    expect((await system.get(`/runs/${run.id}/input`)).input === input).toBe(true);
  });

  it("gives a container's log", async () => {
    const run = await system.waitForRun((await system.start("boxed")).id, "success");
    expect(taskOf(run, "box").attempts[0].taskArn).toMatch(/^arn:aws:ecs:/);
    const { items } = await system.get(`/runs/${run.id}/tasks/box/logs`);
    expect(items).toMatchObject([{ attempt: 1, lines: [{ text: "from the box" }] }]);
  });

  it.each(["a/b", "a/replay", "50% off?#x=1&y+z", "%2F", "注文 №7 🚀", "..", "-", "a\\b", "trailing/"])(
    "finds and replays the delivery %s",
    async (deliveryId) => {
      await order(deliveryId);
      const { params, query } = deliveryRequest({ webhook: "orders", deliveryId });
      const path = withParams("/webhooks/{webhook}/deliveries/{delivery}", params);
      expect((await system.get(withQuery(path, query))).deliveryId).toBe(deliveryId);
      expect((await system.post(withQuery(`${path}/replay`, query))).deliveryId).toBe(deliveryId);
      // A URL cannot hold this one in its path.
      if (deliveryId !== "..") expect((await system.delivery("orders", deliveryId)).deliveryId).toBe(deliveryId);
    },
  );

  it("finds a delivery by a path that API Gateway has decoded", async () => {
    const id = "team/100% #1 é";
    await order(id);
    expect((await invoke("GET", `/webhooks/orders/deliveries/${id}`)).body.deliveryId).toBe(id);
  });

  it("describes every route, and every schema that it names", async () => {
    const document = await system.get("/openapi.json");
    const routes = Object.entries(document.paths).flatMap(([path, methods]) =>
      Object.keys(methods).map((method) => ({ method: method.toUpperCase(), path })),
    );
    expect(routes).toHaveLength(Object.values(ENDPOINTS).flat().length);
    for (const { method, path } of routes) {
      const { status, body } = await invoke(method, path.slice("/api".length).replace(/{\w+}/g, "x"));
      expect(Object.keys(document.paths[path][method.toLowerCase()].responses)).toContain(String(status));
      expect(body.error?.message ?? "").not.toContain("no route");
    }
    const named = JSON.stringify(document).match(/(?<=#\/components\/schemas\/)\w+/g);
    expect([...new Set(named)].sort()).toEqual(Object.keys(document.components.schemas).sort());
    expect(document.paths["/api/runs"].get.parameters).toContainEqual(
      expect.objectContaining({ name: "limit", required: false, schema: expect.objectContaining({ maximum: 100 }) }),
    );
  });
});

describe.concurrent("refusing", () => {
  const START = "/workflows/echo/runs";
  const RUN = "/runs/0123456789abcdef0123";

  it.each([
    ["GET", "/runs?limit=0", undefined, 400, '"limit" must be a whole number from 1 to 100'],
    ["GET", "/runs?limit=101", undefined, 400, "from 1 to 100"],
    ["GET", "/runs?limit=1e1", undefined, 400, "from 1 to 100"],
    ["GET", "/runs?cursor=abc", undefined, 400, "The cursor is not one"],
    ["GET", `/runs?cursor=${btoa("1:7")}`, undefined, 400, "The cursor is not one"],
    ["GET", "/runs?state=done", undefined, 400, "must be one of: queued, running"],
    ["GET", "/runs?status=failed", undefined, 400, 'no query parameter "status". This route takes: workflow, key'],
    ["GET", "/runs?__proto__=x", undefined, 400, 'no query parameter "__proto__"'],
    ["GET", "/runs?state=failed&state=success", undefined, 400, "is repeated"],
    ["GET", `/runs?key=${"k".repeat(2_049)}`, undefined, 400, "1 to 2048 characters"],
    ["GET", "/runs/%E0%A4%A", undefined, 404, "There is no run"],
    ["GET", `/runs/${"f".repeat(3_000)}`, undefined, 404, "There is no run"],
    ["GET", "/workflows/constructor", undefined, 404, "preview, echo"],
    ["GET", "/webhooks/gitlab/deliveries", undefined, 404, "github, orders"],
    ["GET", "/webhooks/github/deliveries/none", undefined, 404, "There is no delivery none"],
    ["GET", "/nothing", undefined, 404, "/api/openapi.json"],
    ["GET", `${RUN}/cancel`, undefined, 405, "Use POST"],
    ["DELETE", RUN, undefined, 405, "Use GET"],
    ["POST", START, "{", 400, "not valid JSON"],
    ["POST", START, "[]", 400, "not a JSON object"],
    ["POST", START, new Uint8Array([0xff]), 400, "not UTF-8"],
    ["POST", START, '{"pr":42}', 400, 'no field "pr". This route takes: input,'],
    ["POST", START, '{"__proto__":{"input":1}}', 400, 'no field "__proto__"'],
    ["POST", START, `{"input":${"[".repeat(100_000)}`, 400, "nested more than 200"],
    ["POST", START, JSON.stringify({ input: "x".repeat(4 * 2 ** 20) }), 413, "4 MB"],
    ["POST", START, JSON.stringify({ input: "x".repeat(5_000_000) }), 413, "4 MB"],
    ["POST", START, '{"idempotencyKey":""}', 400, '"idempotencyKey" must be a string'],
    ["POST", START, '{"scheduledAt":"2027-01-31T09:00"}', 400, "with its zone"],
    ["POST", START, '{"scheduledAt":"2027-02-30T09:00Z"}', 400, "with its zone"],
    ["POST", START, '{"webhook":"github"}', 400, "Name the delivery"],
    ["POST", "/workflows/typed/runs", '{"input":{"count":"1"}}', 400, "count"],
    ["POST", "/workflows/preview/runs", "", 400, "needs a delivery"],
    ["POST", `${RUN}/cancel`, '{"force":"yes"}', 400, '"force" must be true or false'],
    ["POST", `${RUN}/tasks/a/mark`, "", 400, '"state" must be one of: success, failed'],
    ["POST", `${RUN}/tasks/a/clear`, '{"item":-1}', 400, "from 0 to 9999"],
    ["POST", "/leaks/none/retry", "", 404, "There is no leak"],
  ])("case %#: %s is refused with its cause", async (method, path, body, status, message) => {
    const response = await fetch(`${system.api}/api${path}`, { method, body });
    expect(await response.json()).toEqual({
      error: { code: expect.any(String), message: expect.stringContaining(message) },
    });
    expect(response.status).toBe(status);
  });

  it("takes a form's content type, a byte order mark, nulls and blank filters", async () => {
    const headers = { "content-type": "application/x-www-form-urlencoded" };
    const body = '\ufeff{"input":{"key":"plain"},"delivery":null}';
    const run = await (await fetch(`${system.api}/api${START}`, { method: "POST", headers, body })).json();
    expect((await system.get("/runs?key=plain&state=&workflow=&cursor=")).items).toMatchObject([{ id: run.id }]);
  });

  it("answers 503 when storage fails", async () => {
    const runs = intercept(system.ports.runs, { get: () => Promise.reject(new Error("Throttled")) });
    const { status, body } = await invoke("GET", RUN, { ports: { ...system.ports, runs } });
    expect([status, body.error]).toEqual([503, { code: "unavailable", message: expect.stringContaining("Throttled") }]);
  });
});

// These cases run in order, and also read what those above have left, such as the unended run of `wide`.
describe("lists", () => {
  const PATIENT = { timeout: 45_000 };
  const workflowsOf = (runs) => runs.map(({ workflow }) => workflow);

  async function pages(path) {
    const found = [];
    for (let cursor = ""; cursor !== null; ) {
      const page = await system.get(`${path}&cursor=${cursor}`);
      found.push(page.items);
      cursor = page.cursor;
    }
    return found;
  }

  async function countCalls(path, query) {
    const calls = [];
    const counted = (table) =>
      intercept(
        table,
        Object.fromEntries(
          ["get", "getMany", "query"].map((name) => [
            name,
            (real, argument) => {
              calls.push(name);
              return real(argument);
            },
          ]),
        ),
      );
    const { ports } = system;
    const { body } = await invoke("GET", path, {
      query,
      ports: { ...ports, inbox: counted(ports.inbox), runs: counted(ports.runs) },
    });
    return { items: body.items.length, calls: calls.sort().join(" ") };
  }

  it("pages runs newest first by every filter, whatever starts meanwhile", async () => {
    const ids = [];
    for (let n = 0; n < 5; n++) ids.unshift((await system.start("echo", { key: "paged", fail: n % 2 ? "no" : "" })).id);
    await Promise.all(ids.map((id) => system.waitForRun(id)));
    const idsOf = async (query) => (await pages(`/runs?${query}`)).map((page) => page.map(({ id }) => id));
    expect(await idsOf("key=paged&limit=2")).toEqual([ids.slice(0, 2), ids.slice(2, 4), ids.slice(4)]);
    expect(await idsOf("key=paged&state=success&limit=2")).toEqual([[ids[0], ids[2]], [ids[4]]]);
    expect((await idsOf("workflow=echo&state=failed&limit=1")).flat()).toEqual([ids[1], ids[3]]);
    expect(await idsOf("key=paged&workflow=fan")).toEqual([[]]);
    await expect.poll(async () => workflowsOf(await system.runs({ state: "running" })), PATIENT).toEqual(["wide"]);

    const first = await system.get("/runs?limit=2");
    await system.start("echo");
    const second = await system.get(`/runs?limit=3&cursor=${first.cursor}`);
    expect([...first.items, ...second.items].map(({ id }) => id)).toEqual(ids);
  });

  it("reads a page of runs without reading the rest", async () => {
    expect(await countCalls("/runs", "limit=2")).toEqual({ items: 2, calls: `getMany${" query".repeat(16)}` });
    expect(await countCalls("/runs", "key=paged")).toEqual({ items: 5, calls: "getMany query" });
  });

  it("reads a page of deliveries in a fixed number of calls, and no requests for those without a key", async () => {
    const ids = [];
    for (let n = 0; n < 12; n++)
      ids.unshift((await system.send("github", "pull_request", pullRequest("closed", 2))).deliveryId);
    const path = "/webhooks/github/deliveries";
    const keyed = "getMany getMany query query query query";
    expect(await countCalls(path, "limit=2")).toEqual({ items: 2, calls: keyed });
    expect(await countCalls(path, "limit=12")).toEqual({ items: 12, calls: keyed });
    expect(await countCalls(path, "key=my-org/web%232")).toEqual({ items: 12, calls: "getMany getMany query" });
    for (const query of ["limit=5", "limit=5&key=my-org/web%232"]) {
      const listed = (await pages(`${path}?${query}`)).flat().map(({ deliveryId }) => deliveryId);
      expect(listed.slice(0, 12)).toEqual(ids);
    }

    for (let n = 0; n < 3; n++) await system.send("github", "star", { action: "created" });
    expect(await countCalls(path, "limit=3")).toEqual({ items: 3, calls: "getMany query query query query" });
  });

  it("shows an early delivery as expired behind too many newer ones, or past its window", async () => {
    for (const id of ["e1", "e2", "e3", "e4"]) await order(id, { order: "early" });
    const outcomes = async (ports) =>
      (await invoke("GET", "/webhooks/orders/deliveries", { ports, query: "key=early" })).body.items.map(
        ({ outcome }) => outcome,
      );
    expect(await outcomes(system.ports)).toEqual(["early", "early", "early", "expired"]);
    expect(await outcomes(later(11 * 60_000))).toEqual(["expired", "expired", "expired", "expired"]);
  });

  it("records the IAM caller in the audit log, or else local", async () => {
    const userArn = "arn:aws:sts::111122223333:assumed-role/Operator/ci";
    const { body } = await invoke("POST", "/workflows/idle/pause", { authorizer: { iam: { userArn } } });
    expect(body).toMatchObject({ paused: true, pausedBy: userArn });
    await system.post("/workflows/idle/unpause");
    const entries = (await pages("/audit?limit=7")).flat();
    expect(entries.filter(({ workflow }) => workflow === "idle")).toMatchObject([
      { event: "workflow_unpause", actor: "local" },
      { event: "workflow_pause", actor: userArn },
    ]);
    expect(entries.find(({ event }) => event === "webhook_cancel").actor).toMatch(/^webhook github delivery /);
  });

  it("treats what is past retention as gone, though TTL has deleted nothing", async () => {
    const { id } = await system.waitForRun((await system.start("echo")).id);
    const { deliveryId } = await system.sendAndApply("github", "pull_request", pullRequest("closed", 3));
    const { cursor } = await system.get("/webhooks/github/deliveries?limit=1");
    const get = (path, query, days = 31) => invoke("GET", path, { query, ports: later(days * DAY) });
    await until("the run to settle and expire", async () => (await get(`/runs/${id}`)).status === 404);
    expect((await get(`/runs/${id}`, "", 29)).status).toBe(200);
    await expect.poll(async () => workflowsOf((await get("/runs")).body.items), PATIENT).toEqual(["wide"]);
    expect((await get(`/webhooks/github/deliveries/${deliveryId}`)).status).toBe(404);
    for (const query of ["", "key=my-org/web%233", `cursor=${cursor}`, `key=my-org/web%233&cursor=${cursor}`]) {
      expect((await get("/webhooks/github/deliveries", query)).body).toEqual({ items: [], cursor: null });
    }
    expect((await get("/audit")).body.items).toEqual([]);
  });

  it("names the runs of a delivery that are gone", async () => {
    const { runs, deliveryId } = await system.sendAndApply("orders", "idle", { id: "gone", type: "idle" });
    await system.waitForRun(runs[0]);
    await system.ports.runs.delete({ pk: `run#${runs[0]}`, sk: "run" });
    expect((await system.delivery("orders", deliveryId)).goneRuns).toEqual(runs);
  });
});
