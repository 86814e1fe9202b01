import { defineApp, hmacJson, workflow } from "belay-workflows";
import { expect, onTestFinished } from "vitest";
import { MINUTE, SECOND, Stack } from "../../../bench/load/stack.ts";
import { dropResource } from "../../../shared/engine/commands/drop-resource.ts";
import { listLimits } from "../../../shared/engine/views/limits.ts";
import { listLeaks } from "../../../shared/engine/views/records.ts";
import { listResources } from "../../../shared/engine/views/resources.ts";
import { showRun } from "../../../shared/engine/views/run.ts";
import { capsFor } from "../../../shared/model/topology.ts";

export const hook = hmacJson("hook", { keyField: "key" });
export const PAGE = { limit: 100 };

/** A stack under a new account's caps, and the world in which its previews are built. */
export class Site {
  stack: Stack;
  /** By key. Each push adds a row to the preview's database. */
  previews = new Map();
  log: string[] = [];
  most = 0;
  /** Commits whose deploy fails, and `destroy` if the teardown does. */
  broken = new Set();

  constructor(options = {}) {
    this.stack = new Stack({ caps: capsFor(10), codeReads: true, ...options });
    onTestFinished(() => expect(this.stack.troubles).toEqual([]));
  }

  /** The preview workflow. `options.tasks` may add tasks after the deploy. */
  workflow({ id = "preview", quiet, deployMs = SECOND, destroyMs = SECOND, setup = {}, teardown = {}, ...more } = {}) {
    const { tasks, names = ["deploy", "destroy"], ...options } = more;
    const flow = workflow(id, { on: [hook.on("push")], cancelOn: [hook.on("close")], ...options });
    const deploy = flow.task(names[0], {
      after: quiet ? [flow.sleep("quiet", { for: quiet })] : [],
      interruptible: false,
      run: async ({ key, event, resource }) => {
        const { sha } = event.payload;
        if (!this.previews.has(key)) this.log.push(`create ${key}`);
        const preview = this.previews.get(key) ?? { rows: [] };
        this.most = Math.max(this.most, this.previews.set(key, preview).size);
        await this.stack.sleep(deployMs);
        if (this.broken.has(sha)) throw new Error(`${sha} does not build`);
        Object.assign(preview, { sha, rows: [...preview.rows, sha] });
        this.log.push(`deployed ${sha}`);
        return { sha, before: resource?.sha ?? null };
      },
      ...setup,
    });
    tasks?.(flow, deploy);
    flow.task(names[1], {
      teardownOf: deploy,
      keepFor: "7d",
      run: async ({ key, maybeOutput }) => {
        await this.stack.sleep(destroyMs);
        if (this.broken.has("destroy")) throw new Error("It is stuck");
        this.previews.delete(key);
        this.log.push(`destroy ${key} at ${maybeOutput(deploy)?.sha}`);
      },
      ...teardown,
    });
    return flow;
  }

  deploy(...workflows) {
    this.stack.deploy(defineApp({ webhooks: [hook], workflows }));
    return this;
  }

  /** Gives the id of the newest run. */
  async push(sha, key = "pr", passMs = 10 * SECOND) {
    await this.stack.deliver("push", key, { sha });
    await this.stack.pass(passMs);
    return this.stack.runs().sort((a, b) => b.createdAt - a.createdAt)[0]?.id;
  }

  async close(key = "pr", passMs = 10 * SECOND) {
    await this.stack.deliver("close", key);
    await this.stack.pass(passMs);
  }

  ask(view, ...args) {
    return this.stack.answer(view(this.stack.ports, ...args));
  }

  /** An operator's command, and the time for what follows from it. */
  async order(command, ...args) {
    await this.ask(command, ...args, "operator");
    await this.stack.pass(MINUTE / 4);
  }

  async run(id) {
    const run = await this.ask(showRun, id);
    return { ...run, ...Object.fromEntries(run.tasks.map((task) => [task.id, task])) };
  }

  resources = async (filter = {}) => (await this.ask(listResources, { ...PAGE, ...filter })).items;
  limits = async () => (await this.ask(listLimits, PAGE)).items;
  leaks = async () => (await this.ask(listLeaks, { ...PAGE, status: "open" })).items;
  drop = async () => this.order(dropResource, (await this.resources())[0].id);
}

export function siteWith(options = {}, stackOptions = {}) {
  const site = new Site(stackOptions);
  return site.deploy(site.workflow(options));
}
