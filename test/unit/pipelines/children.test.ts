import { defineApp, defineTrigger, limit, workflow } from "belay-workflows";
import { testApp } from "belay-workflows/testing";
import { describe, expect, it, vi } from "vitest";
import * as z from "zod";
import { HOUR, MINUTE, SECOND } from "../../../bench/load/stack.ts";
import { hook, Site } from "../keeping/support.ts";

const run = () => {};
const kit = (...workflows) => testApp(defineApp({ workflows }));

it("gives a child its parsed input and its parent's key, takes its output, and links the two", async () => {
  const child = workflow("double", { input: z.object({ n: z.number(), by: z.number().default(2) }) });
  const product = child.task("product", { run: ({ input, key }) => `${key}: ${input.n * input.by}` });
  const parent = workflow("parent", { inputKey: "order-{id}" });
  parent.call("all", { workflow: child, each: () => [1, 2, 3], input: ({ item }) => ({ n: item }), returns: product });
  parent.call("bad", { workflow: child, input: () => ({ n: "x" }), allowFailure: true });
  const belay = kit(parent, child);
  const done = await belay.start(parent, { id: 7 });
  expect(done.task("all").output).toEqual(["order-7: 2", "order-7: 4", "order-7: 6"]);
  expect(done.task("bad").error).toContain('The input that task "bad" gives to workflow "double" does not fit');

  const [, second] = await belay.items(done, "all");
  const childRun = await belay.run(second.attempts[0].child);
  expect(childRun).toMatchObject({ startedBy: "parent", parent: { run: done.id, task: "all", item: 1 } });
  expect(await belay.runs({ workflow: "double" })).toHaveLength(3);
  await expect(belay.clear(childRun, "product")).rejects.toThrow(`Clear task all of its parent, run ${done.id}`);
});

it("starts a new child for a retry, and tells why the last one failed", async () => {
  const child = workflow("child");
  child.task("work", { run: () => Promise.reject(new Error("No disk")) });
  const parent = workflow("parent");
  parent.call("call", { workflow: child, retries: 1 });
  const belay = kit(parent, child);
  const { id } = await belay.start(parent);
  await belay.advance("1m");
  expect((await belay.run(id)).task("call").error).toMatch(/^Its child run \w+ failed in task work: No disk$/);
  expect(await belay.runs({ workflow: "child" })).toHaveLength(2);
});

describe("three generations", () => {
  /** Each sets something up, then calls the next or sleeps. A teardown takes five seconds. */
  function family(callOptions = {}) {
    const site = new Site();
    const level = (id, next, options = {}, more = {}) => {
      const flow = workflow(id, options);
      const up = flow.task("up", { retries: 1, run: () => void site.previews.set(id, true) });
      if (next) flow.call("next", { after: [up], workflow: next, ...more });
      else flow.sleep("work", { after: [up], for: "10m" });
      flow.task("down", {
        teardownOf: up,
        async run() {
          await site.stack.sleep(5 * SECOND);
          if (site.previews.delete(id)) site.log.push(id);
        },
      });
      return flow;
    };
    const grandchild = level("grandchild");
    const child = level("child", grandchild, {}, { input: () => 1 });
    const parent = level("parent", child, { on: [hook.on("push")], cancelOn: [hook.on("close")] }, callOptions);
    return site.deploy(parent, child, grandchild);
  }

  it("are stopped by the call's timeout, and torn down from the inside out", async () => {
    const site = family({ timeout: "2m" });
    await site.push("a", "pr", 3 * MINUTE);
    expect(site.log).toEqual(["grandchild", "child", "parent"]);
    const parent = site.stack.runs().find(({ parent }) => !parent);
    expect((await site.run(parent.id)).next).toMatchObject({ state: "failed", reason: "timed_out" });
  });

  it("are one run each, and are torn down in that order after a close, with a crash at every write", async () => {
    for (let crashAfter = 0, writes = 0; crashAfter <= writes; crashAfter++) {
      const site = family();
      site.stack.crashAfter = crashAfter;
      await site.push("a", "pr", 5 * MINUTE);
      await site.close();
      await site.stack.until(() => site.stack.isAtRest(), HOUR);
      const runs = site.stack.runs().map(({ workflow, outcome }) => `${workflow} ${outcome?.state}`);
      expect({ crashAfter, runs: runs.sort(), log: site.log }).toEqual({
        crashAfter,
        runs: ["child cancelled", "grandchild cancelled", "parent cancelled"],
        log: ["grandchild", "child", "parent"],
      });
      writes ||= site.stack.writes;
    }
  });

  it("leave nothing up, however soon the close comes", async () => {
    for (let afterMs = 0; afterMs < 1_500; afterMs += 40) {
      const site = family();
      await site.push("a", "pr", afterMs);
      await site.close("pr", MINUTE);
      expect([site.previews.size, site.stack.isAtRest()]).toEqual([0, true]);
      expect(site.log).toEqual(["grandchild", "child", "parent"].slice(3 - site.log.length));
    }
  });
});

it("counts a child's leak as its call's: no retry, no clear and no free place until it is resolved", async () => {
  const start = vi.fn(() => "job");
  const child = workflow("child");
  const trigger = defineTrigger("stuck", { start, poll: () => ({ status: "running" }), onKill() {} });
  child.defer("job", { trigger, timeout: "1m", stopDeadline: "1m" });
  const parent = workflow("parent");
  parent.call("call", { workflow: child, retries: 3, limit: limit("one", { max: 1 }) });
  const belay = kit(parent, child);
  const first = await belay.start(parent);
  await belay.start(parent);
  await belay.advance("1h");
  expect(await belay.run(first)).toMatchObject({ state: "failed" });
  expect(start).toHaveBeenCalledTimes(1);
  const [leak, other] = await belay.leaks();
  expect([leak.workflow, other]).toEqual(["child", undefined]);
  await expect(belay.clear(first, "call")).rejects.toThrow(leak.id);
  await belay.resolveLeak(leak);
  expect(start).toHaveBeenCalledTimes(2);
});

it("lets a teardown's child pass a limit that its setup holds", async () => {
  const one = limit("one", { max: 1 });
  const child = workflow("child");
  child.task("work", { limit: one, run });
  const parent = workflow("parent");
  parent.call("down", { teardownOf: parent.task("up", { limit: one, run }), workflow: child });
  expect(await kit(parent, child).start(parent)).toMatchObject({ state: "success" });
});

it.each([
  ["it calls itself: parent → child → parent", (parent, child) => child.call("back", { workflow: parent })],
  ["which has `keepFor`", (_, child) => child.task("down", { teardownOf: child.tasks[0], keepFor: "1d", run })],
  ["which is not in the app", (parent) => parent.call("other", { workflow: workflow("other") })],
  ["`returns` is the task", (parent, child) => parent.call("two", { workflow: child, returns: parent.tasks[0] })],
  [
    "could wait for ever",
    (parent, child) => {
      child.task("inner", { limit: limit("one", { max: 1 }), run });
      parent.call("outer", { workflow: child, limit: limit("one", { max: 1 }) });
    },
  ],
])("refuses with: %s", (message, spoil) => {
  const [parent, child] = [workflow("parent"), workflow("child")];
  child.task("work", { run });
  parent.call("call", { workflow: child });
  spoil(parent, child);
  expect(() => kit(parent, child)).toThrow(message);
});
