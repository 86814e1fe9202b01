/** Finding things, and working on many runs at once, as someone types it. */
import { spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { PassThrough } from "node:stream";
import { afterAll, beforeAll, expect, onTestFinished, test, vi } from "vitest";
import { PACKAGE_ROOT } from "../../../infra/build/paths.ts";
import { belay } from "../../support/cli.ts";
import { pullRequest, startSystem, until } from "../../support/system.ts";

const source = (version) => `
  import { defineApp, github, workflow } from "belay-workflows";
  import { note } from "./journal.ts";
  const gh = github("github");
  const closed = (base) => gh.on("pull_request", { action: "closed", "label.name": base });
  const preview = workflow("preview", {
    on: [gh.on("pull_request", { action: "labeled" })],
    cancelOn: [gh.on("pull_request", { action: "converted_to_draft" }), closed("deploy-preview")],
  });
  preview.task("deploy", { run: ({ key }) => { if ("${version}" === "v1") throw new Error("Broken."); note("deployed", { key }); } });
  const held = workflow("held", { on: [gh.on("pull_request", { action: "assigned" })], cancelOn: preview.options.cancelOn });
  held.sleep("nap", { for: "7d" });
  const yearly = workflow("yearly", { cron: { schedule: "0 0 1 1 *", timezone: "Asia/Tokyo" } });
  yearly.task("say", { run: ({ scheduledAt }) => scheduledAt });
  export default defineApp({ webhooks: [gh, github("other")], workflows: [preview, held, yearly] });`;

let system: Awaited<ReturnType<typeof startSystem>>;
beforeAll(async () => {
  system = await startSystem({ source: source("v1") });
});
afterAll(() => system.stop());

const cli = (...args) => belay([...args, "--data", system.data]);
const json = async (...args) => JSON.parse((await cli(...args, "--json")).stdout);
/** The ids that a bulk command prints with this result. */
async function ids(result, ...args) {
  const lines = (await cli(...args, "--json")).stdout
    .split("\n")
    .filter(Boolean)
    .map((line) => JSON.parse(line));
  return lines.filter((line) => line.result === result).map(({ id }) => id);
}
const send = (action, pr, more = {}) => system.sendAndApply("github", "pull_request", pullRequest(action, pr, more));

test("after a fix, it retries and upgrades what matches, but for a closed pull request, and a repeat does no more", async () => {
  const runs = [(await send("labeled", 1)).runs[0], (await send("labeled", 2)).runs[0]];
  const [napping] = (await send("assigned", 3)).runs;
  for (const id of runs) await system.waitForRun(id, "failed");
  await send("closed", 2, { at: Date.now() + 2_000 });
  await system.reload(source("v2"));

  const retry = ["retry", "--workflow", "preview", "--since", "1h", "--latest"];
  expect((await json("retry", runs[0], "--dry-run")).tasks).toEqual([
    { task: "deploy", items: null, hadSucceeded: false },
  ]);
  expect(await ids("matched", ...retry, "--dry-run")).toEqual(runs.toReversed());
  expect(await ids("matched", "retry", "--failed-since", "1h", "--key", "#1", "--dry-run")).toEqual([runs[0]]);
  expect((await cli(...retry)).stderr).toContain("Retry 2 runs? Add --yes");
  const { status, stdout } = await cli(...retry, "--yes");
  expect([status, stdout]).toEqual([
    1,
    expect.stringMatching(/^Refused .*web#2.*undo a cancel.*\nRetried 1 run. 1 refused.\n$/),
  ]);
  await system.waitForRun(runs[0], "success");
  expect(await ids("done", ...retry, "--yes")).toEqual([]);
  expect(system.events()).toEqual(["deployed"]);

  for (const done of [[napping], []]) expect(await ids("done", "upgrade", "--since", "1h", "--yes")).toEqual(done);
  expect(await ids("done", "cancel", "--key", "#3", "--note", "Stale.", "--yes")).toEqual([napping]);
  expect((await system.waitForRun(napping)).note).toBe("Cancelled by local: Stale.");
  expect((await json("audit")).items).toContainEqual(
    expect.objectContaining({ event: "run_upgrade", key: "my-org/web#3" }),
  );
});

test("it replays what a pause held, once", async () => {
  await cli("pause", "held");
  const sent = [await send("assigned", 11), await send("assigned", 12)].map(({ deliveryId }) => deliveryId);
  expect((await cli("deliveries", sent[0])).stdout).toContain("the workflow was paused");
  await cli("unpause", "held");
  for (const done of [sent, []])
    expect(await ids("done", "replay", "--outcome", "workflow_paused", "--yes")).toEqual(done);
  expect((await cli("deliveries", sent[0])).stdout).toMatch(/Last replay .*, by local/);
});

test("it finishes its work when the reader of its output has gone", async () => {
  const since = new Date().toISOString();
  const runs = [];
  for (let pr = 101; pr <= 112; pr++) runs.push(...(await send("assigned", pr)).runs);
  const args = ["cancel", "--workflow", "held", "--since", since, "--yes", "--json", "--data", system.data];
  const child = spawn(process.execPath, [join(PACKAGE_ROOT, "dist/cli/main.js"), ...args]);
  child.stdout.destroy();
  expect(await once(child, "exit")).toEqual([0, null]);
  for (const id of runs) await system.waitForRun(id, "cancelled");
});

test("on a terminal it asks first, and acts only on a yes and only on the runs that it counted", async () => {
  const terminal = Object.assign(new PassThrough(), { isTTY: true });
  const stdin = vi.spyOn(process, "stdin", "get").mockReturnValue(terminal as never);
  const prompts = vi.spyOn(process.stderr, "write").mockReturnValue(true);
  onTestFinished(() => [stdin, prompts].forEach((spy) => void spy.mockRestore()));
  async function cancel(answer: () => unknown) {
    prompts.mockClear();
    const finished = cli("cancel", "--workflow", "held", "--since", since);
    await until("the question", () => prompts.mock.calls.join().includes("Cancel 1 run? [y/N]"));
    await answer();
    return finished;
  }
  const since = new Date().toISOString();
  const [counted] = (await send("assigned", 31)).runs;

  for (const typed of ["\n", "no\n", "yesterday\n"]) {
    const declined = await cancel(() => terminal.write(typed));
    expect(declined).toMatchObject({ status: 1, stderr: expect.stringContaining("Nothing was changed") });
  }
  let later: string;
  const accepted = await cancel(async () => {
    [later] = (await send("assigned", 32)).runs;
    terminal.write(" Y \n");
  });
  expect(accepted).toMatchObject({ status: 0, stdout: "Cancelled 1 run.\n" });
  await system.waitForRun(counted, "cancelled");
  // As for Ctrl-D.
  expect(await cancel(() => terminal.end())).toMatchObject({ status: 1 });
  await system.waitForRun(later, "running");
});

test("one search takes an id, a key, a number or an address", async () => {
  const { deliveryId, runs } = await send("assigned", 77);
  const urls = ["https://github.com/My-Org/web/pull/77/files?w=1#diff", "github.com/my-org/web/pull/77"];
  for (const text of ["#77", " 77 ", "web#77", "my-org/web#77", ...urls]) {
    expect(await json("find", text), text).toMatchObject({ keys: ["my-org/web#77"], runs: [{ id: runs[0] }] });
  }
  expect(await json("find", deliveryId)).toMatchObject({ runs: [], deliveries: [{ deliveryId }] });
  expect(await json("find", runs[0])).toMatchObject({ runs: [{ id: runs[0] }], deliveries: [] });
  expect((await cli("find", "#7")).status).toBe(1);
  await system.sendAndApply("other", "pull_request", pullRequest("edited", 77));
  expect((await json("deliveries", "--key", "#77")).items.map(({ webhook }) => webhook)).toEqual(["other", "github"]);
  expect((await json("deliveries", "--event", "pull_request.edited")).items).toMatchObject([{ webhook: "other" }]);
});

test("why leads with the close that missed, and blames the condition with its action", async () => {
  const [run] = (await send("assigned", 21)).runs;
  const { deliveryId } = await send("closed", 21, { label: "develop" });
  await send("synchronize", 21);
  expect(await json("why", run)).toMatchObject({
    leading: { deliveryId },
    explanation: expect.stringMatching(/action closed.*but its label.name is "develop"/),
  });
});

test("a backfill fills each tick of the schedule's own days once", async () => {
  const fill = (to) => json("backfill", "yearly", "--from", "2020-01-01", "--to", to, "--yes");
  expect((await fill("2021-01-01")).ticks).toEqual(["2019-12-31T15:00:00.000Z", "2020-12-31T15:00:00.000Z"]);
  const { runs } = await fill("2022-01-01");
  expect(runs).toHaveLength(1);
  expect((await system.run(runs[0].id)).tasks[0].output).toBe("2021-12-31T15:00:00.000Z");
  expect((await json("workflows", "yearly")).nextTickAt).toMatch(/-12-31T15:00:00.000Z$/);
});

test("a wrong secret and a ping both show, and a flood of refusals is not a flood of writes", async () => {
  const headers = { "x-hub-signature-256": "sha256=00" };
  const writes = () => system.calls.filter((call) => JSON.stringify(call.input).includes("webhook#other")).length;
  const before = writes();
  for (let sent = 0; sent < 30; sent++) await system.deliver("other", "push", { text: "private" }, { headers });
  expect(writes() - before).toBeLessThan(10);
  await system.deliver("other", "ping", {});
  expect((await json("webhooks")).items[1]).toMatchObject({
    lastHandshakeAt: expect.any(String),
    refusals: [{ reason: "signature" }],
  });
  expect(JSON.stringify(system.calls)).not.toContain("private");
});

test.each([
  [["cancel", "--yes"], "Name a run, or give a filter"],
  [["cancel", "--key", "", "--yes"], "A filter is empty"],
  [["cancel", "0123456789abcdef0123", "--dry-run"], "--dry-run is for filters"],
  [["cancel", "--workflow", "previw", "--yes"], "There is no workflow previw"],
  [["retry", "--state", "failed", "--force"], "one run at a time"],
  [["retry", "--since", "yesterday"], "Give a duration such as 2h"],
  [["retry", "--failed-since", "2027-01-31 09:00"], "must be a time with its zone"],
  [["retry", "--key", "#999", "--yes"], "No key was found for #999"],
  [["backfill", "held", "--from", "2020-01-01"], "has no cron"],
])("%j is refused", async (args, message) => {
  expect(await cli(...args)).toMatchObject({ status: 1, stderr: expect.stringContaining(message) });
});
