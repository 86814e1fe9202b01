/** What this version does with items that an older or a newer one stored. */
import { defineApp, hmacJson, workflow } from "belay-workflows";
import { describe, expect, it, vi } from "vitest";
import { cancelRun } from "../../shared/engine/commands/cancel-run.ts";
import { startRun } from "../../shared/engine/commands/start-run.ts";
import { receiveDelivery } from "../../shared/engine/deliveries/receive-delivery.ts";
import { handleHint } from "../../shared/engine/dispatch/handle-hint.ts";
import { FORMAT, fromText, toText } from "../../shared/engine/store/codec.ts";
import { deliveryKey } from "../../shared/engine/store/deliveries.ts";
import { deliveryRef } from "../../shared/engine/store/ids.ts";
import { keyPartition } from "../../shared/engine/store/keys.ts";
import { decode, encode, renewExpiry } from "../../shared/engine/store/records.ts";
import { findRelease, storeDeployed } from "../../shared/engine/store/releases.ts";
import { readHeader, runKey } from "../../shared/engine/store/runs.ts";
import { showDelivery } from "../../shared/engine/views/deliveries.ts";
import { listDeliveries } from "../../shared/engine/views/delivery-list.ts";
import { listAudit } from "../../shared/engine/views/records.ts";
import { showRun } from "../../shared/engine/views/run.ts";
import { listRuns } from "../../shared/engine/views/run-list.ts";
import { machineOf } from "./operating/support.ts";

const NEWER = FORMAT + 1;
const RAW = { name: "item" };
const HOUR = 3_600_000;

function setUp() {
  const hook = hmacJson("hook", { keyField: "key" });
  const flow = workflow("flow", {
    on: [hook.on("open")],
    cancelOn: [hook.on("close")],
    inputKey: "{key}",
    concurrency: "allow",
  });
  const up = flow.task("up", { run: () => null });
  flow.sleep("serve", { after: [up], for: "7d" });
  const down = vi.fn();
  flow.task("down", { teardownOf: up, run: down });
  const machine = machineOf(defineApp({ webhooks: [hook], workflows: [flow] }));
  const warnings: string[] = [];
  const { ports } = machine;
  ports.telemetry.warn = (_, error) => void warnings.push(error.message);
  const start = () => machine.act(() => startRun(ports, "flow", { input: { key: "a" } }, "test"));
  const deliver = (event) =>
    machine.act(() => receiveDelivery(ports, { webhook: "hook", deliveryId: event, event, key: "a", payload: {} }));
  return { machine, ports, warnings, down, start, deliver };
}

const withValue = (item, change) => ({ ...item, data: encode(RAW, item, change(decode(RAW, item).value), {}).data });

const UNREADABLE_HEADERS = {
  "a newer format": [(item) => ({ ...item, format: NEWER }), `format ${NEWER}`],
  "an unknown state of a task": [
    (item) => withValue(item, (run) => ({ ...run, cells: [[3, { state: "hibernating", attempt: 1 }]] })),
    "unknown task state hibernating",
  ],
  "mail of a newer format": [(item) => ({ ...item, mail: [`${NEWER}:{}`], mailFormat: NEWER }), `format ${NEWER}`],
  "mail of an unknown kind": [(item) => ({ ...item, mail: ['{"kind":"nudge"}'] }), "unknown kind nudge"],
  "broken data": [(item) => ({ ...item, data: '{"token":"secret' }), "it is malformed"],
};

describe.each(Object.entries(UNREADABLE_HEADERS))("a header with %s", (_, [spoil, problem]) => {
  it("is refused by name, left as it is, and left out of lists", async () => {
    const { ports, warnings, start } = setUp();
    const [spoilt, sound] = [await start(), await start()];
    const item = spoil(await ports.runs.get(runKey(spoilt)));
    await ports.runs.put(item);

    await handleHint(ports, { kind: "run", run: spoilt, resend: true }, Number.POSITIVE_INFINITY);
    expect(warnings).toEqual([expect.stringContaining(problem)]);
    await expect(showRun(ports, spoilt)).rejects.toThrow(problem);
    await expect(cancelRun(ports, spoilt, {}, "test")).rejects.toThrow(problem);
    expect((await listRuns(ports, { limit: 10 })).items.map(({ id }) => id)).toEqual([sound]);
    expect(await ports.runs.get(runKey(spoilt))).toEqual(item);
    expect(item.dueAt).toBeDefined();
  });
});

it.each(["a newer format", "mail of a newer format"])(
  "keeps a cancel through a long rollback for a run with %s, and cancels the others at once",
  async (name) => {
    const { machine, ports, down, start, deliver } = setUp();
    const [newer, older] = [await start(), await start()];
    const readable = await ports.runs.get(runKey(newer));
    const unreadable = UNREADABLE_HEADERS[name][0](readable);
    await ports.runs.put(unreadable);

    await deliver("close");
    expect((await showRun(ports, older)).state).toBe("cancelled");
    await machine.advance(2 * HOUR);
    expect(await ports.runs.get(runKey(newer))).toEqual(unreadable);

    await ports.runs.put(readable);
    await machine.advance(HOUR);
    expect((await showRun(ports, newer)).state).toBe("cancelled");
    expect(down).toHaveBeenCalledTimes(2);
    const { cancelRequests } = await showDelivery(ports, { webhook: "hook", deliveryId: "close" });
    expect(cancelRequests).toMatchObject([{ status: "applied" }]);
  },
);

it("cancels the runs whose links it can read, and keeps the request for the one that it cannot", async () => {
  const { ports, start, deliver } = setUp();
  const ids = [await start(), await start()];
  const [link] = await ports.runs.query({ partition: keyPartition("a") });
  await ports.runs.put({ ...link, format: NEWER });
  await deliver("close");
  expect(await Promise.all(ids.map(async (id) => (await showRun(ports, id)).state))).toEqual(["running", "cancelled"]);
  const { cancelRequests } = await showDelivery(ports, { webhook: "hook", deliveryId: "close" });
  expect(cancelRequests).toMatchObject([{ status: "pending" }]);
});

it.each([
  [
    "a task of an unknown kind",
    (flow) => ({ workflows: [{ ...flow, tasks: [{ ...flow.tasks[0], kind: "teleport" }] }] }),
    "unknown kind of task teleport",
  ],
  ["a newer format", () => ({ format: NEWER }), `format ${NEWER}`],
])("refuses a release with %s, and its run stays as it is", async (_, change, problem) => {
  const { ports, warnings, start } = setUp();
  const { manifest } = ports.deployed;
  await storeDeployed({
    ...ports,
    deployed: { id: "next", bundle: "", manifest: { ...manifest, ...change(manifest.workflows[0]) } },
  });
  await expect(findRelease(ports, "next")).rejects.toThrow(problem);

  const id = await start();
  await ports.runs.put(withValue(await ports.runs.get(runKey(id)), (run) => ({ ...run, release: "next" })));
  const before = await readHeader(ports, id);
  await handleHint(ports, { kind: "run", run: id }, Number.POSITIVE_INFINITY);
  expect(warnings).toEqual([expect.stringContaining(problem)]);
  expect(await readHeader(ports, id)).toEqual(before);
});

it("lists the deliveries and audit entries that it can read", async () => {
  const { ports, start, deliver } = setUp();
  await start();
  await deliver("open");
  await deliver("close");
  await ports.inbox.update(deliveryKey(deliveryRef("hook", "open")), { set: { format: NEWER } });
  for (const key of [undefined, "a"]) {
    expect((await listDeliveries(ports, { webhook: "hook", limit: 10, key })).items).toMatchObject([
      { deliveryId: "close" },
    ]);
  }
  const [first, ...others] = (await listAudit(ports, { limit: 10 })).items;
  await ports.runs.update({ pk: `audit#${first.id}`, sk: "audit" }, { set: { format: NEWER } });
  expect(others).toHaveLength(2);
  expect((await listAudit(ports, { limit: 10 })).items).toEqual(others);
});

it("stores a delivery, and starts nothing, under a pause that it cannot read", async () => {
  const { ports, deliver } = setUp();
  await ports.inbox.put({ pk: "pause#flow", sk: "pause", format: NEWER });
  await deliver("open");
  const { decisions } = await showDelivery(ports, { webhook: "hook", deliveryId: "open" });
  expect(decisions).toMatchObject([{ decision: "paused" }]);
});

it.each([1, FORMAT, NEWER])("renews an item of format %i, and creates none", async (format) => {
  const { ports } = setUp();
  const [kept, absent] = [
    { pk: "kept", sk: "item" },
    { pk: "absent", sk: "item" },
  ];
  await ports.runs.put({ ...kept, format, expiresAt: 1 });
  for (const key of [kept, absent]) await renewExpiry(ports, ports.runs, key);
  expect((await ports.runs.get(kept)).expiresAt).toBeGreaterThan((ports.clock.now() + ports.retentionMs) / 1000);
  expect(await ports.runs.get(absent)).toBeUndefined();
});

describe("a codec", () => {
  it("writes each value in the oldest format that holds it", () => {
    const codec = { name: "thing", formatOf: ({ isNew }) => (isNew ? 2 : 1) };
    expect([{}, { isNew: true }].map((value) => toText(codec, value).format)).toEqual([1, 2]);
  });

  it("takes an older value through each upgrade in turn, and writes none that would need one", () => {
    const codec = { name: "thing", upgrades: { 3: (steps) => [...steps, 3], 2: (steps) => [...steps, 2] } };
    expect(fromText(codec, 1, () => "[1]")).toEqual([1, 2, 3]);
    expect(toText(codec, []).format).toBe(3);
  });
});

it("lets the tasks of a format-1 release fail unless they are last or teardowns, as its runs expect", async () => {
  const { ports } = setUp();
  await storeDeployed(ports);
  const item = await ports.runs.get({ pk: `release#${ports.deployed.id}`, sk: "release" });
  expect(item.format).toBe(2);
  await ports.runs.put({ ...item, format: 1 });
  const { manifest } = await findRelease({ ...ports, deployed: { id: "next" } }, ports.deployed.id);
  expect(manifest.workflows[0].tasks.map(({ id, allowFailure }) => [id, allowFailure])).toEqual([
    ["up", true],
    ["serve", false],
    ["down", false],
  ]);
});
