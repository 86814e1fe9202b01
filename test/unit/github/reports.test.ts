import { expect, test } from "vitest";
import { SECOND } from "../../../bench/load/stack.ts";
import { clearTask } from "../../../shared/engine/commands/edit-run.ts";
import { Hub, refusal, shaOf } from "./support.ts";

const check = (gh) => [gh.check("Preview")];
const both = (gh, deploy) => [
  gh.check("Preview"),
  gh.deployment({ environment: ({ event }) => `pr-${event.payload.number}`, url: (ctx) => ctx.maybeOutput(deploy()) }),
];
const conclusions = ({ github }) => github.checks.map(({ status, conclusion }) => conclusion ?? status);
const states = ({ github }) => github.deployments.map(({ state }) => state);

test("a check and a deployment follow each run, and the deployment goes inactive with the resource", async () => {
  const hub = new Hub({ report: both });
  await hub.happen("opened", { passMs: 2 * SECOND });
  expect(conclusions(hub)).toEqual(["in_progress"]);
  await hub.pass(0.3);
  expect(hub.github.checks).toMatchObject([{ name: "Preview", sha: shaOf(1), conclusion: "success" }]);
  expect(hub.github.checks[0].summary).toContain("| deploy | success |  |\n| destroy | kept |  |");
  expect(hub.github.deployments).toMatchObject([
    { environment: "pr-42", state: "success", url: "https://example.com/42" },
  ]);
  await hub.happen("synchronize", { sha: 2 });
  expect(states(hub)).toEqual(["inactive", "success"]);
  await hub.happen("closed", { sha: 2 });
  expect([states(hub), conclusions(hub)]).toEqual([
    ["inactive", "inactive"],
    ["success", "success"],
  ]);
  const writes = hub.calls.filter(({ route }) => !route.startsWith("GET"));
  expect(Math.min(...writes.slice(1).map(({ at }, index) => at - writes[index].at))).toBeGreaterThanOrEqual(SECOND);
});

test("a run that is cancelled ends its check as cancelled", async () => {
  const hub = new Hub({ report: check });
  await hub.happen("opened", { passMs: 2 * SECOND });
  await hub.happen("closed");
  expect(conclusions(hub)).toEqual(["cancelled"]);
});

test("a task's error stays text, and a cleared run gets a new check", async () => {
  let error = "a | b\n# [x](javascript:y) <img src=z> @everyone `q`";
  const run = () => {
    if (error) throw new Error(error);
  };
  const hub = new Hub({ report: check, run });
  await hub.happen("opened");
  const row = hub.github.checks[0].summary.split("\n").find((line) => line.startsWith("| deploy"));
  expect(row.replaceAll("\u2060", "°")).toContain(
    "a \\| b<br>\\# \\[x\\]\\(javascript\\:°y\\) \\<img src\\=z\\> \\@°everyone \\`q\\` |",
  );
  error = "";
  await hub.stack.answer(clearTask(hub.stack.ports, hub.stack.runs()[0].id, { task: "deploy" }, "operator"));
  await hub.pass(2);
  expect(conclusions(hub)).toEqual(["failure", "success"]);
});

test("with a crash at each write, every check ends in its run's state and every deployment inactive", async () => {
  for (let write = 1, crashed = true; crashed; write++) {
    const hub = new Hub({ report: both });
    hub.stack.crashAfter = write;
    await hub.happen("opened");
    await hub.happen("closed");
    crashed = hub.stack.writes >= write;
    await hub.pass(7);
    const expected = { success: "success", failed: "failure", cancelled: "cancelled" }[
      hub.stack.runs()[0].outcome.state
    ];
    expect(conclusions(hub), `write ${write}`).toEqual([expected]);
    expect([["inactive"], []], `write ${write}`).toContainEqual(states(hub));
    if (!crashed) expect(write).toBeGreaterThan(50);
  }
});

test("after a reply is lost, it looks before it creates again", async () => {
  const hub = new Hub({ report: both });
  const seen = new Set();
  hub.github.interfere = ({ route }, proceed) => {
    const response = proceed();
    const isLost = !route.startsWith("GET") && !seen.has(route);
    seen.add(route);
    return isLost ? undefined : response;
  };
  await hub.happen("opened");
  await hub.pass(30);
  expect([conclusions(hub), states(hub)]).toEqual([["success"], ["success"]]);
});

test("a twin that GitHub makes late ends alike", async () => {
  const hub = new Hub({ report: check, run: () => hub.stack.sleep(240 * SECOND) });
  let late: (() => unknown) | undefined;
  hub.github.interfere = ({ route }, proceed) => {
    if (late || !route.startsWith("POST")) return proceed();
    late = proceed;
  };
  await hub.happen("opened");
  await hub.pass(3);
  late();
  expect(conclusions(hub)).toEqual(["in_progress", "in_progress"]);
  await hub.pass(3);
  expect(conclusions(hub)).toEqual(["success", "success"]);
});

test("an outage delays no run, and the reports follow when it is over", async () => {
  const endsOf = async (hub) => {
    for (const number of [1, 2, 3, 4]) await hub.happen("opened", { number, passMs: 2 * SECOND });
    await hub.pass(20);
    return hub.stack.runs().map(({ outcome, createdAt }) => outcome.at - createdAt);
  };
  const hub = new Hub({ report: both });
  hub.latencyMs = 10 * SECOND;
  hub.github.interfere = () => undefined;
  expect(await endsOf(hub)).toEqual(await endsOf(new Hub({ report: both })));
  expect(hub.calls.length).toBeLessThan(8);
  hub.latencyMs = 100;
  hub.github.interfere = (_, proceed) => proceed();
  await hub.pass(30);
  expect([conclusions(hub), states(hub)]).toEqual([Array(4).fill("success"), Array(4).fill("success")]);
});

test("with a token a check is a commit status, and an older run's never overwrites a newer one's", async () => {
  const run = ({ action }) => {
    if (action === "opened") throw new Error("It does not build");
  };
  const hub = new Hub({ credential: { token: "TOKEN" }, report: check, run });
  hub.github.interfere = ({ params }, proceed) => (params.state === "failure" ? refusal(422) : proceed());
  await hub.happen("opened");
  await hub.happen("reopened");
  hub.github.interfere = (_, proceed) => proceed();
  await hub.pass(5);
  expect(hub.github.statuses.map(({ state }) => state)).toEqual(["pending", "pending", "success"]);
});

test("a report that GitHub refuses is shown, and holds up no other", async () => {
  const hub = new Hub({ report: both });
  hub.github.interfere = ({ route }, proceed) => (route.includes("check-runs") ? refusal(403) : proceed());
  await hub.happen("opened");
  await hub.pass(20);
  expect(states(hub)).toEqual(["success"]);
  expect(await hub.problems()).toMatchObject([{ doing: "reporting the check of preview to my-org/web" }]);
  hub.github.interfere = (_, proceed) => proceed();
  await hub.pass(40);
  expect([conclusions(hub), await hub.problems()]).toEqual([["success"], []]);
});

test("a report whose run cannot be read holds up no other", async () => {
  const hub = new Hub({ report: check });
  hub.github.interfere = () => refusal(401);
  await hub.happen("opened", { number: 1 });
  await hub.happen("opened", { number: 2, sha: 2 });
  const { runs } = hub.stack.stores;
  const { id } = hub.stack.runs().find(({ key }) => key.endsWith("#1"));
  runs.put({ pk: `report#${id}`, sk: "sent#github", format: 99, rev: 1 });
  hub.github.interfere = (_, proceed) => proceed();
  await hub.pass(5);
  expect(hub.github.checks).toMatchObject([{ sha: shaOf(2), conclusion: "success" }]);
  expect(hub.stack.troubles.splice(0)).toContainEqual(expect.stringContaining("newer version"));
});

test("a check whose ending was never confirmed does not begin again when its run is cleared", async () => {
  let error = "It is broken";
  const run = async () => {
    if (error) throw new Error(error);
    await hub.stack.sleep(90 * SECOND);
  };
  const hub = new Hub({ report: check, run });
  hub.github.interfere = ({ params }, proceed) => {
    const response = proceed();
    return params.conclusion === "failure" ? undefined : response;
  };
  await hub.happen("opened");
  error = "";
  await hub.stack.answer(clearTask(hub.stack.ports, hub.stack.runs()[0].id, { task: "deploy" }, "operator"));
  await hub.pass(3);
  expect(conclusions(hub)).toEqual(["failure", "success"]);
});
