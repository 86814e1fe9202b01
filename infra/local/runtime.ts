/** The whole of Belay on one machine: the deployed handlers and SDK clients, against embedded servers. */
import { rmSync } from "node:fs";
import { join } from "node:path";
import { SendMessageCommand } from "@aws-sdk/client-sqs";
import { sqsClientOf } from "../../shared/aws/connect-inbox.ts";
import { messageBodyOf } from "../../shared/aws/queues.ts";
import { systemClock } from "../../shared/aws/system.ts";
import { sweep } from "../../shared/engine/dispatch/sweep.ts";
import type { Telemetry } from "../../shared/engine/ports.ts";
import type { Release } from "../../shared/model/app/manifest.ts";
import type { Timing } from "../../shared/model/timing.ts";
import { capsFor, QUEUE_NAMES, QUOTAS, type QueueName } from "../../shared/model/topology.ts";
import { localClientConfig } from "./client-config.ts";
import { DEV_FILE, type DevFile, openDataFolder } from "./data-folder.ts";
import { type Database, startDatabase } from "./database.ts";
import { PORTS_CLOSED_TO_BROWSERS } from "./dynoxide.ts";
import { type LocalEcs, startLocalEcs } from "./ecs/index.ts";
import { type Functions, type Hooks, startFunctions, type Wiring } from "./functions.ts";
import { type Fallback, type Invoke, serveApi, serveWebhooks } from "./gateway.ts";
import { lockDataFolder } from "./lock.ts";
import { writeJson } from "./private-files.ts";
import { type QueueServer, startQueueServer } from "./queue-server.ts";
import { startSchedule } from "./schedule.ts";
import { localSecrets, secretStore } from "./secrets.ts";

const RETENTION_DAYS = 30;
const SWEEP_EVERY_MS = 60_000;

export interface RuntimeOptions extends Hooks {
  readonly release: Release;
  /** The data folder. */
  readonly data: string;
  /** The config's folder. A `localCommand` runs there, and so does the code of a release that has no archive. */
  readonly cwd: string;
  /** What workflow code sees, and where `BELAY_SECRET_*` is looked up. By default, this process's own. */
  readonly env?: NodeJS.ProcessEnv;
  /** 0, the default, picks a free one. */
  readonly port?: number;
  readonly webhookPort?: number;
  /** The Lambda quota of the account that it behaves as, which gives the caps. By default, an ordinary account's. */
  readonly quota?: number;
  /** Serves the rest of the API port: the console. */
  readonly fallback?: Fallback;

  /** The rest is for tests. */
  readonly timing?: Partial<Timing>;
  readonly timeoutsMs?: Wiring["timeoutsMs"];
  /** False leaves only the sweeps at start and after a deploy. */
  readonly sweepEveryMs?: number | false;
  /** The queues that this process consumes. By default, all. */
  readonly consumers?: readonly QueueName[];
  readonly databasePorts?: readonly number[];
}

export interface Runtime {
  /** Origins. */
  readonly api: string;
  readonly webhooks: string;
  /** Makes this the deployed release. Runs that have begun keep theirs. */
  deploy(release: Release): Promise<void>;
  /** Lets invocations finish for `graceMs`, then ends everything. What is cut off resumes at the next start. */
  stop(graceMs?: number): Promise<void>;

  readonly wiring: Wiring;
  readonly functions: Functions;
  readonly database: Database;
  readonly queueServer: QueueServer;
  readonly ecs: LocalEcs;
}

/**
 * The database goes before `functions` kills workflow code, as in a crash. A worker that could still write would take
 * the shutdown for the task's own failure, and spend the retries of the teardowns that follow.
 */
const STOP_ORDER = [
  "devFile",
  "schedule",
  "consumers",
  "api",
  "webhooks",
  "database",
  "queueServer",
  "functions",
  "ecs",
  "lock",
] as const;

/** How to stop each part that has been started so far. */
type Closers = Partial<Record<(typeof STOP_ORDER)[number], () => unknown>>;

export async function startRuntime(options: RuntimeOptions): Promise<Runtime> {
  const closers: Closers = {};
  let isStopping = false;
  const telemetry: Telemetry = {
    metric: (...metric) => options.telemetry.metric(...metric),
    // Invocations that a stop cuts off all fail, and that is no news.
    warn(...warning) {
      if (!isStopping) options.telemetry.warn(...warning);
    },
  };
  const closeAll = async (): Promise<void> => {
    isStopping = true;
    for (const part of STOP_ORDER) await closers[part]?.();
  };

  try {
    const { drain, ...runtime } = await assemble({ ...options, telemetry }, closers);
    let stopped: Promise<void> | undefined;
    return { ...runtime, stop: (graceMs = 0) => (stopped ??= systemClock.sleep(graceMs, drain()).then(closeAll)) };
  } catch (error) {
    await closeAll();
    throw error;
  }
}

async function assemble(
  options: RuntimeOptions,
  closers: Closers,
): Promise<Omit<Runtime, "stop"> & { drain(): Promise<unknown> }> {
  const { release, cwd, telemetry, timing, timeoutsMs, quota = QUOTAS.usual, env = process.env } = options;
  const data = openDataFolder(options.data);
  closers.lock = await lockDataFolder(data.path);

  // The ports come first, so that a busy one is reported at once. An early request waits for the rest.
  let open: (functions: Functions) => void = () => {};
  const opened = new Promise<Functions>((resolve) => {
    open = resolve;
  });
  const invoke: Invoke = async (name, event) => (await opened).invoke(name, event);
  const api = await serveApi(options.port ?? 0, invoke, options.fallback);
  closers.api = api.close;
  const webhooks = await serveWebhooks(options.webhookPort ?? 0, invoke);
  closers.webhooks = webhooks.close;

  const database = await startDatabase(data, options.databasePorts ?? PORTS_CLOSED_TO_BROWSERS, telemetry);
  closers.database = database.close;
  const queueServer = await startQueueServer();
  closers.queueServer = queueServer.close;

  const events = sqsClientOf({ sqs: localClientConfig(queueServer.endpoint) });
  const ecs = await startLocalEcs({
    dataDir: data.path,
    cwd,
    env,
    secrets: localSecrets(secretStore(data.path, env), release.manifest),
    onEvent: (event) =>
      events.send(new SendMessageCommand({ QueueUrl: queueServer.urls.apply, MessageBody: messageBodyOf(event) })),
  });
  closers.ecs = ecs.close;

  const wiring: Wiring = {
    settings: {
      deployment: data.deployment,
      tables: database.tables,
      queues: queueServer.urls,
      caps: capsFor(quota),
      retentionDays: RETENTION_DAYS,
      secretPrefix: "",
      containers: ecs.settings(api.origin),
    },
    endpoints: { dynamodb: database.endpoint, sqs: queueServer.endpoint, ecs: ecs.endpoint },
    data: data.path,
    cwd,
    env,
    timing,
    timeoutsMs,
  };
  const functions = startFunctions(wiring, release, options);
  closers.functions = functions.close;

  /** The sweep stores the release, and finds what was waiting for it. */
  async function activate(next: Release, eager: boolean): Promise<void> {
    ecs.register(next.manifest);
    functions.deploy(next);
    await Promise.all([functions.warm(), sweep(functions.portsOf("sweeper"), { eager })]);
  }

  await activate(release, true);
  const consumers = (options.consumers ?? QUEUE_NAMES).map(functions.consume);
  const drain = (): Promise<unknown> => Promise.all(consumers.map((consumer) => consumer.stop()));
  closers.consumers = () => void drain();
  const { sweepEveryMs = SWEEP_EVERY_MS } = options;
  if (sweepEveryMs) {
    closers.schedule = startSchedule(sweepEveryMs, functions.sweep, (error) =>
      telemetry.warn("A sweep failed.", error),
    );
  }
  open(functions);

  const origins = { api: api.origin, webhooks: webhooks.origin };
  writeJson(join(data.path, DEV_FILE), { ...origins, pid: process.pid } satisfies DevFile);
  closers.devFile = () => rmSync(join(data.path, DEV_FILE), { force: true });
  return { ...origins, deploy: (next) => activate(next, false), drain, wiring, functions, database, queueServer, ecs };
}
