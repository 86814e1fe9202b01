/** What a task with `rollbackOf` does. */
import { defineApp, limit, workflow } from "belay-workflows";
import { testApp } from "belay-workflows/testing";
import { describe, expect, it } from "vitest";
import { fail, setUp } from "../operating/support.ts";

/** `lint` runs beside the deploy, and `smoke` an hour after it. */
function pipeline(options = {}) {
  return setUp((step, flow) => {
    const lock = step("lock");
    const deploy = step("deploy", { after: [flow.sleep("wait", { after: [lock], for: "1m" })] });
    const migrate = step("migrate", { after: [deploy] });
    step("smoke", { after: [flow.sleep("soak", { after: [migrate], for: "1h" })] });
    step("lint");
    step("unlock", { teardownOf: lock });
    step("tidy", { teardownOf: deploy });
    step("undo", { rollbackOf: deploy, retries: 0 });
    step("unmigrate", { rollbackOf: migrate });
  }, options);
}

const UNDONE = ["unmigrate", "undo", "tidy", "unlock"];
const cleanup = (ran) => ran.filter((name) => UNDONE.includes(name));

it("does not run when the run succeeds", async () => {
  const { belay, ran, start } = pipeline();
  await start();
  await belay.advance("2h");
  const run = await belay.run();
  expect(run.state).toBe("success");
  expect(run.task("undo")).toMatchObject({ state: "skipped", reason: "not_needed", rollbackOf: "deploy" });
  expect(cleanup(ran)).toEqual(["tidy", "unlock"]);
});

it.each(["smoke", "lint", "migrate"])(
  "runs once %s has failed, latest first and before the teardowns",
  async (task) => {
    const { belay, ran, start } = pipeline();
    await start(task);
    await belay.advance("2h");
    expect(cleanup(ran)).toEqual(UNDONE);
    expect(await belay.run()).toMatchObject({ state: "failed" });
  },
);

it.each([
  ["a timeout", { timeout: "30m" }, "failed"],
  ["a cancel", {}, "cancelled"],
])("runs after %s", async (_, options, state) => {
  const { belay, ran, start, send } = pipeline(options);
  await start();
  await belay.advance("31m");
  await send("pull_request.closed");
  expect(cleanup(ran)).toEqual(UNDONE);
  expect(await belay.run()).toMatchObject({ state });
});

it("does not run for work that had not started", async () => {
  const { belay, ran, start } = pipeline();
  await belay.cancel(await start());
  expect(cleanup(ran)).toEqual(["unlock"]);
});

it("does not run for a call whose input could not be made", async () => {
  const [parent, child] = [workflow("parent"), workflow("child")];
  child.task("work", { run() {} });
  const call = parent.call("call", { workflow: child, input: () => Promise.reject(new Error("No input")) });
  parent.task("undo", { rollbackOf: call, run() {} });
  const run = await testApp(defineApp({ workflows: [parent, child] })).start(parent);
  expect(run.task("undo")).toMatchObject({ state: "skipped", reason: "setup_not_started" });
});

it("has what it undid done again by a clear of any failure", async () => {
  const { belay, ran, start, mend } = pipeline();
  const run = await start("lint");
  await belay.advance("2h");
  mend();
  await belay.clear(run, "lint");
  await belay.advance("2h");
  expect(ran.filter((name) => name !== "lint")).toEqual(["lock", "deploy", "migrate", "tidy", "unlock"]);
  expect(await belay.run()).toMatchObject({ state: "success" });
});

it("keeps its task's place until it has succeeded", async () => {
  const log = [];
  const flow = workflow("release");
  const run = ({ input }) => void log.push(`deploy ${input}`);
  const deploy = flow.task("deploy", { limit: limit("production", { max: 1 }), run });
  flow.approval("check", { after: [deploy], timeout: "1h" });
  flow.task("undo", {
    rollbackOf: deploy,
    run({ input, attempt }) {
      if (attempt < 3) throw new Error("Not yet");
      log.push(`undo ${input}`);
    },
  });
  const belay = testApp(defineApp({ workflows: [flow] }));
  const first = await belay.start(flow, 1);
  await belay.start(flow, 2);
  await belay.reject(first, "check");
  await belay.advance("10m");
  expect(log).toEqual(["deploy 1", "undo 1", "deploy 2"]);
});

describe("that was not needed", () => {
  /** A run that has succeeded, and whose `smoke` will fail from now on. */
  async function shipped(options, undoAfter = (_smoke) => []) {
    let isBroken = false;
    const { belay, ran, start, mend } = setUp((step) => {
      const migrate = step("migrate");
      const deploy = step("deploy", { ...options, after: [migrate] });
      const smoke = step("smoke", { after: [deploy], retries: 0, run: () => isBroken && fail() });
      step("undo", { rollbackOf: deploy, after: undoAfter(smoke) });
      step("unmigrate", { rollbackOf: migrate });
    });
    const run = await start();
    mend();
    isBroken = true;
    return { belay, ran, run };
  }
  const LIMITED = { limit: limit("production", { max: 1 }) };

  it("runs if a cleared task then fails", async () => {
    const { belay, ran, run } = await shipped({});
    await belay.clear(run, "smoke");
    expect(ran).toEqual(["smoke", "undo", "unmigrate"]);
  });

  it.each([
    ["", () => []],
    [", though it follows the cleared task", (smoke) => [smoke]],
  ])("stays skipped, with the others, once its task has given back its place%s", async (_, undoAfter) => {
    const { belay, ran, run } = await shipped(LIMITED, undoAfter);
    await belay.clear(run, "smoke");
    expect(ran).toEqual(["smoke"]);
    const ended = await belay.run();
    expect([ended.state, ended.task("undo").reason]).toEqual(["failed", "not_needed"]);
  });

  it("runs once a clear has had its task take a place again", async () => {
    const { belay, ran, run } = await shipped(LIMITED);
    await belay.clear(run, "deploy");
    expect(ran).toEqual(["deploy", "smoke", "undo", "unmigrate"]);
  });

  it("runs when the operator names it after such a failure", async () => {
    const { belay, ran, run } = await shipped(LIMITED);
    await belay.clear(run, "smoke");
    await belay.clear(run, "undo");
    expect(ran).toEqual(["smoke", "undo"]);
  });
});
