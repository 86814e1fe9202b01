/**
 * The harness for integration tests: the real local runtime, in this process, on a scratch data folder.
 * It needs `npm run build`, for the child process. Start one for each file, and give each case its own key or workflow.
 *
 *     const system = await startSystem({
 *       source: `
 *         import { defineApp, github, workflow } from "belay-workflows";
 *         import { hold, note } from "./journal.ts";
 *         const gh = github("github");
 *         const wf = workflow("wf", { on: [gh.on("pull_request", { action: "labeled" })] });
 *         wf.task("a", { run: async ({ key, signal }) => { note("began", { key }); await hold(key, signal); } });
 *         export default defineApp({ webhooks: [gh], workflows: [wf] });`,
 *     });
 *     afterAll(() => system.stop());
 *
 *     const { runs } = await system.sendAndApply("github", "pull_request", pullRequest("labeled", 42));
 *     await system.noted({ event: "began", key: "my-org/web#42" });
 *     system.release("my-org/web#42");
 *     const run = await system.waitForRun(runs[0]);
 *
 * A system also has everything in operator.ts (deliveries, the API, waiting) and system-project.ts (the journal).
 * The command line reaches it with `--config system.config --data system.data`.
 */
import { writeFileSync } from "node:fs";
import { dirname, resolve } from "node:path";
import { serveConsole } from "../../cli/console/serve.ts";
import { loadRelease } from "../../infra/build/release.ts";
import { startFunctions } from "../../infra/local/functions.ts";
import { type RuntimeOptions, startRuntime } from "../../infra/local/runtime.ts";
import { sweep } from "../../shared/engine/dispatch/sweep.ts";
import type { Telemetry } from "../../shared/engine/ports.ts";
import { findSource } from "../../shared/model/app/manifest.ts";
import { messageOf } from "../../shared/model/errors.ts";
import {
  bundleFunctions,
  type FunctionProcess,
  type Metric,
  type Report,
  type Servable,
  spawnFunctions,
} from "./function-process.ts";
import { recordCall, recordingSecrets } from "./needs.ts";
import { createOperator } from "./operator.ts";
import { observeSdk, type SdkCall } from "./sdk-calls.ts";
import { createProject } from "./system-project.ts";

export { pullRequest, statesOf, taskOf } from "./operator.ts";
export { intercept, pausePoint } from "./pause.ts";
export { until } from "./until.ts";

export interface SystemOptions {
  /** The text of a config. It can import `note` and `hold` from "./journal.ts". */
  readonly source?: string;
  /** Or the path of one, such as an example's. Nothing is written beside it. */
  readonly config?: string;
  /** Fills the data folder before the runtime first opens it. */
  readonly restore?: (data: string) => Promise<void>;
  /** Shortens the engine's clocks: see shared/model/timing.ts. */
  readonly timing?: RuntimeOptions["timing"];
  /** The account's Lambda quota, which gives each queue's cap: 1,000 by default, as for `belay dev`. */
  readonly quota?: number;
  /** Shortens functions' timeouts. */
  readonly timeoutsMs?: RuntimeOptions["timeoutsMs"];
  /** Replaces the clock in this process, to skip ahead. Hints already sent keep their delay, so sweep afterwards. */
  readonly clock?: RuntimeOptions["clock"];
  /** How often the sweeper runs, in milliseconds. It is off by default, so that it cannot hide a lost hint. */
  readonly sweeper?: number | false;
  /**
   * Stands between a function and its ports, in this process. For instance, to drop the worker's hints:
   * `(name, ports) => name === "worker" ? { ...ports, queues: intercept(ports.queues, { send: async () => {} }) } : ports`
   */
  readonly wrap?: RuntimeOptions["wrap"];
  /** The queues that this process consumes: all by default. Leave one out to serve it with `spawn` alone. */
  readonly consumers?: RuntimeOptions["consumers"];
  /** Added to workflow code's environment. Secrets can go here, as `BELAY_SECRET_<NAME>`. */
  readonly env?: Record<string, string>;
  /** False leaves `calls` empty, for a test that makes very many. */
  readonly recordCalls?: boolean;
}

export type System = Awaited<ReturnType<typeof startSystem>>;

export async function startSystem(options: SystemOptions) {
  const { timing, clock, wrap, consumers, sweeper = false, recordCalls = true } = options;
  const project = createProject(options.source);
  const config = options.config ? resolve(options.config) : project.config;
  const env = { ...process.env, ...project.env, ...options.env };
  const calls: SdkCall[] = [];
  const warnings: string[] = [];
  const metrics: Metric[] = [];
  const processes: FunctionProcess[] = [];
  const bundles = new Map<string | undefined, Promise<string>>();

  const telemetry: Telemetry = {
    metric: (name, value, dimensions) => void metrics.push({ name, value, dimensions }),
    warn: (message, error) => warn(`${message} ${messageOf(error)}`, error),
  };

  /** Set BELAY_TEST_VERBOSE to see warnings as they come. */
  function warn(text: string, error?: unknown) {
    warnings.push(text);
    if (process.env.BELAY_TEST_VERBOSE) console.warn(text, error ?? "");
  }

  function observe(call: SdkCall) {
    calls.push(call);
    recordCall(call);
  }

  function hear(report: Report) {
    if (report.kind === "warning") warn(report.text);
    if (report.kind === "metric") metrics.push(report.metric);
    if (report.kind === "call") observe(report.call);
  }

  const boot = () =>
    startRuntime({
      release,
      data: project.data,
      cwd: dirname(config),
      env,
      telemetry,
      timing,
      quota: options.quota,
      timeoutsMs: options.timeoutsMs,
      clock,
      wrap: recordingSecrets(wrap),
      consumers,
      sweepEveryMs: sweeper,
      sdkLogger: recordCalls ? observeSdk(observe) : undefined,
      databasePorts: [0, 0, 0],
      fallback: serveConsole,
    });

  const abandon = (error: unknown): never => {
    project.remove();
    throw error;
  };
  let { release } = await loadRelease(config).catch(abandon);
  await options.restore?.(project.data).catch(abandon);
  let runtime = await boot().catch(abandon);
  let direct: ReturnType<typeof startFunctions> | undefined;

  async function halt() {
    await Promise.all(processes.splice(0).map((spawned) => spawned.kill()));
    await Promise.all([runtime.stop(), direct?.close()]);
    direct = undefined;
  }

  return {
    ...project,
    ...createOperator({
      api: () => runtime.api,
      webhooks: () => runtime.webhooks,
      source: (name) => findSource(release.manifest, name),
      data: project.data,
      env,
    }),
    config,

    /** Every SDK call that a function has made, in any process. The runtime's plumbing and `ports` are not in it. */
    calls,
    /** What the functions have told their telemetry. */
    warnings,
    metrics,

    /** The two origins. The console is at the first. */
    get api() {
      return runtime.api;
    },
    get webhooks() {
      return runtime.webhooks;
    },
    get runtime() {
      return runtime;
    },
    get deployed() {
      return release;
    },
    /** The loopback ECS, with its faults. */
    get ecs() {
      return runtime.ecs;
    },
    /** The test's own ports, neither wrapped nor recorded: to read the tables, send a hint, or call the engine. */
    get ports() {
      direct ??= startFunctions(runtime.wiring, release, { telemetry, clock });
      return direct.portsOf("api");
    },

    /** One sweep, now, as the sweeper function. */
    sweep: (sweepOptions: { eager?: boolean } = {}) => sweep(runtime.functions.portsOf("sweeper"), sweepOptions),

    /** Deploys this source, or the config as it now is. Spawned processes keep their release. */
    async reload(source?: string) {
      if (source !== undefined) writeFileSync(project.config, source);
      ({ release } = await loadRelease(config));
      direct?.deploy(release);
      await runtime.deploy(release);
    },

    /**
     * Serves functions from a process of their own, beside this one's consumers.
     * `wrapModule` is the file URL of a module that exports a `wrap`.
     */
    async spawn(
      names: Servable | readonly Servable[],
      { wrapModule = undefined as string | undefined, sweepEveryMs = 1_000 } = {},
    ) {
      const orders = { names: [names].flat(), wiring: runtime.wiring, release, sweepEveryMs, recordCalls };
      const bundle = bundles.get(wrapModule) ?? bundleFunctions(project.folder, wrapModule);
      bundles.set(wrapModule, bundle);
      const spawned = await spawnFunctions(await bundle, orders, hear);
      processes.push(spawned);
      return spawned;
    },

    /** Loses every hint. */
    restartQueues: () => runtime.queueServer.restart(),

    /** Cuts everything off, and starts again on the same data. The origins change. */
    async restart() {
      await halt();
      runtime = await boot();
    },

    /** Ends every process, and removes the scratch folder. */
    async stop() {
      await halt();
      project.remove();
    },
  };
}
