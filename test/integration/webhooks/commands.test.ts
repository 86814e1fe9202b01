/** `belay send`, `belay secret` and `belay check`, against the local runtime and against a stack. */
import { execFile } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { sign } from "@octokit/webhooks-methods";
import { afterAll, afterEach, describe, expect, it, vi } from "vitest";
import { PACKAGE_ROOT } from "../../../infra/build/paths.ts";
import { OUTPUTS } from "../../../infra/cdk/outputs.ts";
import { startAccount } from "../../support/account.ts";
import { belay as runBelay } from "../../support/cli.ts";
import { pullRequest, startSystem } from "../../support/system.ts";

const configWith = (workflows) => `
  import { defineApp, github, stripe, workflow } from "belay-workflows";
  const gh = github("github");
  const rotating = github("rotating");
  const pay = stripe("stripe");
  const preview = workflow("preview", {
    on: [gh.on("pull_request", { action: "labeled", "label.name": "deploy-preview" })],
    cancelOn: [gh.on("pull_request", { action: "closed" })],
  });
  preview.sleep("serve", { for: "7d" });
  const reader = workflow("reader");
  reader.task("read", { run: ({ secret, log }) => { log("It is", secret("API_KEY")); console.log(secret("API_KEY")); return secret("API_KEY").length; } });
  export default defineApp({ webhooks: [gh, rotating, pay], workflows: [${workflows}], secrets: ["API_KEY"] });`;

const system = await startSystem({ source: configWith("preview, reader") });
const account = await startAccount();
afterAll(() => Promise.all([system.stop(), account.close()]));
afterEach(() => vi.unstubAllEnvs());

const belay = (...args) => runBelay([...args, "--config", system.config]);
const json = async (...args) => JSON.parse((await belay(...args, "--json")).stdout);

/** The built command, in a process of its own. */
function piped(input, ...args) {
  const main = join(PACKAGE_ROOT, "dist/cli/main.js");
  const running = promisify(execFile)(process.execPath, [main, ...args, "--config", system.config]);
  running.child.stdin.end(input);
  return running;
}

describe("send", () => {
  it("starts a run with one sample, and cancels it with another", async () => {
    const label = await json(
      "send",
      "github",
      "pull_request.labeled",
      "--set",
      "pull_request.number=57",
      "--id",
      "first",
    );
    expect(label).toEqual({ deliveryId: "first", outcome: "accepted" });
    const [run] = (await system.applied("github", "first")).runs;
    const close = await belay("send", "github", "pull_request.closed", "--set", "pull_request.number=57");
    expect(close.stdout).toBe("Sent pull_request.closed about my-org/web#57: cancel_requested\n");
    expect((await system.waitForRun(run)).state).toBe("cancelled");
  });

  it("shows what was wanted when nothing matches", async () => {
    const { stderr } = await belay("send", "github", "pull_request.close");
    expect(stderr).toContain(
      "Webhook github cancels the runs of preview on pull_request deliveries with action closed",
    );
  });

  it("says when a workflow that it matches did not start", async () => {
    await belay("pause", "preview");
    const { stdout, stderr } = await belay("send", "github");
    await belay("unpause", "preview");
    expect(stdout).toContain("early");
    expect(stderr).toContain("It did not start preview, which is paused");
  });

  it("reads a payload from standard input", async () => {
    const { stdout } = await piped(
      JSON.stringify(pullRequest("labeled", 8)),
      "send",
      "github",
      "pull_request",
      "-f",
      "-",
    );
    expect(stdout).toContain("about my-org/web#8: accepted");
  });

  it.each([
    [["gitlab"], "no webhook gitlab. It has: github, rotating, stripe."],
    [["github", "push", "--file", "nowhere.json"], "The file nowhere.json cannot be read"],
    [["github", "push", "--file", system.config], "belay.config.ts is not valid JSON"],
    [["github", "--data", "/nonexistent"], "belay dev"],
  ])("refuses %j", async (args, words) => {
    expect(await belay("send", ...args)).toMatchObject({ status: 1, stderr: expect.stringContaining(words) });
  });

  it("names the variable when the runtime has another secret", async () => {
    vi.stubEnv("BELAY_SECRET_GITHUB", "only-in-this-shell");
    expect(await belay("send", "github")).toMatchObject({
      status: 1,
      stderr: expect.stringContaining("BELAY_SECRET_GITHUB"),
    });
  });
});

describe("secret", () => {
  const headersNow = async () => ({ "x-hub-signature-256": await sign(system.secret("rotating"), "{}") });
  const statusWith = async (headers) => (await system.deliver("rotating", "push", "{}", { headers })).status;

  it("keeps the old one working after a rotation, and not after a set", async () => {
    const first = await headersNow();
    const { stdout } = await belay("secret", "rotate", "rotating");
    expect(stdout).toBe(`${system.secret("rotating")}\n`);
    const second = await headersNow();
    expect(second).not.toEqual(first);
    expect([await statusWith(first), await statusWith(second)]).toEqual([202, 202]);

    await belay("secret", "set", "rotating", " pasted ");
    expect((await belay("secret", "get", "rotating")).stdout).toBe("pasted\n");
    expect([await statusWith(first), await statusWith(second), await statusWith({})]).toEqual([401, 401, 202]);
  });

  it.each([
    [["set", "github", " "], "is empty"],
    [["set", "stripe", "sk_test_123"], "starts with whsec_"],
    [["get", "API_KYE"], "It has: github, rotating, stripe, API_KEY."],
    [["get", "API_KEY"], "belay secret set API_KEY"],
  ])("refuses %j", async (args, words) => {
    expect(await belay("secret", ...args)).toMatchObject({ status: 1, stderr: expect.stringContaining(words) });
  });

  it("is a problem until it is piped in, and then reaches a task but not its log", async () => {
    const failed = await piped("", "check").catch((error) => error);
    expect(failed).toMatchObject({
      code: 1,
      stdout: expect.stringContaining("problem: The app's secret API_KEY is not set"),
    });

    await piped("hunter2-hunter2\r\n", "secret", "set", "API_KEY");
    const run = await system.waitForRun((await system.start("reader")).id);
    expect(run.tasks[0].output).toBe("hunter2-hunter2".length);
    const [{ lines }] = await system.list(`/runs/${run.id}/tasks/read/logs`);
    expect(lines).toHaveLength(2);
    expect(JSON.stringify(lines)).not.toContain("hunter2");
    expect((await piped("", "check")).stdout).toContain("No problems.");
  });
});

describe("check", () => {
  it("needs no running system", async () => {
    const report = await json("check", "github", "--data", join(system.folder, "unused"));
    expect(report.conditions).toHaveLength(2);
    expect(report.notes).toEqual([expect.stringContaining("`belay dev` is not running")]);
  });

  it("notes the runs of a workflow that a new config lacks, and a webhook whose deliveries have no key", async () => {
    const { runs } = await system.sendAndApply("github", "pull_request", pullRequest("labeled", 9));
    await system.send("stripe", "", { id: "evt_1", type: "invoice.upcoming" });
    const next = join(system.folder, "next.config.ts");
    writeFileSync(next, configWith("reader"));
    const { status, stdout, stderr } = await runBelay(["check", "--json", "--config", next]);
    expect([status, stderr]).toEqual([0, ""]);
    const report = JSON.parse(stdout);
    expect(report.notes).toContainEqual(expect.stringMatching(`no longer has the workflow preview.*${runs[0]}`));
    expect(report.notes).toContainEqual(expect.stringContaining("delivery to webhook stripe has no key"));
  });
});

it("sends to a stack, checks it, and keeps its secrets in Secrets Manager", async () => {
  vi.stubEnv("AWS_ENDPOINT_URL", account.endpoint);
  account.concurrency = 10;
  account.outputs = { [OUTPUTS.api]: system.api, [OUTPUTS.secretPrefix]: "p/", [OUTPUTS.concurrency]: 30 };
  for (const name of ["github", "stripe"]) {
    account.outputs[OUTPUTS.webhookUrl + name] = `${system.webhooks}/webhooks/${name}`;
    account.outputs[OUTPUTS.webhookSecret + name] = `p/webhook/${name}`;
    account.put(`p/webhook/${name}`, "generated");
  }
  const onStack = (...args) => json(...args, "--stack", "Prod");

  expect((await onStack("check")).problems).toEqual([
    expect.stringContaining("no webhook rotating yet"),
    expect.stringContaining("The secret of webhook stripe is not the endpoint's signing secret"),
    expect.stringContaining("API_KEY is not set"),
    expect.stringContaining("30 of the account's 10"),
  ]);

  expect((await belay("send", "github", "--stack", "Prod")).stderr).toContain(
    "X-Hub-Signature-256 is missing or wrong",
  );
  await onStack("secret", "set", "github", system.secret("github"));
  expect((await onStack("send", "github")).outcome).toBe("accepted");
});
