/** Faults in resources and limits that the simulator has found, each staged by hand. */
import { defineTrigger, limit, workflow } from "belay-workflows";
import { expect, it } from "vitest";
import { MINUTE, SECOND } from "../../../bench/load/stack.ts";
import { cancelRun } from "../../../shared/engine/commands/cancel-run.ts";
import { dropResource } from "../../../shared/engine/commands/drop-resource.ts";
import { clearTask } from "../../../shared/engine/commands/edit-run.ts";
import { resolveLeakByHand } from "../../../shared/engine/commands/leaks.ts";
import { advance } from "../../../shared/engine/runs/advance.ts";
import { laterOnKey } from "../../../shared/engine/runs/newer-run.ts";
import { readHeader } from "../../../shared/engine/store/runs.ts";
import { TIMING } from "../../../shared/model/timing.ts";
import { hook, Site, siteWith } from "./support.ts";

it.for(["close", "push"])(
  "tells a retried callback the states at the run's end, though a %s came since",
  async (event) => {
    const told = [];
    async function onSuccess({ runId, tasks }) {
      if (told.length > 0 && told[0].runId !== runId) return;
      if (told.push({ runId, tasks }) > 1) return;
      await site.stack.sleep(15 * SECOND);
      throw new Error("The chat service is down");
    }
    const site = siteWith({ onSuccess });
    await site.push("a", "pr", 5 * SECOND);
    await (event === "close" ? site.close("pr", MINUTE) : site.push("b", "pr", MINUTE));
    expect(site.log.at(-1)).toBe(event === "close" ? "destroy pr at a" : "deployed b");
    expect(JSON.stringify(told[0])).toContain("kept");
    expect(told).toEqual([told[0], told[0]]);
  },
);

it("ranks an owner whose push came late before a run that began since that push, as replace does", () => {
  const late = { id: "push", generation: 0, position: { sentAt: 2_000, receivedAt: 20_000 } };
  const manual = { id: "manual", generation: 0, position: { receivedAt: 4_000 } };
  const ownedBy = (owner) => [{ stored: { value: { resource: { owner } } } }];
  expect(laterOnKey(manual, ownedBy(late))).toBeUndefined();
  expect(laterOnKey(late, ownedBy(manual))).toBe(manual);
});

it("changes nothing in a step that read its header during a drop and goes on after it", async () => {
  const site = siteWith({ destroyMs: 10 * SECOND });
  const id = await site.push("a");
  await site.close("pr", 5 * SECOND);
  const during = await site.ask(readHeader, id);
  expect(during.run.resource.stage).toBe("dropping");
  await site.stack.pass(MINUTE);

  await site.ask(advance, during);
  expect(await site.run(id)).toMatchObject({ state: "success", destroy: { state: "success" } });
  expect(site.log).toEqual(["create pr", "deployed a", "destroy pr at a"]);
});

/** A run whose setup has worked and whose test goes on for a minute. `deploy` gives both tasks other limits. */
async function runUnderWay() {
  const site = new Site();
  function deploy(ofSetup, ofTest) {
    const flow = workflow("flow", { on: [hook.on("push")] });
    const up = flow.task("up", { limit: limit(ofSetup, { max: 1 }), run: () => null });
    flow.task("test", {
      after: [up],
      limit: limit(ofTest, { max: 1 }),
      run: ({ signal }) => site.stack.sleep(MINUTE, signal),
    });
    flow.task("down", { teardownOf: up, run: () => null });
    site.deploy(flow);
  }
  const holders = async () =>
    (await site.limits()).flatMap(({ name, holders }) => holders.map(({ task }) => `${name} ${task}`));
  deploy("sites", "tests");
  return { site, deploy, holders, id: await site.push("a") };
}

it("refuses to move a run to a release that changes the limit of a task under way", async () => {
  const { site, deploy, holders, id } = await runUnderWay();
  deploy("sites", "others");
  await expect(site.order(clearTask, id, { task: "test", latest: true })).rejects.toThrow(
    "task test is under way, and the deployed release changes its limit",
  );
  await site.stack.pass(2 * MINUTE);
  expect(await holders()).toEqual([]);
});

it("moves a setup's place to its new limit when it runs again on the latest release", async () => {
  const { site, deploy, holders, id } = await runUnderWay();
  deploy("others", "tests");
  await site.order(clearTask, id, { task: "up", latest: true });
  expect(await holders()).toEqual(["others up", "tests test"]);
  await site.stack.pass(2 * MINUTE);
  expect(await holders()).toEqual([]);
});

/** The hints that the command itself sends, which is all that there is to go by between two sweeps. */
async function hintsOf(site, command, id) {
  const { ports } = site.stack;
  const hints = [];
  function send(more) {
    hints.push(...more);
    return ports.queues.send(more);
  }
  await site.stack.answer(command({ ...ports, queues: { ...ports.queues, send } }, id, "operator"));
  return hints;
}

it("hints at an owner's second look after a drop, since its teardown's retries come behind that", async () => {
  const site = siteWith();
  const run = await site.push("a");
  const askedAt = site.stack.now;
  const hints = await hintsOf(site, dropResource, (await site.resources())[0].id);
  expect(hints.filter((hint) => hint.run === run && hint.at >= askedAt + TIMING.recheck)).not.toEqual([]);
});

it("wakes the run that waits to take a resource over when the leak in its way is resolved", async () => {
  const site = new Site();
  const trigger = defineTrigger("stuck", { start: () => "job", poll: () => ({ status: "running" }), onKill() {} });
  const flow = workflow("flow", { on: [hook.on("push")] });
  const up = flow.defer("up", { trigger, stopDeadline: "1m" });
  flow.task("down", { teardownOf: up, keepFor: "7d", run: () => null });
  site.deploy(flow);
  await site.order(cancelRun, await site.push("a"), {});
  const next = await site.push("b", "pr", 5 * MINUTE);
  expect((await site.run(next)).up.waitingFor).toContain("Waiting for leak");
  expect(await hintsOf(site, resolveLeakByHand, (await site.leaks())[0].id)).toContainEqual({ kind: "run", run: next });
});

it("refuses to clear a run whose resource a later run has taken over, and leaves its results", async () => {
  const site = siteWith();
  const [first, second] = [await site.push("a"), await site.push("b")];
  await expect(site.order(clearTask, first, { task: "deploy" })).rejects.toThrow(
    `The newer run ${second} has replaced`,
  );
  expect(await site.run(first)).toMatchObject({ state: "success", deploy: { state: "success" } });
  expect(site.log).toEqual(["create pr", "deployed a", "deployed b"]);
});
