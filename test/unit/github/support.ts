import { defineApp, github, workflow } from "belay-workflows";
import { expect, onTestFinished } from "vitest";
import { MINUTE, SECOND, Stack } from "../../../bench/load/stack.ts";
import { receiveDelivery } from "../../../shared/engine/deliveries/receive-delivery.ts";
import { listWebhooks } from "../../../shared/engine/views/webhooks.ts";
import { describeDelivery, headersOf } from "../../../shared/model/deliveries/sources/describe.ts";
import { appSecretOf } from "../../../shared/model/github/app.ts";
import { PACE } from "../../../shared/model/github/contact.ts";
import { capsFor } from "../../../shared/model/topology.ts";
import { MemoryGitHub } from "../../../shared/testing/github/memory-github.ts";
import { memoryPort } from "../../../shared/testing/github/port.ts";

export const shaOf = (number) => String(number).padEnd(40, "a");
export const refusal = (status, headers = {}) => ({ status, headers, data: { message: "No" } });

const repository = { id: 1, full_name: "my-org/web" };

/** A stack under a new account's caps and at production's pace, with a GitHub in memory. */
export class Hub {
  stack: Stack;
  github: MemoryGitHub;
  log: string[] = [];
  calls: { at: number; route: string; params }[] = [];
  /** How long GitHub takes to answer. */
  latencyMs = 100;
  isIngressDown = false;
  #guids = 0;

  constructor({ credential = { app: true }, report = () => [], run = undefined, workflows = () => [] } = {}) {
    this.stack = new Stack({
      caps: capsFor(10),
      codeReads: true,
      secrets: { "github-app": appSecretOf(1, "-----BEGIN PRIVATE KEY-----"), TOKEN: "ghp_test" },
      github: (clock, wrote) => {
        const port = memoryPort(this.github, PACE);
        const request = async (access, { route, ...rest }) => {
          this.calls.push({ at: clock.now(), route, params: rest.params });
          const reply = await port.request(access, { route, ...rest });
          if (!route.startsWith("GET")) wrote();
          await clock.sleep(this.latencyMs);
          return reply;
        };
        return { ...port, request };
      },
    });
    onTestFinished(() => expect(this.stack.troubles).toEqual([]));
    this.github = new MemoryGitHub(this.stack.clock);
    const gh = github("github", credential);
    const preview = workflow("preview", {
      on: [gh.on("pull_request", { action: ["opened", "reopened", "synchronize"] })],
      cancelOn: [gh.on("pull_request", { action: "closed" })],
      report: report(gh, () => deploy),
    });
    const deploy = preview.task("deploy", {
      run: async ({ key, event, signal }) => {
        await this.stack.sleep(3 * SECOND, signal);
        await run?.(event.payload);
        this.log.push(`deploy ${key} ${event.payload.pull_request.head.sha[0]}`);
        return `https://example.com/${event.payload.number}`;
      },
    });
    preview.task("destroy", {
      teardownOf: deploy,
      keepFor: "7d",
      run: ({ key }) => void this.log.push(`destroy ${key}`),
    });
    this.stack.deploy(defineApp({ webhooks: [gh], workflows: [preview, ...workflows(gh, this)], secrets: ["TOKEN"] }));
  }

  /** Something happens to a pull request. It gives the delivery, which `send: false` keeps GitHub from ever making. */
  async happen(action, { number = 42, sha = 1, send = true, passMs = 20 * SECOND, at = this.stack.now } = {}) {
    const time = new Date(at).toISOString().replace(/\.\d+Z$/, "Z");
    const state = action === "closed" ? { state: "closed", closed_at: time } : { state: "open", closed_at: null };
    const pull_request = { number, ...state, updated_at: time, head: { sha: shaOf(sha) } };
    const payload = { action, number, pull_request, repository };
    this.github.learn(payload);
    const guid = `guid-${this.#guids++}`;
    const headers = headersOf({ "x-github-event": "pull_request", "x-github-delivery": guid });
    const { ports } = this.stack;
    const arrival = describeDelivery(ports.deployed.manifest.sources[0], {
      headers,
      body: Buffer.from(JSON.stringify(payload)),
    });
    const post = async () => (this.isIngressDown ? 503 : receiveDelivery(ports, arrival).then(() => 202));
    const deliver = () => this.stack.answer(this.github.deliver({ guid, event: "pull_request", send: post }));
    if (send) await deliver();
    await this.stack.pass(passMs);
    return deliver;
  }

  pass = (minutes) => this.stack.pass(minutes * MINUTE);
  problems = async () => (await this.stack.answer(listWebhooks(this.stack.ports, { limit: 10 }))).items[0].problems;
  count = (route) => this.calls.filter((call) => call.route.includes(route)).length;
}
