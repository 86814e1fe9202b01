/** What a run must wait for, and what it must never be left waiting for. */
import { defineTrigger, limit, workflow } from "belay-workflows";
import { expect, it } from "vitest";
import { MINUTE } from "../../../bench/load/stack.ts";
import { clearTask, markTask } from "../../../shared/engine/commands/edit-run.ts";
import { resolveLeakByHand, retryLeak } from "../../../shared/engine/commands/leaks.ts";
import { serveLimit } from "../../../shared/engine/runs/serve-limit.ts";
import { hook, Site } from "./support.ts";

it("starts no fresh setup beside the leaked job of a resource that has been dropped", async () => {
  const started = [];
  const trigger = defineTrigger("job", {
    start: () => String(started.push("job")),
    poll: () => ({ status: "running" as const }),
    onKill: () => {},
  });
  const flow = workflow("preview", { on: [hook.on("push")], cancelOn: [hook.on("close")] });
  const deploy = flow.defer("deploy", { trigger, stopDeadline: "1m" });
  flow.task("destroy", { teardownOf: deploy, keepFor: "7d", run: () => null });
  const site = new Site().deploy(flow);
  await site.push("a");
  await site.close("pr", 5 * MINUTE);
  expect(await site.resources()).toEqual([]);
  const [leak] = await site.leaks();

  await site.push("b", "pr", 5 * MINUTE);
  expect(started).toHaveLength(1);
  await site.ask(resolveLeakByHand, leak.id, "operator");
  await site.stack.pass(1_000);
  expect(started).toHaveLength(2);
});

/** `build` and `deploy` share one place. `deploy` keeps it until its teardown, which waits for `test`. */
function sharingOnePlace({ testNeedsBuild }) {
  const one = limit("one", { max: 1 });
  const flow = workflow("flow", { on: [hook.on("push")] });
  const build = flow.task("build", { after: [flow.sleep("quiet", { for: "1m" })], limit: one, run: () => null });
  const review = flow.sleep("review", { after: [build], for: "1m" });
  const deploy = flow.task("deploy", { after: [review], limit: one, run: () => null });
  flow.sleep("test", { after: testNeedsBuild ? [deploy, build] : [deploy], for: "5m" });
  flow.task("destroy", { teardownOf: deploy, run: () => null });
  return new Site().deploy(flow);
}

it.for([true, false])("refuses a mark only if the run would then wait for its own place (%s)", async (isRefused) => {
  const site = sharingOnePlace({ testNeedsBuild: isRefused });
  const id = await site.push("a");
  const refusal = await site.order(markTask, id, { task: "review", state: "success" }).catch(String);
  await site.stack.pass(15 * MINUTE);
  expect((await site.run(id)).state).toBe("success");
  expect(refusal).toEqual(isRefused ? expect.stringContaining('while build waits for "one"') : undefined);
});

it("refuses a clear of a task whose limit is held by a setup that waits for it", async () => {
  const site = sharingOnePlace({ testNeedsBuild: false });
  const id = await site.push("a", "pr", 3 * MINUTE);
  const refusal = await site.order(clearTask, id, { task: "build" }).catch(String);
  await site.stack.pass(15 * MINUTE);
  expect((await site.run(id)).state).toBe("success");
  expect(refusal).toContain('deploy keeps a place of "one" while build waits for "one"');

  await site.order(clearTask, id, { task: "build" });
  await site.stack.pass(15 * MINUTE);
  expect(await site.run(id)).toMatchObject({ state: "success", build: { attempts: [{}, {}] } });
});

it("ends a drop that calls a child, though the owner ended long before", async () => {
  const child = workflow("child");
  child.sleep("work", { for: "10s" });
  const flow = workflow("preview", { on: [hook.on("push")], cancelOn: [hook.on("close")] });
  flow.call("destroy", { teardownOf: flow.task("deploy", { run: () => null }), keepFor: "7d", workflow: child });
  const site = new Site().deploy(flow, child);
  const id = await site.push("a");
  await site.close("pr", MINUTE);
  expect((await site.run(id)).destroy.state).toBe("success");
  expect(await site.resources()).toEqual([]);
});

it("leaves a call its place when a crash has the limit tell it of that place again", async () => {
  const child = workflow("child");
  child.sleep("work", { for: "1h" });
  const flow = workflow("flow", { on: [hook.on("push")] });
  flow.call("call", { workflow: child, limit: limit("one", { max: 1 }) });
  const site = new Site().deploy(flow, child);
  await site.push("a", "first");
  await site.push("b", "second");
  const [before] = await site.limits();
  await site.ask(serveLimit, "one", { change: (stored) => ({ ...stored, untold: stored.holders }) });
  expect(await site.limits()).toMatchObject([{ holders: before.holders, waiting: [{ key: "second" }] }]);
});

it("keeps a resource's place when its grant is told again to a former owner, before the limit knows the new one", async () => {
  const site = new Site();
  site.deploy(site.workflow({ setup: { limit: limit("one", { max: 1 }) } }));
  const former = await site.push("a", "first");
  await site.push("b", "first");
  await site.push("c", "second");
  const change = (stored) => {
    const holders = stored.holders.map((holder) => ({ ...holder, run: former }));
    return { ...stored, holders, untold: holders };
  };
  await site.ask(serveLimit, "one", { change });
  await site.stack.pass(MINUTE);
  expect(site.most).toBe(1);
});

it("gives back a call's place once its child's failed teardown has been retried with success", async () => {
  let isBroken = true;
  const child = workflow("child");
  child.task("down", {
    teardownOf: child.task("up", { run: () => null }),
    retries: 0,
    run() {
      if (isBroken) throw new Error("It is stuck");
    },
  });
  const flow = workflow("flow", { on: [hook.on("push")] });
  flow.call("call", { workflow: child, limit: limit("one", { max: 1 }) });
  const site = new Site().deploy(flow, child);
  await site.push("a", "pr", 5 * MINUTE);
  expect((await site.limits())[0].holders).toHaveLength(1);
  isBroken = false;
  await site.order(retryLeak, (await site.leaks())[0].id);
  expect((await site.limits())[0].holders).toEqual([]);
});
