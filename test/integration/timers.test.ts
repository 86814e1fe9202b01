/** Schedules and long timers through the real system, on a clock that the test moves. The cases take turns. */
import { afterAll, expect, it } from "vitest";
import { shiftedClock } from "../support/shifted-clock.ts";
import { startSystem, statesOf, until } from "../support/system.ts";

const MINUTE = 60_000;
const HOUR = 60 * MINUTE;
const DAY = 24 * HOUR;

const clock = shiftedClock();
// An hour before a nightly tick, two days before New York's clocks go forward.
clock.advance(Date.parse("2031-03-07T07:30:00Z") - clock.now());

const system = await startSystem({
  clock,
  source: `
    import { defineApp, workflow } from "belay-workflows";
    import { hold, note } from "./journal.ts";

    const nightly = workflow("nightly", { cron: { schedule: "30 3 * * *", timezone: "America/New_York" } });
    nightly.task("report", { run: ({ scheduledAt }) => note("tick", { scheduledAt: new Date(scheduledAt).toISOString() }) });

    function lease(id, options) {
      const wf = workflow(id, { ...options, onFailure: ({ runId, reason }) => note("onFailure", { runId, reason }) });
      const up = wf.task("up", { run: () => {} });
      wf.sleep("serve", { after: [up], for: "7d" });
      wf.task("down", {
        teardownOf: up,
        run: async ({ runId, signal }) => {
          note("down", { runId });
          await hold(runId, signal);
          note("down done", { runId });
        },
      });
      return wf;
    }
    export default defineApp({ workflows: [nightly, lease("week"), lease("overdue", { timeout: "1h" })] });`,
});
afterAll(() => system.stop());

/** Moves the clock, then sweeps three times at once, as overlapping invocations would. */
async function jump(ms: number) {
  clock.advance(ms);
  await Promise.all([1, 2, 3].map(() => system.sweep()));
}

const jumpTo = (time: string) => jump(Date.parse(time) - clock.now());

async function ticksAfter(scheduledAt: string) {
  await system.noted({ event: "tick", scheduledAt });
  await until("the runs to end", async () =>
    (await system.runs({ workflow: "nightly" })).every(({ endedAt }) => endedAt),
  );
  return (await system.runs({ workflow: "nightly" })).map((run) => run.scheduledAt).reverse();
}

it("starts one run for a tick, on time, under concurrent sweepers", async () => {
  await jumpTo("2031-03-07T08:29:59Z");
  expect(await ticksAfter("2031-03-07T08:30:00.000Z")).toEqual(["2031-03-07T08:30:00.000Z"]);
  const [run] = await system.runs({ workflow: "nightly" });
  expect(run.createdAt >= "2031-03-07T08:30:00.000Z").toBe(true);
  await jump(MINUTE);
});

it("starts one run after an outage, for the latest tick missed, in daylight saving time", async () => {
  await jumpTo("2031-03-10T12:00:00Z");
  expect(await ticksAfter("2031-03-10T07:30:00.000Z")).toEqual([
    "2031-03-07T08:30:00.000Z",
    "2031-03-10T07:30:00.000Z",
  ]);
  expect(system.journal({ event: "tick" })).toHaveLength(2);
});

it("gives a slow teardown its own clock once the run has timed out", async () => {
  const { id: runId } = await system.start("overdue");
  await system.waitForTask(runId, "serve", "waiting");
  await jump(HOUR + MINUTE);
  await system.noted({ runId, event: "down" });
  await system.sweep({ eager: true });
  system.release(runId);

  expect(await system.noted({ runId, event: "onFailure" })).toMatchObject({ reason: "timed_out" });
  expect(system.events({ runId })).toEqual(["down", "down done", "onFailure"]);
  expect(await system.run(runId)).toMatchObject({ state: "failed", reason: "timed_out" });
});

it("wakes a run from a sleep of seven days, and not before", async () => {
  const { id: runId } = await system.start("week");
  system.release(runId);
  await system.waitForTask(runId, "serve", "waiting");
  await jump(7 * DAY - HOUR);
  await system.restart();
  expect(statesOf(await system.run(runId)).serve).toBe("waiting");
  await jump(HOUR);
  expect(statesOf(await system.waitForRun(runId, "success"))).toEqual({
    up: "success",
    serve: "success",
    down: "success",
  });
});
