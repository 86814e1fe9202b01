import { defineApp, workflow } from "belay-workflows";
import { describe, expect, it } from "vitest";
import { z } from "zod";
import { manifestOf } from "../../../shared/authoring/manifest.ts";
import { startRun } from "../../../shared/engine/commands/start-run.ts";
import { sweep } from "../../../shared/engine/dispatch/sweep.ts";
import { runKey } from "../../../shared/engine/store/runs.ts";
import { showRun } from "../../../shared/engine/views/run.ts";
import { listRuns } from "../../../shared/engine/views/run-list.ts";
import { machineOf, setUp } from "./support.ts";

const HOUR = 3_600_000;

describe("a manual start whose input makes no key", () => {
  const start = (input, schema) =>
    setUp((step) => step("only"), { inputKey: "my-org/web#{pr}", input: schema }).belay.start("flow", input);

  it.for([
    [{ PR: 42 }, undefined, 'the input has "PR"'],
    [undefined, undefined, "needs the input's pr"],
    [{ pr: null }, undefined, "needs the input's pr"],
    [{ pr: "" }, z.object({ pr: z.string().optional() }), "which is empty"],
    [{ pr: 42 }, z.object({}), "the input schema leaves out"],
  ])("is refused for %j", async ([input, schema, text]) => {
    await expect(start(input, schema)).rejects.toMatchObject({
      code: "invalid",
      message: expect.stringContaining(text),
    });
  });

  it("has no key if the schema makes the field optional", async () => {
    expect(await start({}, z.object({ pr: z.int().optional() }))).toMatchObject({ state: "success", key: null });
  });
});

function appOf(options) {
  const flow = workflow("flow", options);
  flow.task("only", { run: () => null });
  return defineApp({ workflows: [flow] });
}

it("starts a new run for an idempotency key whose run is past retention, though not yet deleted", async () => {
  const machine = machineOf(appOf({}));
  const { ports } = machine;
  const start = (input) => machine.act(() => startRun(ports, "flow", { idempotencyKey: "monthly", input }, "test"));
  const id = await start("January");
  await machine.advance(HOUR);
  await ports.runs.update(runKey(id), { set: { expiresAt: 1 } });
  expect(await showRun(ports, await start("February"))).toMatchObject({ state: "success", input: "February" });
});

it("gives a restored schedule no run for a tick that passed while it was removed", async () => {
  const machine = machineOf(appOf({ cron: { schedule: "0 3 * * *" } }));
  const { ports } = machine;
  const scheduled = ports.deployed;
  const ticks = async () => (await listRuns(ports, { limit: 10 })).items.map(({ scheduledAt }) => scheduledAt);
  await machine.advance(HOUR);
  ports.deployed = { ...scheduled, id: "without", manifest: manifestOf(appOf({})) };
  await machine.act(() => sweep(ports));
  await machine.advance(10 * HOUR);
  ports.deployed = scheduled;
  // This machine leaves out the sweeps that it expects nothing of.
  await machine.act(() => sweep(ports));
  await machine.advance(10 * HOUR);
  expect(await ticks()).toEqual([]);
  await machine.advance(10 * HOUR);
  await machine.act(() => sweep(ports));
  expect(await ticks()).toEqual(["2030-01-02T03:00:00.000Z"]);
});
