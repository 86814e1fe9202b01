import { workflow } from "belay-workflows";
import { describe, expect, test } from "vitest";
import { MINUTE } from "../../../bench/load/stack.ts";
import { listDeliveries } from "../../../shared/engine/views/delivery-list.ts";
import { Hub, refusal } from "./support.ts";

const [DEPLOY, DESTROY] = ["deploy my-org/web#42 1", "destroy my-org/web#42"];
const deliveriesOf = async ({ stack }) => (await stack.answer(listDeliveries(stack.ports, { limit: 50 }))).items;

describe("a close", () => {
  test.each([{ app: true }, { token: "TOKEN" }])(
    "that is never sent ends in one teardown, with %o",
    async (credential) => {
      const hub = new Hub({ credential });
      await hub.happen("opened");
      await hub.pass(25);
      expect(hub.log).toEqual([DEPLOY]);
      await hub.happen("closed", { send: false });
      await hub.pass(11);
      expect(hub.log).toEqual([DEPLOY, DESTROY]);
      await hub.pass(25);
      expect(hub.log).toEqual([DEPLOY, DESTROY]);
      expect((await deliveriesOf(hub)).map(({ action, recovered }) => [action, recovered])).toEqual([
        ["closed", true],
        ["opened", false],
      ]);
    },
  );

  test("that was delivered is not recovered as well, though many deliveries came just before it", async () => {
    const waiting = (gh) => {
      const flow = workflow("waiting", { on: [gh.on("pull_request", { action: "opened" })] });
      flow.wait("reopened", { for: [gh.on("pull_request", { action: "reopened" })], timeout: "1d" });
      return [flow];
    };
    const hub = new Hub({ workflows: waiting });
    await hub.happen("opened");
    for (let n = 0; n < 110; n++) await hub.happen("labeled", { passMs: 100 });
    await hub.happen("closed");
    await hub.pass(11);
    expect(hub.count("/pulls/")).toBeGreaterThan(0);
    expect((await deliveriesOf(hub))[0]).toMatchObject({ action: "closed", recovered: false });
  });

  test("that ingress refused ends in one teardown", async () => {
    const hub = new Hub();
    await hub.happen("opened");
    hub.isIngressDown = true;
    await hub.happen("closed");
    hub.isIngressDown = false;
    await hub.pass(25);
    expect(hub.log).toEqual([DEPLOY, DESTROY]);
    expect(hub.count("attempts")).toBe(1);
  });

  test("is found while ingress goes on refusing, which is shown, and asked for less and less often", async () => {
    const hub = new Hub();
    await hub.happen("opened");
    hub.isIngressDown = true;
    await hub.happen("closed");
    await hub.pass(180);
    expect(hub.log).toEqual([DEPLOY, DESTROY]);
    expect(hub.count("attempts")).toBeLessThan(9);
    expect(await hub.problems()).toMatchObject([{ message: expect.stringContaining("webhook URL and secret") }]);
    hub.isIngressDown = false;
    await hub.pass(200);
    expect(await hub.problems()).toEqual([]);
  });

  test("that is the second of a reopened pull request is found too", async () => {
    const hub = new Hub();
    for (const action of ["opened", "closed", "reopened"]) await hub.happen(action);
    await hub.pass(15);
    expect(hub.log).toEqual([DEPLOY, DESTROY, DEPLOY]);
    await hub.happen("closed", { send: false });
    await hub.pass(25);
    expect(hub.log).toEqual([DEPLOY, DESTROY, DEPLOY, DESTROY]);
  });

  test("that was recovered starts nothing, and the real one then starts runs but resumes no wait again", async () => {
    const workflows = (gh, hub) => {
      const closed = gh.on("pull_request", { action: "closed" });
      const thanks = workflow("thanks", { on: [closed], cancelOn: [closed] });
      thanks.task("say", { run: () => void hub.log.push("thanks") });
      const twice = workflow("twice", { on: [gh.on("pull_request", { action: "opened" })] });
      const first = twice.wait("first", { for: [closed], timeout: "1d" });
      twice.task("one", { after: [first], run: () => void hub.log.push("one close") });
      twice.task("two", {
        after: [twice.wait("second", { after: [first], for: [closed], timeout: "1d" })],
        run: () => void hub.log.push("two closes"),
      });
      return [thanks, twice];
    };
    const hub = new Hub({ workflows });
    await hub.happen("opened");
    const deliver = await hub.happen("closed", { send: false });
    await hub.pass(25);
    expect(hub.log.toSorted()).toEqual([DEPLOY, DESTROY, "one close"]);
    await deliver();
    await hub.pass(3);
    expect(hub.log.toSorted()).toEqual([DEPLOY, DESTROY, "one close", "thanks"]);
    expect((await deliveriesOf(hub))[0].cancelRequests).toEqual([]);
  });

  test("is found with a crash at each write", async () => {
    for (let write = 1, crashed = true; crashed; write++) {
      const hub = new Hub();
      await hub.happen("opened", { passMs: 2 * MINUTE });
      await hub.happen("closed", { send: false, passMs: 8 * MINUTE });
      expect(hub.log).toEqual([DEPLOY]);
      hub.stack.crashAfter = hub.stack.writes + write;
      await hub.pass(2);
      crashed = hub.stack.writes >= hub.stack.crashAfter;
      await hub.pass(6);
      expect(hub.log.at(-1), `write ${write}`).toBe(DESTROY);
      expect((await deliveriesOf(hub)).filter(({ recovered }) => recovered)).toHaveLength(1);
      if (!crashed) expect(write).toBeGreaterThan(10);
    }
  });
});

test.each([404, 500, 401])("a %i tears down nothing, and is shown until it has passed", async (status) => {
  const hub = new Hub();
  await hub.happen("opened");
  hub.github.interfere = () => refusal(status);
  await hub.happen("closed", { send: false });
  expect(await hub.problems()).toEqual([]);
  await hub.pass(60);
  expect(hub.log).toEqual([DEPLOY]);
  expect(await hub.problems()).toContainEqual(expect.objectContaining({ message: `GitHub answered ${status}: No` }));
  hub.github.interfere = (_, proceed) => proceed();
  await hub.pass(25);
  expect(hub.log).toEqual([DEPLOY, DESTROY]);
  expect(await hub.problems()).toEqual([]);
});

test("a closed pull request of another repository that has taken the name tears down nothing", async () => {
  const hub = new Hub();
  await hub.happen("opened");
  const pull_request = {
    number: 42,
    state: "closed",
    closed_at: "2030-01-01T00:01:00Z",
    updated_at: "2030-01-01T00:01:00Z",
  };
  hub.github.learn({ pull_request, repository: { id: 2, full_name: "my-org/web" } });
  await hub.pass(25);
  expect(hub.log).toEqual([DEPLOY]);
  expect(await hub.problems()).toMatchObject([{ doing: "reading my-org/web#42" }]);
});

test("a start that failed is redelivered, and runs once", async () => {
  const hub = new Hub();
  hub.isIngressDown = true;
  await hub.happen("opened");
  hub.isIngressDown = false;
  await hub.pass(45);
  expect(hub.log).toEqual([DEPLOY]);
  expect(hub.count("attempts")).toBe(1);
});

test("an old push that is redelivered replaces no newer one, even if GitHub dates both alike", async () => {
  const hub = new Hub();
  const at = hub.stack.now;
  hub.isIngressDown = true;
  await hub.happen("synchronize", { sha: 1, at, passMs: 2_000 });
  hub.isIngressDown = false;
  await hub.happen("synchronize", { sha: 2, at });
  await hub.pass(25);
  expect(hub.stack.runs()).toHaveLength(2);
  expect(hub.log).toEqual(["deploy my-org/web#42 2"]);
});
