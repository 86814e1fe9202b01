/** Code that behaves well and badly. Each task logs the process ids that its test looks for. */
import { execFileSync, execSync, spawn } from "node:child_process";
import { once } from "node:events";
import { chmodSync, existsSync, mkdirSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { Readable } from "node:stream";
import { pipeline } from "node:stream/promises";
import { setTimeout as sleep } from "node:timers/promises";
import { Worker } from "node:worker_threads";
import { defineApp, workflow } from "belay-workflows";

const wf = workflow("wf");
const task = (id, run) => wf.task(id, { run });
const forever = () => new Promise(() => {});
const announce = (...children) => console.log("pids", process.pid, ...children.map(({ pid }) => pid));
const sleeper = (options) => spawn("sleep", ["60"], options);

function block() {
  const end = Date.now() + 60_000;
  while (Date.now() < end) execSync("sleep 30");
}

const pid = task("pid", () => process.pid);
task("reads", ({ event, output, secret }) => [
  event.payload.text.length,
  event.payload.text.at(-1),
  output(pid),
  secret("S"),
]);
task("prints", async ({ log, secret }) => {
  log("one %d", 1, { a: 1 });
  await pipeline(["two\n"], process.stderr);
  await pipeline(Readable.from(["and a half\n"]), process.stdout);
  execSync("echo three; echo four >&2", { stdio: "inherit" });
  process.stdout.write(`five ${secret("S").slice(0, 4)}`);
  process.stdout.write(`${secret("S").slice(4)}\n`);
  console.log(process.env.BELAY_SECRET_LOCAL);
  process.stdout.write("é without a newline");
});
task("floods", ({ input }) => {
  for (let line = 0; line < 3000; line++) console.log(input, line, "x".repeat(100));
});
task("leaks_secret", ({ secret }) => {
  throw new Error(`${"x".repeat(1990)}${secret("S")}`);
});
task("exits", () => {
  announce(sleeper());
  process.exit(3);
});
task("throws_later", () => {
  announce(sleeper());
  setTimeout(() => JSON.parse("{"));
  return forever();
});
task("forgets_rejection", () => void Promise.reject(new Error("forgotten")));

task("obeys", async ({ signal }) => {
  announce(sleeper());
  await once(signal, "abort");
  return signal.reason.message;
});
task("ignores", () => {
  announce(sleeper(), sleeper({ detached: true }));
  return forever();
});
task("blocks", () => {
  announce(sleeper(), sleeper({ detached: true }));
  block();
});
task("spins", () => {
  announce();
  for (const end = Date.now() + 60_000; Date.now() < end; );
});
task("nests", () => {
  const script = `console.log("pids", process.pid, child_process.spawn("sleep", ["60"], { detached: true }).pid)`;
  execFileSync(process.execPath, ["-e", script], { stdio: "inherit" });
});

task("times_out", () => {
  execSync(`timeout 60 sh -c 'echo pids ${process.pid} $$; exec sleep 60'; true`, { stdio: "inherit" });
});
task("daemonises", () => {
  const daemon = execSync("setsid sleep 60 >/dev/null 2>&1 & echo $!");
  announce({ pid: Number(daemon) });
  return forever();
});
task("spawns_in_thread", async ({ input }) => {
  const script = `const { pid } = require("child_process").spawn("sleep", ["60"], { detached: true, stdio: "ignore" });
    require("worker_threads").parentPort.postMessage({ pid });`;
  const thread = new Worker(script, { eval: true });
  announce((await once(thread, "message"))[0]);
  await thread.terminate();
  if (input === "exit") process.exit(0);
});

task("overflows", ({ input, secret }) => {
  execSync(`${input} | head -c 200000000`, { stdio: "inherit", env: { ...process.env, S: secret("S") } });
  return process.pid;
});

task("looks", () => ({
  pid: process.pid,
  folders: [process.cwd(), tmpdir()],
  names: [".", tmpdir()].flatMap((at) => readdirSync(at)),
}));
task("litters", ({ input = [] }) => {
  mkdirSync("cache");
  for (const path of ["cache/file", `${tmpdir()}/file`, ...input]) writeFileSync(path, "litter");
  chmodSync("cache", 0o500);
  return [process.cwd(), tmpdir()];
});
task("writes", ({ input }) => writeFileSync(input, "litter") ?? process.pid);
task("finds", ({ input }) => input.map((path) => existsSync(path)));
task("wipes", ({ input }) => {
  for (const name of readdirSync(input)) rmSync(`${input}/${name}`, { recursive: true });
});

const leaves = (id, act) => task(id, async (ctx) => (await act(ctx)) && process.pid);
leaves("timer", () => setTimeout(() => {}, 60_000));
leaves("unreferenced_timer", () => setInterval(() => {}, 60_000).unref());
leaves("floating_promise", () => [sleep(60_000)]);
leaves("server", () => createServer().listen(0, "127.0.0.1").unref());
leaves("changed_env", () => Object.assign(process.env, { TOKEN: "mine" }));
leaves("tidy", async ({ input }) => {
  clearTimeout(setTimeout(() => {}, 60_000).unref());
  return (await fetch(input, { signal: AbortSignal.timeout(60_000) })).text();
});
// The pause comes after the call has returned, while the child is looking for leftovers.
leaves("stalls", () =>
  setImmediate(() => setImmediate(Atomics.wait, new Int32Array(new SharedArrayBuffer(4)), 0, 0, 100)),
);
task("background", () => Number(execSync("sleep 60 >/dev/null 2>&1 & echo $!")));

export default defineApp({ workflows: [wf], secrets: ["S"] });
