import { defineApp, workflow } from "belay-workflows";
import { testApp } from "belay-workflows/testing";
import { expect, it, vi } from "vitest";
import { MINUTE, SECOND } from "../../../bench/load/stack.ts";
import { cancelRun } from "../../../shared/engine/commands/cancel-run.ts";
import { decide } from "../../../shared/engine/commands/decide.ts";
import { listApprovals } from "../../../shared/engine/views/approvals.ts";
import { listAudit } from "../../../shared/engine/views/records.ts";
import { PAGE, Site } from "../keeping/support.ts";

function release(options = {}) {
  const ship = vi.fn();
  const flow = workflow("release");
  const build = flow.task("build", { run: () => "v1" });
  const message = ({ output, secret }) => `Ship ${output(build)} with ${secret("TOKEN")}?`;
  const ask = flow.approval("ask", { after: [build], timeout: "1d", retries: 2, message, ...options });
  flow.task("ship", { after: [ask], run: ({ output }) => ship(output(ask)) });
  const app = defineApp({ workflows: [flow], secrets: ["TOKEN"] });
  return { flow, ship, belay: testApp(app, { secrets: { TOKEN: "hunter2-hunter2" } }) };
}

it("asks, records who approved, and asks again after a clear", async () => {
  const { belay, ship } = release();
  const run = await belay.start("release");
  expect(run.task("ask")).toMatchObject({
    state: "waiting",
    attempts: [{ message: "Ship v1 with ***?" }],
  });
  expect(await belay.approve(run, "ask", { note: "Go" })).toMatchObject({ state: "success" });
  expect(ship).toHaveBeenCalledExactlyOnceWith({ by: "test", note: "Go", at: belay.now.toISOString() });
  await expect(belay.reject(run, "ask")).rejects.toThrow("already been approved by test");

  expect((await belay.clear(run, "build")).states).toMatchObject({ ask: "waiting", ship: "pending" });
  await expect(belay.approve(run, "ask", { attempt: 1 })).rejects.toThrow("now at attempt 2");
  expect(ship).toHaveBeenCalledTimes(1);
});

it("fails with no retry when it is rejected", async () => {
  const { belay } = release();
  const run = await belay.reject(await belay.start("release"), "ask", { note: "Not today" });
  expect(run.state).toBe("failed");
  expect(run.task("ask")).toMatchObject({ reason: "rejected", error: "Rejected by test: Not today", attempts: [{}] });
});

it("refuses a decision before it waits, after its timeout, and on any other task", async () => {
  const flow = workflow("release");
  flow.approval("ask", { after: [flow.sleep("soak", { for: "1h" })], timeout: "1h", timeoutState: "skipped" });
  const belay = testApp(defineApp({ workflows: [flow] }));
  const run = await belay.start(flow);
  await expect(belay.approve(run, "ask")).rejects.toThrow("it is pending");
  await expect(belay.approve(run, "soak")).rejects.toThrow("not an approval");
  await belay.advance("3h");
  await expect(belay.approve(run, "ask")).rejects.toThrow("has timed out");
  expect((await belay.run(run)).states.ask).toBe("skipped");
});

it("takes exactly one of an approve, a reject and a cancel, however they interleave", async () => {
  const winners = new Set();
  const delays = [0, 4, 12, 20, 28];
  for (const lags of delays.flatMap((a) =>
    delays.flatMap((b) => [
      [a, b, 0],
      [a, b, 12],
    ]),
  )) {
    const site = new Site();
    const flow = workflow("release");
    flow.approval("ask", { timeout: "1d" });
    const { stack } = site.deploy(flow);
    const id = await stack.start("release");
    expect(await site.ask(listApprovals, PAGE)).toMatchObject({ items: [{ run: id, task: "ask", attempt: 1 }] });
    const commands = [
      () => decide(stack.ports, id, { task: "ask", verdict: "approved" }, "ann"),
      () => decide(stack.ports, id, { task: "ask", verdict: "rejected" }, "bob"),
      () => cancelRun(stack.ports, id, {}, "cy"),
    ];
    const answers = await stack.answer(
      Promise.allSettled(commands.map((command, n) => stack.sleep(lags[n]).then(command))),
    );
    await stack.pass(SECOND);

    const { state } = (await site.run(id)).ask;
    winners.add(state);
    const accepted = answers.slice(0, 2).map(({ status }) => status === "fulfilled");
    expect(accepted).toEqual([state === "success", state === "failed"]);
    const { items } = await site.ask(listAudit, PAGE);
    const deciders = items.filter(({ event }) => event.startsWith("task_")).map(({ actor }) => actor);
    expect(deciders).toEqual({ success: ["ann"], failed: ["bob"], cancelled: [] }[state]);
    await stack.pass(MINUTE);
    expect((await site.ask(listApprovals, PAGE)).items).toEqual([]);
  }
  expect([...winners].sort()).toEqual(["cancelled", "failed", "success"]);
});
