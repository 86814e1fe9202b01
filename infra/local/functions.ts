/** The real handlers on the real SDK clients, in this process. */
import { createApi } from "../../functions/api/handler.ts";
import { createGate } from "../../functions/gate/handler.ts";
import { createHintHandler } from "../../functions/hint-handler.ts";
import { createIngress } from "../../functions/ingress/handler.ts";
import { createSweeper } from "../../functions/sweeper/handler.ts";
import type { ClientConfig } from "../../shared/aws/client-config.ts";
import { connect } from "../../shared/aws/connect.ts";
import { sqsClientOf } from "../../shared/aws/connect-inbox.ts";
import type { Clock, Containers, Ports, Telemetry } from "../../shared/engine/ports.ts";
import type { Release } from "../../shared/model/app/manifest.ts";
import type { Timing } from "../../shared/model/timing.ts";
import { FUNCTIONS, type FunctionName, QUEUES, type QueueName, type Settings } from "../../shared/model/topology.ts";
import { createRunner } from "../../shared/runner/pool.ts";
import { CHILD_PATH } from "../build/paths.ts";
import { localClientConfig, withoutNodeWarning } from "./client-config.ts";
import { type Consumer, type InvokeWithBatch, startConsumer } from "./consumer.ts";
import { type Handler, invoker } from "./environments.ts";
import type { HttpFunction, Invoke } from "./gateway.ts";
import { localSecrets, secretStore } from "./secrets.ts";

/** Where a runtime's servers and files are. It is plain data, so another process can serve the same runtime. */
export interface Wiring {
  readonly settings: Settings;
  readonly endpoints: { readonly dynamodb: string; readonly sqs: string; readonly ecs: string };
  readonly data: string;
  /** The config's folder, and the environment of workflow code. */
  readonly cwd: string;
  readonly env: NodeJS.ProcessEnv;
  readonly timing?: Partial<Timing>;
  /** Shortens functions' timeouts, for tests. */
  readonly timeoutsMs?: Partial<Record<FunctionName, number>>;
}

export interface Hooks {
  readonly telemetry: Telemetry;
  /** Also the clock from which a hint's delay is reckoned, which `wrap` cannot reach. */
  readonly clock?: Clock;
  /** Stands between a function and its ports. It is called again for each release. */
  readonly wrap?: (name: FunctionName, ports: Ports) => Ports;
  /** Hears of every SDK call that a function makes. */
  readonly sdkLogger?: (name: FunctionName) => ClientConfig["logger"];
}

export interface Functions {
  /** New invocations get this release. Those in progress keep theirs, as in a deploy. */
  deploy(release: Release): void;
  portsOf(name: FunctionName): Ports;
  readonly invoke: Invoke;
  consume(queue: QueueName): Consumer;
  sweep(): Promise<void>;
  /** Loads the release into a process now, so that the first task need not wait for one. */
  warm(): Promise<void>;
  /** Kills any workflow code that is running. */
  close(): Promise<void>;
}

type Invokers = Record<QueueName, InvokeWithBatch> &
  Record<HttpFunction, (event: Parameters<Invoke>[1]) => ReturnType<Invoke>> & {
    sweeper(event: object): Promise<void>;
  };

function byFunction<T>(make: (name: FunctionName) => T): Record<FunctionName, T> {
  const names = Object.keys(FUNCTIONS) as FunctionName[];
  return Object.fromEntries(names.map((name) => [name, make(name)])) as Record<FunctionName, T>;
}

function invokersOf(ports: Record<FunctionName, Ports>, { timeoutsMs }: Wiring): Invokers {
  const of = <Event, Result>(
    name: FunctionName,
    createHandler: (ports: Ports) => Handler<Event, Result>,
  ): ((event: Event) => Promise<Result>) => {
    const timeoutMs = timeoutsMs?.[name] ?? FUNCTIONS[name].timeoutSeconds * 1_000;
    return invoker({ name, timeoutMs, ports: ports[name], createHandler });
  };
  return {
    ingress: of("ingress", createIngress),
    apply: of("apply", createHintHandler),
    worker: of("worker", createHintHandler),
    poller: of("poller", createHintHandler),
    cleanup: of("cleanup", createHintHandler),
    gate: of("gate", createGate),
    sweeper: of("sweeper", createSweeper),
    api: of("api", createApi),
  };
}

/** The ECS and CloudWatch Logs clients are large, and an app without containers never needs them. */
function lazyContainers(settings: Settings, config: ClientConfig): Containers {
  let loading: Promise<Containers> | undefined;
  const load = (): Promise<Containers> =>
    (loading ??= import("../../shared/aws/ecs.ts").then(({ ecsContainers }) => ecsContainers(settings, config)));
  return {
    gateUrl: settings.containers?.gateUrl ?? "",
    launch: async (request) => (await load()).launch(request),
    describe: async (arn) => (await load()).describe(arn),
    stop: async (arn, reason) => (await load()).stop(arn, reason),
    logs: async (arn) => (await load()).logs(arn),
  };
}

export function startFunctions(wiring: Wiring, first: Release, hooks: Hooks): Functions {
  const { settings, endpoints, timing } = wiring;
  const { telemetry, clock, wrap = (_, ports) => ports } = hooks;
  const runner = createRunner({ childPath: CHILD_PATH, env: wiring.env, cwd: wiring.cwd });
  const store = secretStore(wiring.data, wiring.env);

  const connected = byFunction((name) => {
    const config = (endpoint: string): ClientConfig => ({
      ...localClientConfig(endpoint),
      logger: hooks.sdkLogger?.(name),
    });
    const connection = {
      settings,
      dynamodb: config(endpoints.dynamodb),
      sqs: config(endpoints.sqs),
      telemetry,
      timing,
      clock,
    };
    const containers = lazyContainers(settings, config(endpoints.ecs));
    const parts = { deployed: first, runner, secrets: localSecrets(store, first.manifest), containers };
    return withoutNodeWarning(() => connect(name, connection, parts));
  });

  function build(deployed: Release): { ports: Record<FunctionName, Ports>; invokers: Invokers } {
    const secrets = localSecrets(store, deployed.manifest);
    const ports = byFunction((name) => wrap(name, { ...connected[name], deployed, secrets }));
    return { ports, invokers: invokersOf(ports, wiring) };
  }

  const reported =
    (name: FunctionName) =>
    (error: unknown): never => {
      telemetry.warn(`The ${name} function failed.`, error);
      throw error;
    };

  let current = build(first);
  return {
    deploy(release) {
      current = build(release);
    },
    portsOf: (name) => current.ports[name],
    invoke: (name, event) => current.invokers[name](event).catch(reported(name)),
    consume(queue) {
      const client = sqsClientOf({ sqs: localClientConfig(endpoints.sqs) });
      const mapping = { url: settings.queues[queue], cap: settings.caps[queue], batchSize: QUEUES[queue].batchSize };
      return startConsumer(client, mapping, (event) => current.invokers[queue](event).catch(reported(queue)));
    },
    sweep: () => current.invokers.sweeper({}),
    warm: () => runner.warm(current.ports.worker.deployed),
    close: () => runner.close(),
  };
}
