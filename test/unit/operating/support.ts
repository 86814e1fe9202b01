import { defineApp, github, workflow } from "belay-workflows";
import { testApp } from "belay-workflows/testing";
import { Machine } from "../../../shared/testing/machine.ts";

export const gh = github("github");
export const LABELED = [gh.on("pull_request", { action: "labeled" })];
export const CLOSED = [gh.on("pull_request", { action: "closed" })];

export const fail = () => {
  throw new Error("It is stuck.");
};

/** The test kit's engine, for a test that needs its ports. */
export const machineOf = (app) => new Machine(app, { now: Date.UTC(2030, 0, 1), secrets: {}, patienceMs: 60_000 });

/** An app of one workflow. `step(id)` defines a task that adds its id to `ran`, and fails while `broken` holds that id. */
export function setUp(define, options = {}) {
  const ran: string[] = [];
  const broken = new Set<string>();
  const flow = workflow("flow", { on: LABELED, cancelOn: CLOSED, ...options });
  const step = (id, more = {}) =>
    flow.task(id, {
      ...more,
      run(context) {
        const name = context.item === undefined ? id : `${id}:${context.item}`;
        ran.push(name);
        if (broken.has(name)) throw new Error(`${name} is broken`);
        return more.run ? more.run(context) : name;
      },
    });
  define(step, flow);
  const belay = testApp(defineApp({ webhooks: [gh], workflows: [flow] }), { patience: "1h" });
  const send = async (event) => {
    await belay.advance("2s");
    const delivery = await belay.deliver(gh, event);
    await belay.advance("2s");
    return delivery;
  };
  const start = async (...failing) => {
    for (const name of failing) broken.add(name);
    await send("pull_request.labeled");
    return belay.run();
  };
  /** Mends every task, and forgets what has run. */
  const mend = () => {
    broken.clear();
    ran.length = 0;
  };
  return { belay, ran, send, start, mend };
}
