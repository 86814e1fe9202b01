import { fork } from "node:child_process";
import { once } from "node:events";
import { existsSync, readdirSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { CHILD_PATH } from "../../../infra/build/paths.ts";
import { loadRelease } from "../../../infra/build/release.ts";
import { createRunner } from "../../../shared/runner/pool.ts";
import { isAlive } from "../../support/processes.ts";
import { scratchProjects } from "../../support/project.ts";
import { until } from "../../support/until.ts";

const { release } = await loadRelease(join(import.meta.dirname, "tasks.config.ts"));
const SECRET = "hunter2-and-more";
const HOUR = 3_600_000;
const project = scratchProjects();
/** Only Linux shows the groups that a subprocess makes for its own children. */
const onLinux = (...cases) => (process.platform === "linux" ? cases : []);

const callOf = (taskId, input) => ({
  kind: "run",
  facts: { runId: "r", workflow: "wf", taskId, attempt: 1, executorId: "e", input, event: { event: "push" } },
});
const pidsIn = (text) => text.split(" ").slice(1).map(Number);

function pool({ onTestFinished }, options) {
  const env = { PATH: process.env.PATH, BELAY_SECRET_LOCAL: "from-the-shell" };
  const runner = createRunner({ childPath: CHILD_PATH, env, idleMs: HOUR, ...options });
  onTestFinished(() => runner.close());

  async function start(taskId, input, code = release) {
    const session = await runner.open(code);
    const seen = { lines: [], reads: [] };
    const values = { payload: { text: `${"é".repeat(1_500_000)}!` }, output: 7, secret: SECRET };
    let announce = (_pids) => {};
    const pids = new Promise((resolve) => {
      announce = resolve;
    });
    const execution = session.call(callOf(taskId, input), {
      read: async ({ kind }) => seen.reads.push(kind) && { kind: "found", value: values[kind] },
      log: (line) => (line.text.startsWith("pids") ? announce(pidsIn(line.text)) : seen.lines.push(line)),
    });
    return { ...execution, ...seen, session, pids };
  }

  async function run(...args) {
    const started = await start(...args);
    const result = await started.result;
    await started.session.close();
    return { ...started, ...result };
  }
  return { runner, start, run };
}

describe.concurrent("a call", () => {
  it("reads a 3 MB payload, outputs and secrets only when it asks, and once", async (test) => {
    const { run } = pool(test);
    expect((await run("pid")).reads).toEqual([]);
    expect(await run("reads")).toMatchObject({
      value: [1_500_001, "!", 7, SECRET],
      reads: ["payload", "output", "secret"],
    });
  });

  it("logs all its output in order, with secrets masked", async (test) => {
    const { lines } = await pool(test).run("prints");
    expect(lines.map(({ level, text }) => `${level} ${text}`)).toEqual([
      "info one 1 { a: 1 }",
      "error two",
      "info and a half",
      "info three",
      "info four",
      "info five ***",
      "info ***",
      "info é without a newline",
    ]);
  });

  it("keeps a flood of lines out of the next call's log", async (test) => {
    const { run } = pool(test);
    for (const name of ["first", "second"]) {
      const { lines } = await run("floods", name);
      expect(lines.map(({ text }) => text.split(" x")[0])).toEqual(
        Array.from({ length: 3000 }, (_, n) => `${name} ${n}`),
      );
    }
  });

  it.for([
    ["short lines", "yes", /^y$/],
    ["one line of secrets", 'yes "$S-" | tr -d "\\n"', /^[*-]+$/],
  ])("hears only a log's worth of 200 MB in %s, and the next call has room again", async ([, command, shown], test) => {
    const { result, lines, session } = await pool(test).start("overflows", command);
    expect((await result).kind).toBe("returned");
    expect(lines.pop().text).toContain("limit of 1 MB");
    expect(lines.length).toBeLessThan(25_000);
    expect([...new Set(lines.map(({ text }) => text))]).toEqual([expect.stringMatching(shown)]);
    const next = [];
    await session.call(callOf("floods", "next"), { log: (line) => next.push(line) }).result;
    expect(next).toHaveLength(3000);
  });

  it.for(onLinux("exit", "return"))("leaves nothing that a thread started, on %s", async (ending, test) => {
    const { pids } = await pool(test).run("spawns_in_thread", ending);
    expect((await pids).map(isAlive)).toEqual([false, false]);
  });

  it("masks a secret in its error, and traces the error to the source line", async (test) => {
    const { error, lines } = await pool(test).run("leaks_secret");
    expect(error).toMatch(/x\*\*\*$/);
    expect(lines[1].text).toMatch(/^ +at .*\(tasks\.config\.ts:\d+:9\)$/);
    expect(JSON.stringify(lines)).not.toMatch(/hunter|child\.mjs/);
  });

  it.for([
    ["exits", { kind: "died", error: expect.stringContaining("exited with code 3") }],
    ["throws_later", { kind: "threw", error: expect.stringContaining("JSON") }],
  ])("that %s ends with its children dead", async ([task, expected], test) => {
    const { result, pids } = await pool(test).start(task);
    expect(await result).toMatchObject(expected);
    expect((await pids).filter(isAlive)).toEqual([]);
  });

  it("fails on a rejection that it forgot", async (test) => {
    expect(await pool(test).run("forgets_rejection")).toMatchObject({ kind: "threw", error: "forgotten" });
  });

  // Runs keep their bundles through upgrades of Belay. If this fails, keep reading this shape and add a new format.
  it("into a bundle of format 1 runs, whatever today's checks would say of its options", async (test) => {
    const bundle = `
      const task = { kind: "task", id: "old", workflow: "wf", options: { retired: true, run: (ctx) => ctx.attempt } };
      export const format = 1;
      export const config = { default: { format: 1, options: { workflows: [{ id: "wf", options: {}, tasks: [task] }] } } };
      export const builtOutline = [{ id: "wf", graph: "g", settings: "s" }];
      export const outlineOf = () => builtOutline;`;
    expect(await pool(test).run("old", undefined, { id: "old", bundle })).toMatchObject({ value: 1, lines: [] });
  });

  it("into a release that does not load says why", async (test) => {
    const { run } = pool(test);
    const broken = { id: "broken", bundle: 'throw new Error("no luck")' };
    expect(await run("pid", undefined, broken)).toMatchObject({
      kind: "threw",
      error: "The code of release broken did not load. no luck",
    });
    const future = { id: "future", bundle: "export const format = 2" };
    expect((await run("pid", undefined, future)).error).toContain("Upgrade belay-workflows");
  });
});

describe.concurrent("a stop", () => {
  it("lets code that obeys its signal return, and then kills what is left", async (test) => {
    const { stop, result, pids, session } = await pool(test).start("obeys");
    await pids;
    stop("cancel", HOUR);
    expect(await result).toEqual({ kind: "returned", value: "The task was stopped: cancel." });
    expect((await pids).filter(isAlive)).toEqual([]);
    expect((await session.call(callOf("pid"), {}).result).kind).toBe("died");
  });

  it.for(["ignores", "blocks", "spins", ...onLinux("nests", "times_out", "daemonises")])(
    "settles only when a task that %s is dead with its children, after the shortest grace",
    async (task, test) => {
      const { stop, result, pids } = await pool(test).start(task);
      expect((await pids).every(isAlive)).toBe(true);
      stop("cancel", HOUR);
      stop("timeout", 20);
      expect((await result).kind).toBe("died");
      expect((await pids).filter(isAlive)).toEqual([]);
    },
  );

  it.for(["blocks", ...onLinux("nests", "times_out", "daemonises")])(
    "is not needed for a task that %s to go, with its folders, when its parent is killed",
    async (task, { onTestFinished }) => {
      const parent = fork(join(import.meta.dirname, "parent.ts"), { execArgv: ["--import", "tsx"] });
      onTestFinished(() => void parent.kill("SIGKILL"));
      parent.send({ release, call: callOf(task) });
      const [{ text, folders }] = await once(parent, "message");
      const pids = pidsIn(text);
      expect(pids.filter(isAlive).length).toBeGreaterThan(1);
      parent.kill("SIGKILL");
      await until("all of it to go", () => !pids.some(isAlive) && !folders.some(existsSync), 20_000);
    },
  );
});

describe.concurrent("scratch space", () => {
  it("is empty for each session, and gone when one that wrote to it closes", async (test) => {
    const { run } = pool(test);
    const { value: folders } = await run("litters");
    expect(folders.map(existsSync)).toEqual([false, false]);
    expect((await run("looks")).value.names).toEqual([]);
  });

  it("is kept for a session while its neighbours come and go, and what they all left goes before the next", async (test) => {
    const ownTemp = project({ "from-a-crash/file": "litter" });
    const { start, run } = pool(test, { ownTemp });
    const [mine, theirs] = [join(ownTemp, "mine"), join(ownTemp, "theirs")];
    const long = await start("litters", [mine]);
    const paths = [...(await long.result).value.map((folder) => `${folder}/`), "cache/file", mine];
    expect(existsSync(join(ownTemp, "from-a-crash"))).toBe(false);

    await Promise.all(Array.from({ length: 8 }, () => run("litters")));
    const { value: writer } = await run("writes", theirs);
    expect((await run("looks")).value.names).toEqual([]);
    expect((await long.session.call(callOf("finds", paths), {}).result).value).toEqual([true, true, true, true]);
    await long.session.close();

    expect((await run("finds", [mine, theirs])).value).toEqual([false, false]);
    expect(isAlive(writer)).toBe(false);
  });

  it("comes back after code empties the whole temporary folder, and goes with the runner", async (test) => {
    const ownTemp = project();
    const { run, runner } = pool(test, { ownTemp });
    expect((await run("wipes", ownTemp)).kind).toBe("returned");
    expect((await run("looks")).value.names).toEqual([]);
    await runner.close();
    expect(readdirSync(ownTemp)).toEqual([]);
  });

  it("and idle children are kept only for the releases that ran last", async (test) => {
    const ownTemp = project();
    const { run } = pool(test, { ownTemp, maxIdle: 2 });
    const pids = [];
    for (const id of ["a", "b", "a", "c", "d"]) pids.push((await run("pid", undefined, { ...release, id })).value);
    const bundles = () => readdirSync(ownTemp, { recursive: true }).filter((path) => path.endsWith("bundle.mjs"));
    await until("two releases to be left", () => !pids.slice(0, 3).some(isAlive) && bundles().length === 2);
  });
});

describe.concurrent("a child", () => {
  it("is reused after a call that leaves only an idle connection", async (test) => {
    const server = createServer((_, response) => response.end("ok")).listen(0, "127.0.0.1");
    test.onTestFinished(() => server.close().closeAllConnections());
    await once(server, "listening");
    const { run } = pool(test);
    const pids = new Set();
    for (let n = 0; n < 8; n++) pids.add((await run("tidy", `http://127.0.0.1:${server.address().port}`)).value);
    // Under load, a socket can be slow to fall idle, which costs a child.
    expect(pids.size).toBeLessThan(5);
  });

  it("is reused though a busy machine held it up as it looked for leftovers", async (test) => {
    expect(isAlive((await pool(test).run("stalls")).value)).toBe(true);
  });

  it.for(["timer", "unreferenced_timer", "floating_promise", "server", "changed_env", "background"])(
    "is killed after a call that leaves this behind: %s",
    async (task, test) => {
      const { kind, value } = await pool(test).run(task);
      expect([kind, typeof value, isAlive(value)]).toEqual(["returned", "number", false]);
    },
  );

  it("is judged by the last call of its session, not by an earlier clean one", async (test) => {
    const { result, session } = await pool(test).start("pid");
    const { value: pid } = await result;
    expect(await session.call(callOf("timer"), { log: () => {} }).result).toEqual({ kind: "returned", value: pid });
    await session.close();
    expect(isAlive(pid)).toBe(false);
  });

  it("serves many calls of a burst", async (test) => {
    const { run } = pool(test);
    const results = await Promise.all(Array.from({ length: 64 }, () => run("pid")));
    expect(results.map(({ kind }) => kind)).toEqual(Array(64).fill("returned"));
    expect(new Set(results.map(({ value }) => value)).size).toBeLessThan(32);
  });

  it("that is busy for long holds up no other call", async (test) => {
    const { start, run } = pool(test);
    const busy = await Promise.all([1, 2, 3].map(async () => (await start("ignores")).pids));
    expect(busy.flat()).not.toContain((await run("pid")).value);
  });

  it("retires when idle, unless it is the warm spare", async (test) => {
    const { runner, run } = pool(test, { idleMs: 10 });
    await runner.warm(release);
    const spare = (await run("pid")).value;
    const other = (await run("pid", undefined, { ...release, id: "other" })).value;
    await until("the other child to retire", () => !isAlive(other));
    expect(isAlive(spare)).toBe(true);
    await runner.close();
    expect(isAlive(spare)).toBe(false);
  });
});
