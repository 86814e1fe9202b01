import { createServer } from "node:http";
import { join } from "node:path";
import type { EcsEvent } from "../../../shared/aws/ecs-events.ts";
import type { ClusterSettings } from "../../../shared/aws/ecs-launch.ts";
import type { Secrets } from "../../../shared/engine/ports.ts";
import type { Manifest } from "../../../shared/model/app/manifest.ts";
import { listen, originOf } from "../listen.ts";
import type { Machine } from "./agent.ts";
import { Bucket } from "./bucket.ts";
import { Cluster } from "./cluster.ts";
import type { Faults } from "./faults.ts";
import { openFolder } from "./folder.ts";
import { openLogs } from "./logs.ts";
import { serve } from "./server.ts";
import { BUCKET_ARN, CLUSTER, type Definition, FAMILY_PREFIX, LOG_GROUP, type LocalTask } from "./task.ts";

export interface LocalEcsOptions {
  /** The data folder. Tasks, definitions and logs go in its `ecs`. */
  readonly dataDir: string;
  /** Where commands run: the config's folder. */
  readonly cwd: string;
  /** The user's own environment, which commands inherit. */
  readonly env: NodeJS.ProcessEnv;
  readonly secrets: Pick<Secrets, "app">;
  /** Puts the event on the `apply` queue. If it rejects, the event is lost, and polling makes up for it. */
  readonly onEvent: (event: EcsEvent) => Promise<unknown>;
}

export interface LocalEcs {
  /** For the ECS, CloudWatch Logs and S3 clients. */
  readonly endpoint: string;
  settings(gateUrl: string): ClusterSettings;
  /** Adds a release's task definitions. Those of earlier releases stay, for the runs that began on them. */
  register(manifest: Manifest): void;
  /** Stops every task, and resolves when their processes are dead. */
  close(): Promise<void>;

  /** The rest is for tests. */
  readonly faults: Faults;
  tasks(): readonly Readonly<LocalTask>[];
  forgetTokens(): void;
  forgetStoppedTasks(): void;
  /** Takes a task away, as Fargate Spot does. */
  interrupt(arn: string): void;
}

/** ECS on loopback: the real client talks to it, and it runs each task's gate and `localCommand` as processes. */
export async function startLocalEcs({ dataDir, cwd, env, secrets, onEvent }: LocalEcsOptions): Promise<LocalEcs> {
  const definitions = openFolder<Definition>(join(dataDir, "ecs", "definitions"));
  const tasks = openFolder<LocalTask>(join(dataDir, "ecs", "tasks"));
  const logs = openLogs(join(dataDir, "ecs", "logs"));
  const bucket = new Bucket();
  const faults: Faults = {};

  const server = createServer();
  const endpoint = originOf(await listen(server, 0));

  const machine: Machine = { cwd, env, secrets, logs, bucket, faults, metadataUrl: ({ id }) => `${endpoint}/v4/${id}` };
  const publish = (event: EcsEvent): void => void onEvent(event).catch(() => {});
  const cluster = new Cluster({ machine, definitions, tasks, publish });
  server.on("request", (request, response) => void serve({ cluster, logs, bucket, faults }, request, response));

  return {
    endpoint,
    settings: (gateUrl) => ({
      cluster: CLUSTER,
      familyPrefix: FAMILY_PREFIX,
      subnets: ["subnet-local"],
      securityGroups: [],
      assignPublicIp: false,
      spot: false,
      logGroup: LOG_GROUP,
      gateUrl,
      tokenBucketArn: BUCKET_ARN,
    }),
    register(manifest): void {
      for (const workflow of manifest.workflows) {
        for (const task of workflow.tasks.filter((spec) => spec.kind === "container")) {
          definitions.save(FAMILY_PREFIX + task.hash, { ...task.definition, workflow: workflow.id, task: task.id });
        }
      }
    },
    async close(): Promise<void> {
      // The server closes first, so that nothing is launched behind the shutdown.
      server.close();
      server.closeAllConnections();
      await cluster.close();
    },
    faults,
    tasks: () => [...tasks.entries.values()],
    forgetTokens: () => cluster.forgetTokens(),
    forgetStoppedTasks: () => cluster.forgetStoppedBefore(Number.POSITIVE_INFINITY),
    interrupt: (arn) => cluster.stop(arn, { code: "SpotInterruption", reason: "Your Spot Task was interrupted." }),
  };
}
