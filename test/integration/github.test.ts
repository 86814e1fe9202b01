/** The real Octokit, from the built bundles, against the loopback GitHub. Each exchange is held to GitHub's description. */
import { readFileSync } from "node:fs";
import { afterAll, afterEach, beforeAll, expect, test } from "vitest";
import { runCli } from "../../cli/program.ts";
import { CHILD_PATH, GITHUB_PATH, handlerPath } from "../../infra/build/paths.ts";
import { contactPlace } from "../../shared/engine/store/github.ts";
import { read, revise } from "../../shared/engine/store/records.ts";
import { octokitPort } from "../../shared/github/index.ts";
import { FUNCTIONS } from "../../shared/model/topology.ts";
import { belay } from "../support/cli.ts";
import { faultsOf } from "../support/github/openapi.ts";
import { type LoopbackGitHub, startGitHub, TOKEN, WEBHOOK_SECRET } from "../support/github/server.ts";
import { type System, startSystem, until } from "../support/system.ts";

const SHA = "a".repeat(40);
let hub: LoopbackGitHub;
let system: System;
let flags: string[];

beforeAll(async () => {
  hub = await startGitHub(faultsOf);
  system = await startSystem({
    sweeper: 500,
    timing: { landing: 500, sweepAhead: 1_000 },
    wrap: (_, ports) => ({ ...ports, github: { ...ports.github, pace: { writeMs: 0, readMs: 0, creationMs: 0 } } }),
    source: `
      import { defineApp, github, workflow } from "belay-workflows";
      const gh = github("github", { app: true, apiUrl: "${hub.origin}/", reconcileEvery: "1s", permissions: { pull_requests: "write" } });
      const preview = workflow("preview", {
        on: [gh.on("pull_request", { action: "opened" })],
        cancelOn: [gh.on("pull_request", { action: "closed" })],
        report: [gh.check("Preview"), gh.deployment({ environment: ({ key }) => key, url: (ctx) => ctx.maybeOutput(deploy) })],
      });
      const deploy = preview.task("deploy", {
        async run(ctx) {
          ctx.log("The token is", (await gh.api(ctx).auth()).token);
          await gh.comment(ctx, "Building");
          await gh.comment(ctx, "Built");
          return "https://example.com/42";
        },
      });
      preview.task("destroy", { teardownOf: deploy, keepFor: "7d", run: () => {} });
      export default defineApp({ webhooks: [gh], workflows: [preview] });`,
  });
  flags = ["--config", system.config, "--data", system.data];
});
afterAll(async () => {
  await system.stop();
  hub.close();
});
afterEach(() => expect(hub.faults).toEqual([]));

// The tests run in order: this one makes the App that the next uses.
test("belay github setup creates the App that the config needs, checks state, and never prints the key", async () => {
  expect((await belay(["check", ...flags])).stdout).toContain("Run `belay github setup github`");
  expect((await belay(["github", "setup", ...flags])).stderr).toContain("needs a public address");

  let printed = "";
  const write = (text) => {
    printed += text;
  };
  const args = ["github", "setup", "--org", "my-org", "--url", system.webhooks, ...flags];
  const status = runCli(args, { writeOut: write, writeErr: write });
  await until("the link", () => printed.includes("state="));
  const link = new URL(/http:\S+/.exec(printed)[0]);
  const page = (await (await fetch(link)).text()).replace(/&#(\d+);/g, (_, code) => String.fromCharCode(code));
  expect(page).toContain(`action="${hub.origin}/organizations/my-org/settings/apps/new${link.search}"`);
  const manifest = JSON.parse(/value="(.*)">/.exec(page)[1]);
  expect(manifest).toMatchObject({
    public: false,
    hook_attributes: { url: `${system.webhooks}/webhooks/github` },
    default_events: ["pull_request"],
  });
  expect(manifest.default_permissions).toEqual({
    metadata: "read",
    contents: "read",
    pull_requests: "write",
    checks: "write",
    deployments: "write",
  });

  expect((await fetch(`${manifest.redirect_url}?code=c&state=other`)).status).toBe(403);
  expect(hub.routes).toEqual([]);
  const last = await (await fetch(`${manifest.redirect_url}${link.search}&code=c`)).text();
  expect(await status).toBe(0);
  expect(printed).toContain(`${hub.origin}/apps/belay/installations/new`);
  for (const secret of ["PRIVATE KEY", WEBHOOK_SECRET]) expect(printed + last).not.toContain(secret);
  expect(system.secret("github")).toBe(WEBHOOK_SECRET);
  expect((await belay(args)).stderr).toContain("Add --replace");
});

test("a start that failed is redelivered and reported, and a close that is never sent tears it down", async () => {
  const pull_request = {
    number: 42,
    state: "open",
    updated_at: new Date(Date.now() - 5_000).toISOString(),
    head: { sha: SHA },
  };
  const payload = { action: "opened", number: 42, pull_request, repository: { id: 5, full_name: "my-org/web" } };
  const { github } = hub;
  github.learn(payload);
  const unanswered = new Set(["POST /repos/{owner}/{repo}/check-runs", "POST /repos/{owner}/{repo}/deployments"]);
  github.interfere = ({ route }, proceed) => {
    const response = proceed();
    return unanswered.delete(route) ? undefined : response;
  };
  let tries = 0;
  const send = async () =>
    tries++ === 0 ? 502 : (await system.deliver("github", "pull_request", payload, { deliveryId: "one" })).status;
  await github.deliver({ guid: "one", event: "pull_request", send });

  await until(
    "the reports",
    () => github.deployments[0]?.state === "success" && github.checks[0]?.conclusion === "success",
  );
  expect(github.checks).toMatchObject([{ sha: SHA, name: "Preview" }]);
  expect(github.deployments).toMatchObject([{ environment: "my-org/web#42", url: "https://example.com/42" }]);
  expect(github.comments).toMatchObject([{ number: 42, body: "<!-- belay:preview -->\nBuilt" }]);
  expect(new Set([...hub.tokens.values()].map(String))).toEqual(new Set(["5"]));
  const [run] = (await system.get("/runs")).items;
  expect(JSON.stringify(await system.get(`/runs/${run.id}/tasks/deploy/logs`))).toContain("The token is ***");

  github.closeSilently("my-org/web#42");
  await until("the teardown", () => github.deployments[0].state === "inactive");
  expect((await system.get("/resources")).items).toEqual([]);
});

test("belay check shows an error that has lasted", async () => {
  const place = contactPlace(system.ports, "github");
  const problem = {
    doing: "reading my-org/web#7",
    message: "GitHub answered 404",
    since: Date.now() - 600_000,
    at: Date.now(),
  };
  await until("the end of a turn", async () => {
    const stored = await revise(system.ports, place, await read(place), (now) =>
      now.lease ? now : { ...now, problems: [problem] },
    );
    return !stored.value.lease;
  });
  const { status, stdout } = await belay(["check", ...flags]);
  expect([status, stdout]).toEqual([1, expect.stringMatching(/failing at reading my-org\/web#7 since .*answered 404/)]);
});

test("the port tells a throttle, a refusal and a lost reply apart, and pages", async () => {
  const port = octokitPort();
  const access = { apiUrl: hub.origin, credential: { kind: "token", token: TOKEN } };
  const repository = { owner: "my-org", repo: "web" };
  const request = {
    route: "POST /repos/{owner}/{repo}/statuses/{sha}",
    repository,
    params: { sha: SHA, state: "pending", context: "A" },
  };
  const given = (status, headers) => {
    hub.github.interfere = () => status && { status, headers, data: { message: "No" } };
    return port.request(access, request);
  };
  const reset = Math.ceil(Date.now() / 1000) + 900;
  expect((await given(403, { "retry-after": "120" })).until - Date.now()).toBeGreaterThan(110_000);
  expect(await given(403, { "x-ratelimit-remaining": "0", "x-ratelimit-reset": reset })).toMatchObject({
    until: reset * 1000,
  });
  expect(await given(403, {})).toMatchObject({ kind: "refused", status: 403 });
  expect(await given(502, {})).toMatchObject({ kind: "uncertain" });
  expect(await given(undefined, {})).toMatchObject({ kind: "uncertain" });
  hub.github.interfere = (_, proceed) => proceed();
  expect(await port.request(access, request)).toMatchObject({ kind: "answered" });
  expect(await port.request({ ...access, credential: { kind: "token", token: "revoked" } }, request)).toMatchObject({
    status: 401,
  });
  hub.github.learn({ pull_request: { number: 43, state: "open" }, repository: { id: 5, full_name: "my-org/web" } });
  const list = { route: "GET /repos/{owner}/{repo}/pulls", repository, params: { state: "all", per_page: 1 } };
  expect(await port.request(access, list)).toMatchObject({ data: [{ number: 43 }], next: { page: "2" } });
});

test("GitHub's description catches a wrong request and a wrong reply", () => {
  const route = "POST /repos/{owner}/{repo}/statuses/{sha}";
  const params = { owner: "a", repo: "b", sha: SHA };
  expect(faultsOf(route, { params, body: { state: "done" } })).toHaveLength(1);
  expect(
    faultsOf(route, { params, body: { state: "error" } }, { status: 201, data: { id: "1", extra: 1 } }),
  ).toHaveLength(2);
});

test("Octokit is in no function's bundle, nor the child's", () => {
  const bundles = [...Object.keys(FUNCTIONS).map(handlerPath), CHILD_PATH, GITHUB_PATH];
  expect(bundles.filter((path) => readFileSync(path, "utf8").includes("octokit-core.js"))).toEqual([GITHUB_PATH]);
  expect(readFileSync(handlerPath("ingress"), "utf8")).not.toContain("./github.mjs");
});
