/** What must carry over to a workflow that has `formerly`. */
import { defineApp, hmacJson, workflow } from "belay-workflows";
import { testApp } from "belay-workflows/testing";
import { expect, it } from "vitest";

const hook = hmacJson("hook", { keyField: "key" });

function versions(options, define = (flow) => flow.task("only", { run() {} })) {
  return [workflow("old", options), workflow("new", { ...options, formerly: ["old"] })].map((flow) => {
    define(flow);
    return defineApp({ webhooks: [hook], workflows: [flow] });
  });
}

it("stays paused for deliveries, ticks and manual starts, until it is unpaused under its new name", async () => {
  const [before, after] = versions({ on: [hook.on("go")], inputKey: "{key}", cron: { schedule: "0 * * * *" } });
  const belay = testApp(before);
  await belay.pause("old");
  await belay.deploy(after);

  await belay.deliver(hook, "go");
  await belay.advance("2h");
  await expect(belay.start("new", { key: "a" })).rejects.toThrow("Workflow new is paused");
  expect(await belay.runs()).toEqual([]);

  await belay.unpause("new");
  await belay.start("new", { key: "a" });
  expect(await belay.runs()).toMatchObject([{ workflow: "new", state: "success" }]);
});

it("gives no second run to a tick that came just before the rename", async () => {
  const [before, after] = versions({ cron: { schedule: "0 * * * *" } });
  const belay = testApp(before, { now: "2030-01-01T11:50:00Z" });
  await belay.advance("610s");
  await belay.deploy(after);
  await belay.advance("65m");
  expect((await belay.runs()).map(({ workflow, scheduledAt }) => [workflow, scheduledAt])).toEqual([
    ["old", "2030-01-01T12:00:00.000Z"],
    ["new", "2030-01-01T13:00:00.000Z"],
  ]);
});

it("keeps a test's stand-in for its container", async () => {
  const [before, after] = versions({}, (flow) => flow.container("build", { image: "node:22" }));
  const belay = testApp(before).replaceContainer("build", () => "built");
  await belay.deploy(after);
  await belay.start("new");
  expect((await belay.run()).task("build").output).toBe("built");
});
