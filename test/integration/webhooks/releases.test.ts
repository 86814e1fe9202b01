/** Deliveries still reach runs after a deploy has changed the names and keys that they were stored under. */
import { afterAll, expect, it } from "vitest";
import { applyDelivery } from "../../../shared/engine/deliveries/apply-delivery.ts";
import { receiveDelivery } from "../../../shared/engine/deliveries/receive-delivery.ts";
import { deliveryRef } from "../../../shared/engine/store/ids.ts";
import { described, sourceOf } from "../../support/sources.ts";
import { intercept, pullRequest, startSystem, until } from "../../support/system.ts";

/** Each workflow is `[id, options]`. It starts on the label of its `label`, or else of its id. */
const config = (workflows, keys = {}) => `
  import { defineApp, github, stripe, workflow } from "belay-workflows";
  import { note } from "./journal.ts";
  const gh = github("github");
  const pay = stripe("stripe", { keys: ${JSON.stringify(keys)} });
  const closed = gh.on("pull_request", { action: "closed" });
  const previews = ${JSON.stringify(workflows)}.map(([id, { label = id, cancels = true, ...options } = {}]) => {
    const on = [gh.on("pull_request", { action: "labeled", "label.name": label })];
    const wf = workflow(id, { on, cancelOn: cancels ? [closed] : [], ...options });
    const deploy = wf.task("deploy", { run: ({ key }) => note("deploy", { id, key }) });
    wf.sleep("serve", { after: [deploy], for: "7d" });
    wf.task("destroy", { teardownOf: deploy, run: ({ key }) => note("destroy", { id, key }) });
    return wf;
  });
  const dunning = workflow("dunning", { on: [pay.on("invoice.created")], cancelOn: [pay.on("invoice.paid")] });
  dunning.sleep("serve", { for: "7d" });
  const receipt = workflow("receipt", { on: [pay.on("invoice.created")] });
  receipt.wait("serve", { for: [pay.on("invoice.paid")], timeout: "7d" });
  export default defineApp({ webhooks: [gh, pay], workflows: [...previews, dunning, receipt] });`;

const system = await startSystem({ source: config([]) });
afterAll(() => system.stop());

const send = (action, number, details = {}) =>
  system.sendAndApply("github", "pull_request", pullRequest(action, number, details));
const stateOf = async (run) => (await system.run(run)).state;

async function serving(label, number) {
  const [run] = (await send("labeled", number, { label })).runs;
  await system.waitForTask(run, "serve", "waiting");
  return run;
}

async function replay({ deliveryId }) {
  const { outcome } = await system.post(`/webhooks/github/deliveries/${deliveryId}/replay`);
  return { ...(await system.applied("github", deliveryId)), answered: outcome };
}

it("a replay starts the workflow that was paused, and cancels by a new condition, each once", async () => {
  await system.reload(
    config([
      ["one", { label: "both" }],
      ["two", { label: "both", cancels: false }],
    ]),
  );
  await system.post("/workflows/two/pause");
  const label = await send("labeled", 1, { label: "both" });
  expect((await replay(label)).answered).toBe("duplicate");
  await system.post("/workflows/two/unpause");
  const { answered, runs, decisions } = await replay(label);
  expect([answered, decisions.map(({ workflow, decision }) => `${workflow} ${decision}`)]).toEqual([
    "accepted",
    ["one started", "two started"],
  ]);
  expect(await replay(label)).toMatchObject({ answered: "duplicate", runs });

  const close = await send("closed", 1);
  await system.waitForRun(runs[0], "cancelled");
  expect(await stateOf(runs[1])).toBe("running");
  await system.reload(
    config([
      ["one", { label: "both" }],
      ["two", { label: "both" }],
    ]),
  );
  await replay(close);
  await system.waitForRun(runs[1], "cancelled");
});

it("the runs of a removed workflow obey their own release's cancelOn", async () => {
  await system.reload(config([["gone", { concurrency: "allow", cancels: false }]]));
  const deaf = await serving("gone", 2);
  await system.reload(config([["gone", { concurrency: "allow" }]]));
  const run = await serving("gone", 2);
  await system.reload(config([]));

  expect((await send("edited", 2)).cancelRequests).toEqual([]);
  const { deliveryId } = await send("closed", 2);
  await system.waitForRun(run, "cancelled");
  await system.noted({ event: "destroy", id: "gone", key: "my-org/web#2" });
  expect(await stateOf(deaf)).toBe("running");
  const why = (id) => system.get(`/runs/${id}/why?delivery=${deliveryId}`);
  expect([(await why(run)).code, (await why(deaf)).code]).toEqual(["cancelled", "no_match"]);
});

it("a removed workflow's run that is created after its close starts no task", async () => {
  await system.reload(config([["tardy"]]));
  await serving("tardy", 5);
  const label = described(sourceOf("github"), pullRequest("labeled", 6, { label: "tardy" }), {
    "x-github-event": "pull_request",
  });
  await receiveDelivery({ ...system.ports, queues: intercept(system.ports.queues, { send: async () => {} }) }, label);
  await system.reload(config([]));
  await send("closed", 6);

  await applyDelivery(system.ports, { kind: "delivery", ref: deliveryRef("github", label.deliveryId) });
  const [run] = (await system.applied("github", label.deliveryId)).runs;
  expect(await system.waitForRun(run)).toMatchObject({ state: "cancelled", startedAt: null });
});

it("`formerly` gives a renamed workflow the old one's runs, slots, cancels and starts", async () => {
  await system.reload(config([["old", { label: "x" }]]));
  const label = await send("labeled", 3, { label: "x" });
  const [before] = label.runs;
  await send("closed", 4);
  await system.reload(config([["new", { label: "x", formerly: ["old"] }]]));

  expect((await replay(label)).answered).toBe("duplicate");
  const [after] = (await send("labeled", 3, { label: "x" })).runs;
  await system.waitForRun(after, (run) => run.blockedBy === before);
  await until("both runs to be listed", async () => (await system.runs({ workflow: "new" })).length === 2);

  await system.post(`/runs/${before}/tasks/deploy/clear`, { latest: true });
  await system.noted({ event: "deploy", id: "new", key: "my-org/web#3" });
  await send("closed", 3);
  for (const run of [before, after]) await system.waitForRun(run, "cancelled");

  const [late] = (await send("labeled", 4, { label: "x", at: Date.now() - 600_000 })).runs;
  expect(await system.waitForRun(late)).toMatchObject({ state: "cancelled", startedAt: null });
});

it("runs and waits are still reached after `keys` is added, changed or removed, and no others", async () => {
  const invoice = (type, number) => {
    const object = { id: `in_${number}`, customer: `cus_${number}`, subscription: `sub_${number}` };
    const event = { id: `${type}-${number}`, type, created: Math.floor(Date.now() / 1000), data: { object } };
    return system.sendAndApply("stripe", type, event);
  };
  const all = (field) => ({ "*": `{data.object.${field}}` });
  const runs = [];
  for (const [number, keys] of [{}, all("customer"), all("subscription")].entries()) {
    await system.reload(config([], keys));
    runs.push((await invoice("invoice.created", number)).runs);
  }
  await system.reload(config([], { "invoice.paid": "{data.object.customer}" }));
  const unrelated = (await invoice("invoice.created", 9)).runs;

  await system.post(`/runs/${runs[2][0]}/tasks/serve/clear`, { latest: true });

  for (const number of [0, 1, 2, 9]) await invoice("invoice.paid", number);
  for (const [dunning, receipt] of runs) {
    await system.waitForRun(dunning, "cancelled");
    await system.waitForRun(receipt, "success");
  }
  expect(await Promise.all(unrelated.map(stateOf))).toEqual(["running", "running"]);
});
