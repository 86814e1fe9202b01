/** The commands as a user types them, against the local runtime. */
import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { afterAll, describe, expect, it } from "vitest";
import { PACKAGE_ROOT } from "../../../infra/build/paths.ts";
import { belay } from "../../support/cli.ts";
import { pullRequest, startSystem, statesOf, taskOf, until } from "../../support/system.ts";
import { appSource } from "./app.ts";

const system = await startSystem({ source: appSource() });
afterAll(() => system.stop());

const typed = (...args) => belay([...args, "--data", system.data]);

async function text(...args) {
  const { status, stdout, stderr } = await typed(...args);
  expect(status, stderr).toBe(0);
  return stdout;
}

const json = async (...args) => JSON.parse(await text(...args, "--json"));

async function refusal(...args) {
  const { status, stdout, stderr } = await typed(...args);
  expect([status, stdout]).toEqual([1, ""]);
  return stderr;
}

function file(name, contents) {
  const path = join(system.folder, name);
  writeFileSync(path, contents);
  return path;
}

const outputOfEcho = async (...args) =>
  taskOf(await system.waitForRun((await json("start", "echo", ...args)).id, "success"), "say").output;

const columns = (table) =>
  table
    .trimEnd()
    .split("\n")
    .map((line) => line.split(/ {2,}/));

describe.concurrent("start", () => {
  it("takes its input as JSON or from a file, however that was saved", async () => {
    const input = { name: "Zoë", list: [1] };
    const saved = `\ufeff${JSON.stringify(input, undefined, "\t").replaceAll("\n", "\r\n")}\r\n`;
    for (const value of [JSON.stringify(input), file("in put.json", saved), `@${file("at.json", saved)}`]) {
      expect((await json("start", "echo", "--input", value)).input).toEqual(input);
    }
  });

  it("passes a large input whole", async () => {
    const input = { text: "é".repeat(1_200_000) };
    const { id } = await json("start", "echo", "--input", file("large.json", JSON.stringify(input)));
    expect((await system.get(`/runs/${id}/input`)).input.text === input.text).toBe(true);
  });

  it("says so when the input leaves the run with no key", async () => {
    const notes = async (input) => (await typed("start", "echo", "--input", input)).stderr;
    expect(await notes('{"Key":1}')).toContain("lacks a field of {key}, so the run has no key");
    expect(await notes('{"key":1}')).not.toContain("no key");
  });

  it("keeps every digit of a large id", async () => {
    expect((await json("start", "echo", "--input", '{"key":12345678901234567891}')).key).toBe("12345678901234567891");
  });

  it.each([
    ["{pr:42}", /--input is not valid JSON.*\n.*quote it whole/],
    ["missing.json", /not JSON, and no file has that name/],
    [file("empty.json", ""), /empty\.json is not valid JSON/],
    [file("utf16.json", Buffer.from("\ufeff{}", "utf16le")), /utf16\.json is not UTF-8/],
    [file("huge.json", " ".repeat(5_000_000)), /huge\.json is over 4 MB/],
    [system.folder, /cannot be read/],
  ])("refuses bad input %#, and names the cause", async (value, message) => {
    expect(await refusal("start", "echo", "--input", value)).toMatch(message);
  });

  it("gives the same run for the same idempotency key, and refuses another request under it", async () => {
    const start = (input) => ["start", "echo", "--idempotency-key", "once", "--input", input];
    expect((await json(...start("1"))).id).toBe((await json(...start("1"))).id);
    expect(await refusal(...start("2"))).toContain("Use a new key");
  });

  it("passes --scheduled-at in any zone", async () => {
    expect((await outputOfEcho("--scheduled-at", "2027-01-31 10:00+01:00")).scheduledAt).toBe(
      "2027-01-31T09:00:00.000Z",
    );
  });

  it("starts from a stored delivery, with its payload and key", async () => {
    const { deliveryId } = await system.send("github", "pull_request", pullRequest("edited", 1, { sha: "c3" }));
    const { id } = await json("start", "preview", "--delivery", deliveryId);
    expect((await system.waitForTask(id, "deploy", "success")).output).toEqual({ key: "my-org/web#1", sha: "c3" });
  });
});

describe.concurrent("looking", () => {
  it("lists runs and deliveries, shows them, and says why", async () => {
    const [id] = (await system.sendAndApply("github", "pull_request", pullRequest("labeled", 2))).runs;
    await system.waitForTask(id, "serve", "waiting");
    const { deliveryId } = await system.sendAndApply("github", "pull_request", pullRequest("closed", 2));
    await system.waitForRun(id);
    const any = expect.any(String);

    expect(columns(await text("runs", "--key", "my-org/web#2"))).toEqual([
      ["RUN", "WORKFLOW", "STATE", "CREATED", "TOOK", "KEY"],
      [id, "preview", "cancelled", any, any, "my-org/web#2"],
    ]);
    const shown = columns(await text("show", ` ${id}\r`));
    expect(shown).toContainEqual(["Note", `Cancelled by webhook github delivery ${deliveryId}`]);
    expect(shown).toContainEqual(["destroy", "teardown of deploy", "success", "1", any, "-"]);
    expect(columns(await text("deliveries", "github", "--key", "my-org/web#2")).slice(1)).toEqual([
      [deliveryId, any, "pull_request.closed", "cancel_requested", "my-org/web#2"],
      [any, any, "pull_request.labeled", "accepted", "my-org/web#2"],
    ]);
    expect(columns(await text("deliveries", "github", deliveryId))).toContainEqual([
      "preview",
      "the run",
      "applied",
      any,
      id,
    ]);
    expect(await text("why", id, "--delivery", deliveryId)).toBe("Cancelled. The delivery cancelled the run.\n");
    expect(await text("why", id)).toMatch(/^Cancelled by webhook github delivery/);
    expect(await text("why", id)).toMatch(/pull_request\.labeled \S+\n {2}no_match: .*its action is "labeled"/);
    expect(columns(await text("audit", "--limit", "200"))).toContainEqual(
      expect.arrayContaining(["webhook_cancel", id]),
    );
  });

  it("shows workflows and their conditions in words", async () => {
    expect(columns(await text("workflows"))).toContainEqual([
      "preview",
      "active",
      "3",
      "github pull_request",
      "github pull_request",
    ]);
    expect(await text("workflows", "preview")).toContain(
      "ends skipped on github: pull_request deliveries with action synchronize",
    );
  });

  it("goes on from a cursor", async () => {
    const first = await json("start", "echo", "--input", '{"key":"paged"}');
    await json("start", "echo", "--input", '{"key":"paged"}');
    const [, cursor] = /--cursor (\S+)/.exec((await typed("runs", "--key", "paged", "-n", "1")).stderr);
    expect(await json("runs", "--key", "paged", "--cursor", cursor)).toMatchObject({
      items: [{ id: first.id }],
      cursor: null,
    });
  });

  it("follows logs to the end of the run's callback, and prints each line once", async () => {
    const { id } = await system.start("steps");
    const following = text("logs", id, "--follow", "--json");
    await until("a line", async () => (await text("logs", id, "first")).includes("attempt 1 began"));
    system.release(id);
    const lines = (await following)
      .trimEnd()
      .split("\n")
      .map((line) => JSON.parse(line));
    expect(lines.map(({ task, text }) => `${task}: ${text}`)).toEqual([
      "first: attempt 1 began",
      "first: attempt 1 ended",
      "$callback: all done",
    ]);
    expect(await text("logs", id, "onSuccess")).toMatch(/^[\d :-]+ onSuccess all done\n$/);
    expect(await system.get(`/runs/${id}/tasks/%24callback/logs`)).toEqual(
      await system.get(`/runs/${id}/callback/logs`),
    );
  });

  it("lets no key, log or error steer the terminal, with or without --json", async () => {
    const text = "a\x1b]0;owned\x07\x9b2J\r\u202eb";
    const { id } = await system.waitForRun(
      (await system.start("echo", { key: text, log: text, fail: text })).id,
      "failed",
    );
    for (const args of [
      ["runs", "--key", text],
      ["show", id],
      ["show", id, "say"],
      ["logs", id],
      ["why", id],
      ["show", text],
    ]) {
      for (const flags of [[], ["--json"]]) {
        const { stdout, stderr } = await typed(...args, ...flags);
        expect(stdout + stderr).toContain("\\u001b]0;owned");
        expect((stdout + stderr).replaceAll("\n", "")).not.toMatch(/[\p{Cc}\u202e]/u);
      }
    }
    expect((await json("show", id)).key).toBe(text);
  });

  it("colours only a terminal", async () => {
    expect((await belay(["workflows", "--data", system.data], { colour: true })).stdout).toContain("\x1b[32mactive");
    expect(await text("workflows")).not.toContain("\x1b");
  });
});

describe.concurrent("steering", () => {
  it("cancels a run, and refuses one that has succeeded", async () => {
    const { id } = await system.start("steps");
    expect(await text("cancel", id)).toMatch(/is cancell(ing|ed)/);
    expect(await system.waitForRun(id)).toMatchObject({
      state: "cancelled",
      cause: "operator",
      note: "Cancelled by local",
    });
    const done = await system.waitForRun((await system.start("echo")).id);
    expect(await refusal("cancel", done.id)).toContain("already ended as success");
  });

  it("forces a cancel, which leaves a leak to resolve", async () => {
    const { id } = await system.start("remote");
    const [{ handle, executorId }] = (await system.waitForTask(id, "job", "deferred")).attempts;
    await text("cancel", id);
    await system.noted({ event: "kill", job: executorId });
    expect(statesOf(await system.run(id))).toEqual({ job: "stopping" });
    await text("cancel", id, "--force");
    await system.waitForRun(id, "cancelled");

    await until("the leak", async () => (await text("leaks")).includes(JSON.stringify(handle)));
    expect(await json("leaks", "resolve", executorId)).toMatchObject({
      kind: "job",
      status: "resolved",
      resolvedBy: "local",
    });
    expect(await text("leaks")).not.toContain(executorId);
    expect(await text("leaks", "list", "--status", "resolved")).toContain(executorId);
  });

  it("retries a leaked teardown", async () => {
    const { id } = await system.waitForRun((await system.start("messy")).id, "failed");
    const leakIn = async (status) => (await json("leaks", "--status", status)).items.find(({ run }) => run === id);
    const leak = await until("the leak", () => leakIn("open"));
    expect(leak).toMatchObject({ kind: "teardown", task: "unmake", error: expect.stringContaining("still in use") });
    await text("leaks", "retry", leak.id);
    await until("the leak to be resolved", () => leakIn("resolved"));
    expect((await system.waitForRun(id)).state).toBe("success");
  });

  it("marks a task, and the run goes on from there", async () => {
    const { id } = await system.start("steps");
    await system.waitForTask(id, "first", "running");
    await text("mark", id, "first", "failed");
    const run = await system.waitForRun(id, "failed");
    expect(statesOf(run)).toEqual({ first: "failed", second: "upstream_failed" });
    expect(taskOf(run, "first")).toMatchObject({ reason: "marked", error: null, output: null });
  });

  it("clears a closed pull request's deploy only with --force", async () => {
    const send = (action) => system.sendAndApply("github", "pull_request", pullRequest(action, 913));
    const [id] = (await send("labeled")).runs;
    await system.waitForTask(id, "serve", "waiting");
    const { deliveryId } = await send("closed");
    await system.waitForRun(id, "cancelled");
    expect(await typed("clear", id, "serve")).toMatchObject({ status: 1, stderr: expect.stringContaining(deliveryId) });
    await text("clear", id, "serve", "--force");
    await system.waitForTask(id, "serve", "waiting");
    expect(taskOf(await system.run(id), "deploy").attempts).toHaveLength(2);
    await system.post(`/runs/${id}/cancel`);
  });

  it("clears one item of a fan-out, and leaves the others", async () => {
    const { id } = await system.waitForRun((await system.start("fan")).id, "failed");
    expect(await typed("show", id)).toMatchObject({
      stdout: expect.stringContaining("3 in all, 2 success, 1 failed"),
      stderr: expect.stringContaining(`belay show ${id} square --state failed`),
    });
    expect(await text("show", id, "square", "--state", "failed")).toMatch(/\n1 +failed \(error\) .*one is unlucky/);
    await text("clear", id, "square", "--item", "1");
    expect(taskOf(await system.waitForRun(id, "success"), "square")).toMatchObject({
      output: [0, 1, 4],
      endedAt: expect.any(String),
    });
    const { items } = (await json("show", id, "square")).items;
    expect(items.map(({ attempts }) => attempts.length)).toEqual([1, 2, 1]);
    expect(await text("logs", id, "square", "--item", "1", "--attempt", "2")).toMatch(/^[\d :-]+ square #2 item 1\n$/);
  });

  it("pauses a workflow, and a replay starts what the pause held back", async () => {
    await text("pause", "idle");
    expect(await refusal("start", "idle")).toContain("belay unpause idle");
    const { deliveryId } = await system.sendAndApply("orders", "idle", { id: "held/1?", type: "idle" });
    expect(await text("deliveries", "orders", deliveryId)).toContain("workflow_paused");
    await text("unpause", "idle");
    expect(await text("replay", "orders", deliveryId)).toBe("Replayed held/1?: accepted\n");
    await until("its run", async () => (await system.runs({ workflow: "idle", state: "success" })).length === 1);
  });
});

describe("after a deploy", () => {
  it("clears on the run's own code, and with --latest on the new", async () => {
    const { id } = await system.start("steps");
    system.release(id);
    await system.waitForRun(id);
    await system.reload(appSource("v2"));
    const secondAfter = async (...flags) => {
      await text("clear", id, "first", ...flags);
      return taskOf(await system.waitForRun(id, "success"), "second");
    };
    expect((await secondAfter()).output).toBe("v1 seen");
    const second = await secondAfter("--latest");
    expect(second).toMatchObject({ output: "v2 seen", startedAt: second.attempts[2].startedAt });
    const pages = await system.get(`/runs/${id}/tasks/first/logs?limit=2`);
    const rest = await system.get(`/runs/${id}/tasks/first/logs?cursor=${pages.cursor}`);
    expect([...pages.items, ...rest.items].map(({ lines }) => lines[0].text)).toEqual(
      [3, 2, 1].map((n) => `attempt ${n} began`),
    );
  });
});

describe("mistakes", () => {
  it.each([
    [["shwo"], /Did you mean show\?.*\n.*`belay --help`/],
    [["show"], /missing required argument 'run'\n.*`belay show --help`/],
    [["runs", "--state", "done"], /queued, running/],
    [["runs", "--limit", "0"], /1 or more/],
    [["mark", "a", "b", "ok"], /success, failed/],
    [["leaks", "retry"], /`belay leaks retry --help`/],
    [["leaks", "retyr", "x"], /list, retry or resolve/],
    [["show", "nothing"], /There is no run nothing/],
    [["runs", "--config", ""], /--config is empty/],
    [["init", "--config", ""], /--config is empty/],
    [["deliveries", "gihtub"], /The webhooks are: github, orders/],
  ])("%j gets the next step", async (args, message) => {
    expect(await refusal(...args)).toMatch(message);
  });

  it("are JSON with --json, wherever the flag stands", async () => {
    expect(JSON.parse(await refusal("--json", "show", "nothing")).error.code).toBe("not_found");
    expect(JSON.parse(await refusal("runs", "--bad", "--json")).error.code).toBe("invalid");
  });

  it("do not include giving --config the folder that holds the config", async () => {
    expect((await belay(["workflows", "--config", system.folder])).stdout).toContain("preview");
  });

  it("include having no runtime, and get the command that starts one", async () => {
    const { stderr } = await belay(["runs", "--data", join(system.folder, "none")]);
    expect(stderr).toMatch(/No local runtime.*\n.*`belay dev`/);
  });
});

describe.concurrent("the built command", () => {
  const main = join(PACKAGE_ROOT, "dist/cli/main.js");
  const run = promisify(execFile);

  it("finds the config above it, reads standard input, and prints no colour into a pipe", async () => {
    const cwd = join(system.folder, "src");
    mkdirSync(cwd);
    const env = { ...process.env, FORCE_COLOR: undefined, NO_COLOR: undefined };
    const started = run(process.execPath, [main, "start", "echo", "--input", "-"], { cwd, env });
    started.child.stdin.end('{"key":"piped"}');
    expect((await started).stdout).toMatch(/^The run \w{20} of echo about piped is \w+\n$/);
  });

  it("exits with 1 on an error", async () => {
    await expect(run(process.execPath, [main, "show", "nothing", "--config", system.config])).rejects.toMatchObject({
      code: 1,
      stderr: expect.stringContaining("There is no run nothing"),
    });
  });

  it("ends quietly when its reader has gone", async () => {
    const child = spawn(process.execPath, [main, "--data", system.data, "workflows"]);
    child.stdout.destroy();
    const [stderr, [code]] = await Promise.all([child.stderr.toArray(), once(child, "exit")]);
    expect([code, stderr.join("")]).toEqual([0, ""]);
  });

  it("loads no heavy package to start", async () => {
    const { stderr } = await run(process.execPath, [main, "--help"], {
      env: { ...process.env, NODE_DEBUG: "esm" },
      maxBuffer: 2 ** 26,
    });
    expect(stderr).toContain("node_modules/commander/");
    expect(stderr.match(/node_modules\/(@aws-sdk|esbuild|zod|hono|fauxqs)\//)?.[0]).toBeUndefined();
  });
});
