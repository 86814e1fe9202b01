/** `belay dev` as a user runs it: the built command, in a process of its own. */
import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdirSync, renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, it } from "vitest";
import { PACKAGE_ROOT } from "../../infra/build/paths.ts";
import type { DevFile } from "../../infra/local/data-folder.ts";
import { readJson } from "../../infra/local/private-files.ts";
import type { Source } from "../../shared/model/app/manifest.ts";
import { belay } from "../support/cli.ts";
import { createOperator, pullRequest, taskOf } from "../support/operator.ts";
import { createProject } from "../support/system-project.ts";
import { until } from "../support/until.ts";

const app = (run: string, imports = "") => `import { defineApp, github, workflow } from "belay-workflows";
import { hold, note } from "./journal.ts";
${imports}
const gh = github("github");
const wf = workflow("preview", { on: [gh.on("pull_request", { action: "labeled" })] });
wf.task("deploy", { run: ${run} });
export default defineApp({ webhooks: [gh], workflows: [wf] });
`;

function setUp({ onTestFinished }, source: string) {
  const project = createProject(source);
  const stops: (() => Promise<unknown>)[] = [];
  onTestFinished(async () => {
    await Promise.all(stops.map((stop) => stop()));
    project.remove();
  });
  const devFile = () => readJson<DevFile>(join(project.data, "dev.json")) as DevFile;
  const operator = createOperator({
    api: () => devFile().api,
    webhooks: () => devFile().webhooks,
    source: (name) => ({ name, kind: "github" }) as Source,
    data: project.data,
    env: {},
  });

  /** Starts the command, and waits for its first output on either stream. */
  async function dev(...flags: string[]) {
    const env = { PATH: process.env.PATH, USERS_OWN: "yes", ...project.env };
    const child = spawn(process.execPath, [join(PACKAGE_ROOT, "dist/cli/main.js"), "dev", ...flags], {
      cwd: project.folder,
      env,
    });
    const closed = once(child, "close");
    const printed = { stdout: "", stderr: "" };
    for (const stream of ["stdout", "stderr"] as const) child[stream].on("data", (text) => (printed[stream] += text));
    const end = async (signal?: NodeJS.Signals) => {
      if (signal) child.kill(signal);
      return (await closed)[0];
    };
    stops.push(() => end("SIGTERM"));
    await until("belay dev to start", () => printed.stdout || printed.stderr);
    const prints = (pattern: RegExp) =>
      until(
        () => `${pattern} in:\n${printed.stdout}${printed.stderr}`,
        () => pattern.test(printed.stdout + printed.stderr),
      );
    return { printed, prints, end };
  }

  /** Labels a pull request, and gives what the task of its run returns. */
  async function outputOfRun(number: number) {
    const { runs } = await operator.sendAndApply("github", "pull_request", pullRequest("labeled", number));
    return taskOf(await operator.waitForRun(runs[0]), "deploy").output;
  }

  return { ...project, ...operator, devFile, dev, outputOfRun };
}

/** The command lines of the live processes that mention this text. */
async function processesWith(text: string) {
  const ps = spawn("ps", ["-A", "-ww", "-o", "args="]);
  const lines = (await ps.stdout.toArray()).join("").split("\n");
  return lines.filter((line) => line.includes(text));
}

describe.concurrent("belay dev", () => {
  it("reloads on save, and keeps serving the last good config while it is broken", async (test) => {
    const project = setUp(test, app(`() => "first"`));
    const { printed, prints, end } = await project.dev("--port", "0");
    await prints(/Webhooks +http:\/\/127.0.0.1:\d+\/webhooks\/github[\s\S]*belay send github pull_request.labeled/);
    test.expect(await project.outputOfRun(1)).toBe("first");
    await prints(
      /github pull_request.labeled my-org\/web#1 accepted\n[\s\S]*deploy success\n.*preview my-org\/web#1 success/,
    );

    const { deliveryId } = (await project.list("/webhooks/github/deliveries"))[0];
    test.expect((await belay(["deliveries", deliveryId, "--data", project.data])).stdout).toMatch(/Outcome +accepted/);

    await project.deliver("github", "push", { text: "private" }, { headers: { "x-hub-signature-256": "sha256=00" } });
    await prints(/github refused \(signature\) .*secret/);
    await project.deliver("github", "ping", {});
    await prints(/github handshake The secret is right/);
    test.expect(printed.stdout + printed.stderr).not.toContain("private");

    writeFileSync(project.config, app("() => {{"));
    await prints(/belay.config.ts:\d+:\d+: [\s\S]*Still serving the last config/);
    test.expect(await project.outputOfRun(2)).toBe("first");

    // As many editors save. This one imports a file that does not exist yet.
    writeFileSync(`${project.config}~`, app("() => word", `import { word } from "./lib/word.ts";`));
    renameSync(`${project.config}~`, project.config);
    await prints(/Could not resolve "\.\/lib\/word\.ts"/);
    mkdirSync(join(project.folder, "lib"));
    writeFileSync(join(project.folder, "lib/word.ts"), `export const word = "second";`);
    await prints(/Reloaded/);
    test.expect(await project.outputOfRun(3)).toBe("second");

    writeFileSync(join(project.folder, "lib/word.ts"), `export const word = "third";`);
    await prints(/Reloaded[\s\S]*Reloaded/);
    test.expect(await project.outputOfRun(4)).toBe("third");

    test.expect(await end("SIGINT")).toBe(0);
    test.expect(printed.stdout + printed.stderr).not.toMatch(/warning|_aws/i);
    test.expect(existsSync(join(project.data, "dev.json"))).toBe(false);
    test.expect(await processesWith(project.data)).toEqual([]);
  });

  it("has the caps of a stack under --quota, and refuses a quota that no account has", async (test) => {
    const slow = `async () => { note("began"); await new Promise((done) => setTimeout(done, 500)); note("ended"); }`;
    const project = setUp(test, app(slow));
    const refused = await project.dev("--quota", "3");
    test.expect([await refused.end(), refused.printed.stderr]).toEqual([1, test.expect.stringContaining("10 or more")]);

    await project.dev("--port", "0", "--quota", "10");
    await Promise.all([1, 2, 3, 4, 5].map(project.outputOfRun));
    let atOnce = 0;
    const counts = project.events().map((event) => (event === "began" ? ++atOnce : --atOnce));
    test.expect(counts).toHaveLength(10);
    test.expect(Math.max(...counts)).toBeLessThanOrEqual(2);
  });

  it("loses nothing that it answered when it is killed, and leaves no process behind", async (test) => {
    const project = setUp(test, app(`({ key }) => (note("deploy", { key }), Object.keys(process.env))`));
    const first = await project.dev("--port", "0", "--json");
    const { api, webhooks } = project.devFile();
    test.expect(JSON.parse(first.printed.stdout)).toEqual({ api, webhooks });
    test.expect(await processesWith(project.data)).not.toEqual([]);

    const variables = await project.outputOfRun(1);
    test.expect(variables).toContain("USERS_OWN");
    test.expect(variables.filter((name) => name.startsWith("AWS"))).toEqual([]);

    // The kill lands at the fifth answer, with the rest in flight and those answered perhaps not yet applied.
    const answered: string[] = [];
    await Promise.allSettled(
      Array.from({ length: 12 }, async (_, n) => {
        const { deliveryId } = await project.send("github", "pull_request", pullRequest("labeled", 100 + n));
        if (answered.push(deliveryId) === 5) await first.end("SIGKILL");
      }),
    );
    await until("the database to end", async () => (await processesWith(project.data)).length === 0);

    await project.dev("--port", "0", "--json");
    for (const deliveryId of answered) {
      const { runs, key } = await project.applied("github", deliveryId);
      // A task that was running at the kill waits out its lease, which the soak test covers.
      const run = await project.waitForRun(runs[0], (seen) => taskOf(seen, "deploy").startedAt !== null);
      test.expect([runs.length, run.key]).toEqual([1, key]);
      test.expect(project.journal({ key }).length).toBeLessThanOrEqual(1);
    }
  });

  it("explains a folder or a port that another is using", async (test) => {
    const project = setUp(test, app("() => 1"));
    await project.dev("--port", "0", "--json");
    const { pid, api } = project.devFile();
    const [sameFolder, samePort] = await Promise.all([
      project.dev("--port", "0"),
      project.dev("--port", "0", "--webhook-port", new URL(api).port, "--data", "other"),
    ]);
    test.expect([await sameFolder.end(), await samePort.end()]).toEqual([1, 1]);
    test.expect(sameFolder.printed.stderr).toContain(`Another \`belay dev\` (process ${pid}) is using`);
    test.expect(samePort.printed.stderr).toMatch(/is in use by another program[\s\S]*--webhook-port/);
    test.expect(project.devFile().pid).toBe(pid);
    test.expect(await project.outputOfRun(1)).toBe(1);
  });

  it.for([
    [["--port", "http"], "Give a port up to 65535"],
    [["--port", "70000"], "Give a port up to 65535"],
    [["--port", "4000", "--webhook-port", "4000"], "must differ"],
    [["--stack", "prod"], "takes no --stack"],
    [["--config", "nowhere/belay.config.ts"], "There is no config file"],
  ] as const)("refuses %j", async ([flags, message], { expect }) => {
    expect(await belay(["dev", ...flags])).toMatchObject({ status: 1, stderr: expect.stringContaining(message) });
  });
});
