import { defineTrigger } from "belay-workflows";
import { describe, expect, it, vi } from "vitest";
import { gh, setUp } from "./support.ts";

const conflict = (text) => ({ code: "conflict", message: expect.stringContaining(text) });
const PUSHED = [gh.on("pull_request", { action: "synchronize" })];

describe("a clear of a stopped run", () => {
  const pipeline = (step, flow) => {
    step("ship", { after: [flow.sleep("build", { for: "1h" })] });
    step("lint");
  };

  it("brings back all that the cancel cut or skipped", async () => {
    const onSuccess = vi.fn();
    const { belay, ran, start } = setUp(pipeline, { onSuccess });
    const run = await belay.cancel(await start());
    expect((await belay.clear(run, "lint")).states).toEqual({ build: "waiting", ship: "pending", lint: "success" });
    expect(onSuccess).not.toHaveBeenCalled();
    await belay.advance("1h");
    expect([(await belay.run()).state, ran]).toEqual(["success", ["lint", "lint", "ship"]]);
  });

  it("brings back all that the timeout cut or skipped", async () => {
    const { belay, start } = setUp(pipeline, { timeout: "1m" });
    const run = await start();
    await belay.advance("1m");
    expect((await belay.clear(run, "lint")).states).toEqual({ build: "waiting", ship: "pending", lint: "success" });
  });

  it("brings back only the items that had not finished", async () => {
    const { belay, ran, start, mend } = setUp((step) => {
      step("lint");
      step("copies", { each: () => ["a", "b", "c"], maxParallel: 1, retries: 1, retryDelay: "1h" });
    });
    const run = await belay.cancel(await start("copies:b"));
    mend();
    const cleared = await belay.clear(run, "lint");
    expect(ran.sort()).toEqual(["copies:b", "copies:c", "lint"]);
    expect(cleared.task("copies").output).toEqual(["copies:a", "copies:b", "copies:c"]);
  });

  it("does not bring back a task that its own cancelOn cancelled", async () => {
    const { belay, start, send } = setUp((step, flow) => {
      flow.sleep("test", { for: "1h", cancelOn: PUSHED, cancelState: "skipped" });
      pipeline(step, flow);
    });
    const run = await start();
    await send("pull_request.synchronize");
    await belay.cancel(run);
    expect((await belay.clear(run, "lint")).states).toMatchObject({ test: "skipped", build: "waiting" });
  });
});

describe("a clear after a teardown", () => {
  const database = (step, flow) => {
    const create = step("create", { after: [step("plan")] });
    const query = step("query", { after: [step("migrate", { after: [create] })] });
    flow.sleep("serve", { after: [query], for: "1h" });
    step("audit", { after: [step("seed", { after: [create] })] });
    step("drop", { teardownOf: create, retries: 0 });
  };

  it("runs the setup again first, with every task between the two and no other", async () => {
    const { belay, ran, start, mend } = setUp(database);
    const run = await start("query");
    mend();
    await belay.clear(run, "query");
    await belay.advance("1h");
    expect([(await belay.run()).state, ran]).toEqual(["success", ["create", "migrate", "query", "drop"]]);
  });

  it("keeps a setup that is up again, and repeats what was done to the old one when that is needed", async () => {
    const { belay, ran, start, mend } = setUp(database);
    const run = await start("query");
    mend();
    await belay.clear(run, "query");
    mend();
    await belay.clear(run, "query");
    await belay.clear(run, "audit");
    await belay.clear(run, "audit");
    expect(ran).toEqual(["query", "seed", "audit", "audit"]);
  });

  it("builds nothing again for the teardown alone", async () => {
    const { belay, ran, start, mend } = setUp(database);
    const run = await start("query", "drop");
    mend();
    await belay.clear(run, "drop");
    expect(ran).toEqual(["drop"]);
  });

  it("runs no task without its setup when an inner teardown is repeated", async () => {
    const { belay, ran, start, mend } = setUp((step) => {
      const cluster = step("cluster");
      step("report", { after: [step("dropApp", { teardownOf: step("app", { after: [cluster] }), retries: 0 })] });
      step("dropCluster", { teardownOf: cluster });
    });
    const run = await start("dropApp");
    mend();
    expect((await belay.clear(run, "dropApp")).state).toBe("failed");
    expect(ran).toEqual(["dropApp", "dropCluster"]);
    mend();
    expect((await belay.clear(run, "report")).state).toBe("success");
    expect(ran).toEqual(["cluster", "app", "dropApp", "report", "dropCluster"]);
  });

  it("runs every copy of a setup again, though only one is named", async () => {
    const { belay, ran, start, mend } = setUp((step) => {
      step("down", { teardownOf: step("up", { each: () => ["a", "b"], maxParallel: 1 }) });
    });
    const run = await start("up:b");
    mend();
    await belay.clear(run, "up", { item: 1 });
    expect(ran).toEqual(["up:a", "up:b", "down"]);
  });
});

it.for([
  ["wait", {}],
  ["fan-out of waits", { each: () => ["only"] }],
])("a cleared %s needs a delivery that the run has not taken", async ([, options]) => {
  const { belay, ran, start, send } = setUp((step, flow) => {
    const approved = { ...options, for: [gh.on("pull_request_review")], timeout: "7d" };
    step("production", { after: [flow.wait("approval", { ...approved, after: [step("staging")] })] });
  });
  const run = await start();
  for (const round of [1, 2, 3]) {
    expect(ran.filter((id) => id === "production")).toHaveLength(round - 1);
    await send("pull_request_review.submitted");
    expect((await belay.run()).state).toBe("success");
    await belay.advance("2d");
    expect((await belay.clear(run, "staging")).state).toBe("running");
  }
});

describe("a clear that would undo a later cancel", () => {
  const preview = (step) => step("destroy", { teardownOf: step("deploy"), retries: 0 });

  it("is refused with the close's name, unless forced, and then only the next close cancels", async () => {
    const { belay, ran, start, send, mend } = setUp((step, flow) => {
      flow.sleep("serve", { after: [step("deploy")], for: "7d" });
    });
    const run = await start("deploy");
    const { deliveryId } = await send("pull_request.closed");
    mend();
    await expect(belay.clear(run, "deploy")).rejects.toMatchObject(conflict(deliveryId));
    expect([(await belay.run()).state, ran]).toEqual(["failed", []]);
    expect((await belay.clear(run, "deploy", { force: true })).state).toBe("running");
    expect((await belay.clear(run, "deploy")).state).toBe("running");
    await send("pull_request.closed");
    expect((await belay.run()).state).toBe("cancelled");
  });

  it("is refused only if the cancel was of a task that would run again", async () => {
    const { belay, start, send } = setUp((step) => {
      step("test", { after: [step("build")], cancelOn: PUSHED });
      step("lint");
    });
    const run = await start();
    await send("pull_request.synchronize");
    expect((await belay.clear(run, "lint")).state).toBe("success");
    await expect(belay.clear(run, "build")).rejects.toMatchObject(conflict("cancels task test"));
    expect((await belay.clear(run, "build", { force: true })).task("test").attempts).toHaveLength(2);
  });

  it("is refused under replace once a newer run has come, unless forced", async () => {
    const { belay, start, mend } = setUp(preview, { concurrency: "replace" });
    const [older, newer] = [await start(), await start()];
    mend();
    await expect(belay.clear(older, "deploy")).rejects.toMatchObject(conflict(newer.id));
    expect((await belay.clear(newer, "deploy")).state).toBe("success");
    await belay.advance("1s");
    expect((await belay.clear(older, "deploy", { force: true })).state).toBe("success");
  });

  it("needs no force for a teardown", async () => {
    const { belay, ran, start, send, mend } = setUp(preview);
    const run = await start("destroy");
    await send("pull_request.closed");
    mend();
    await belay.clear(run, "destroy");
    expect([ran, await belay.leaks()]).toEqual([["destroy"], []]);
  });
});

describe("a clear beside a job that would not stop", () => {
  function stubborn(options) {
    const begin = vi.fn(() => "job");
    const trigger = defineTrigger("job", { start: begin, poll: () => ({ status: "running" }), onKill() {} });
    const define = (step, flow) =>
      flow.defer("job", { ...options, after: [step("first")], trigger, stopDeadline: "1m" });
    return { begin, ...setUp(define) };
  }

  it.for([
    ["task", {}],
    ["item", { each: () => ["only"] }],
  ])("starts no second job for the %s, and names the leak until it is resolved", async ([, options]) => {
    const { belay, begin, start } = stubborn(options);
    const run = await start();
    await belay.clear(run, "job");
    await belay.advance("5m");
    expect((await belay.run()).task("job")).toMatchObject({ state: "failed", reason: "cleared" });
    const [leak] = await belay.leaks();
    for (const task of ["job", "first"]) {
      await expect(belay.clear(run, task, { force: true })).rejects.toMatchObject(conflict(leak.id));
    }
    expect(begin).toHaveBeenCalledOnce();
    await belay.resolveLeak(leak);
    await belay.clear(run, "job");
    expect(begin).toHaveBeenCalledTimes(2);
  });
});

describe("a clear of a task that would get no attempt", () => {
  const chain = (step) => {
    const build = step("build", {
      after: [step("decide", { run: ({ event, skip }) => event.payload.skip && skip() })],
    });
    step("down", { teardownOf: step("ship", { after: [step("test", { after: [build] })] }) });
  };

  it.for(["ship", "down"])("names the failed task to clear in place of %s, and changes nothing", async (task) => {
    const onFailure = vi.fn();
    const { belay, start } = setUp(chain, { onFailure });
    await expect(belay.clear(await start("build"), task)).rejects.toMatchObject(conflict("Clear build instead"));
    expect(onFailure).toHaveBeenCalledOnce();
  });

  it("names the task that skipped it", async () => {
    const { belay } = setUp(chain);
    await belay.deliver(gh, "pull_request.labeled", { skip: true });
    await expect(belay.clear(await belay.run(), "ship")).rejects.toMatchObject(conflict("Clear decide instead"));
  });
});
