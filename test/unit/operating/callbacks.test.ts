import { defineApp, workflow } from "belay-workflows";
import { testApp } from "belay-workflows/testing";
import { expect, it, vi } from "vitest";

it("tells a retried callback the same tasks after its run has moved to a release that lacks one", async () => {
  const onSuccess = vi.fn().mockRejectedValueOnce(new Error("Down"));
  const appWith = (...ids) => {
    const flow = workflow("flow", { onSuccess: ({ tasks }) => onSuccess(tasks) });
    for (const id of ids) flow.task(id, { run() {} });
    return defineApp({ workflows: [flow] });
  };
  const belay = testApp(appWith("a", "b"));
  const run = await belay.start("flow");
  await belay.deploy(appWith("a"));
  await belay.clear(run, "a", { latest: true });
  await belay.advance("1m");
  const tasks = ["a", "b"].map((id) => ({ id, state: "success" }));
  expect(onSuccess.mock.calls.slice(0, 2)).toEqual([[tasks], [tasks]]);
});
