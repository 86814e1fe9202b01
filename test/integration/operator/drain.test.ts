/** `belay drain`, as someone types it before removing a stack. A drain mostly waits, so the cases overlap. */
import { expect, test } from "vitest";
import { belay } from "../../support/cli.ts";
import { startGitHub, TOKEN } from "../../support/github/server.ts";
import { intercept, pullRequest, startSystem, until } from "../../support/system.ts";

const source = `
  import { defineApp, github, workflow } from "belay-workflows";
  import { hold, note } from "./journal.ts";
  const gh = github("github");
  const preview = workflow("preview", { on: [gh.on("pull_request", { action: "labeled" })] });
  const up = preview.task("up", { run: ({ key }) => note("up", { key }) });
  const serve = preview.sleep("serve", { after: [up], for: "7d" });
  preview.task("down", { teardownOf: up, after: [serve], retries: 0, run: ({ key }) => {
    if (key.endsWith("#13")) throw new Error("It is stuck.");
    note("down", { key });
  } });
  const report = workflow("report", { onSuccess: async () => { note("calling"); await hold("callback"); note("called"); } });
  report.task("only", { run: () => {} });
  export default defineApp({ webhooks: [gh], workflows: [preview, report] });`;

async function setUp({ onTestFinished }, options = {}) {
  const system = await startSystem({ source, ...options });
  onTestFinished(() => system.stop());
  const label = async (pr) => (await system.sendAndApply("github", "pull_request", pullRequest("labeled", pr))).runs[0];
  const drain = (...args) => belay(["drain", "--data", system.data, ...args]);
  /** Waits until the drain has made this many more looks for what is unfinished. */
  const looks = (count) => {
    const isLook = (call) => call.function === "api" && JSON.stringify(call.input).includes("leaks#open");
    const before = system.calls.filter(isLook).length;
    return until(`${count} looks`, () => system.calls.filter(isLook).length >= before + count);
  };
  return { system, label, drain, looks };
}

test.concurrent("it pauses, cancels and waits for every teardown, and no queued run sets anything up", async (context) => {
  const { system, label, drain } = await setUp(context);
  const runs = [await label(1), await label(1), await label(2)];
  for (const id of [runs[0], runs[2]]) await system.waitForTask(id, "serve", "waiting");

  const { status, stdout } = await drain("--json");
  const result = JSON.parse(stdout);
  expect([status, result.paused, result.cancelled.sort(), result.leaks]).toEqual([
    0,
    ["preview", "report"],
    runs.sort(),
    [],
  ]);
  for (const pr of [1, 2]) expect(system.events({ key: `my-org/web#${pr}` })).toEqual(["up", "down"]);
  expect(await system.get("/unfinished")).toEqual({ deliveries: [], runs: [], other: [], leaks: [], reports: [] });
  expect(await label(3)).toBeUndefined();
});

test.concurrent("it waits for a delivery that was stored before the pause, and for an ended run's callback", async (context) => {
  let isLosingHints = true;
  const send = async (real, hints) => (isLosingHints ? undefined : real(hints));
  const wrap = (name, ports) => (name === "ingress" ? { ...ports, queues: intercept(ports.queues, { send }) } : ports);
  const { system, drain, looks } = await setUp(context, { wrap });
  await system.start("report");
  await system.noted({ event: "calling" });
  const { deliveryId } = await system.send("github", "pull_request", pullRequest("labeled", 1));

  const draining = drain().then((finished) => ({ ...finished, events: system.events() }));
  await looks(2);
  isLosingHints = false;
  await system.sweep({ eager: true });
  const { runs } = await system.applied("github", deliveryId);
  await system.waitForRun(runs[0], "cancelled");
  system.release("callback");

  const { status, stdout, stderr, events } = await draining;
  expect([status, stdout]).toEqual([0, "Cancelled 1 run. Nothing is left.\n"]);
  expect(stderr).toMatch(/Waiting for the run \w+; deliveries that came before the pause/);
  expect(events).toContain("called");
});

test.concurrent("it exits 1 and lists what leaked, until that is resolved", async (context) => {
  const { system, label, drain } = await setUp(context);
  const id = await label(13);
  await system.waitForTask(id, "serve", "waiting");

  const { status, stdout, stderr } = await drain();
  const [leak] = await system.list("/leaks");
  expect(status).toBe(1);
  for (const text of [leak.id, id, "It is stuck.", "Cancelled 1 run. 1 leak left open."])
    expect(stdout).toContain(text);
  expect(stderr).toContain("belay leaks resolve LEAK");

  await system.post(`/leaks/${leak.id}/resolve`);
  expect(await drain()).toMatchObject({ status: 0, stdout: "Cancelled 0 runs. Nothing is left.\n" });
});

async function setUpWithGitHub(context, env) {
  const hub = await startGitHub();
  context.onTestFinished(hub.close);
  const reporting = source
    .replace('github("github")', `github("github", { token: "TOKEN", apiUrl: "${hub.origin}" })`)
    .replace('workflow("preview", {', 'workflow("preview", { report: [gh.check("Preview")],')
    .replace("defineApp({", 'defineApp({ secrets: ["TOKEN"],');
  const pace = { writeMs: 0, readMs: 0, creationMs: 0 };
  const wrap = (_, ports) => ({ ...ports, github: { ...ports.github, pace } });
  const timing = { skew: 0, landing: 500, sweepAhead: 1_000 };
  const { system, drain, looks } = await setUp(context, { source: reporting, env, wrap, timing, sweeper: 500 });
  const payload = pullRequest("labeled", 1);
  payload.pull_request.head = { sha: "a".repeat(40) };
  hub.github.learn(payload);
  await system.sendAndApply("github", "pull_request", payload);
  return { github: hub.github, system, drain, looks };
}

test.concurrent("it waits until GitHub has each run's end, and names GitHub's error when its time is up", async (context) => {
  const { github, system, drain, looks } = await setUpWithGitHub(context, { BELAY_SECRET_TOKEN: TOKEN });
  await until("the check", () => github.statuses.length > 0);
  // Not a 503, after which Belay waits longer each time.
  github.interfere = () => ({ status: 429, headers: { "retry-after": "1" }, data: { message: "Not now" } });
  await system.post(`/runs/${(await system.list("/runs"))[0].id}/cancel`, {});
  await until("a failed report", async () => (await system.get("/unfinished")).reports[0]?.problem);

  expect(await drain("--timeout", "1ms")).toMatchObject({
    status: 1,
    stdout: expect.stringMatching(/Gave up waiting for .*the reports of webhook github \(failing at .*Not now/),
  });
  expect(github.statuses.at(-1).state).toBe("pending");

  // GitHub comes back only once the drain has nothing else to wait for, and has looked often enough to have left.
  await until("the run's end", async () => (await system.get("/unfinished")).runs.length === 0);
  const looked = looks(3);
  const draining = drain().then(({ status }) => [status, github.statuses.at(-1).state]);
  await looked;
  github.interfere = (_, proceed) => proceed();
  expect(await draining).toEqual([0, "error"]);
});

test.concurrent("it does not wait for reports that never had a credential", async (context) => {
  const { drain } = await setUpWithGitHub(context, {});
  expect(await drain()).toMatchObject({ status: 0, stdout: "Cancelled 1 run. Nothing is left.\n" });
});
