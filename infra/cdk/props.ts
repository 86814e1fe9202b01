import { type Duration, type RemovalPolicy, type Size, Token } from "aws-cdk-lib";
import type { ISecurityGroup, IVpc, SubnetSelection } from "aws-cdk-lib/aws-ec2";
import type { ICluster } from "aws-cdk-lib/aws-ecs";
import type { RetentionDays } from "aws-cdk-lib/aws-logs";
import type { ITopic } from "aws-cdk-lib/aws-sns";
import { BelayError } from "../../shared/model/errors.ts";
import { LIMITS } from "../../shared/model/limits.ts";
import { CAP_RANGE, type Caps, QUEUE_NAMES, type Settings } from "../../shared/model/topology.ts";

export interface ContainerProps {
  /** @default the cluster's, or else a new one with public subnets and no NAT gateway */
  readonly vpc?: IVpc;
  /**
   * They must reach the internet, where the gate is.
   * @default the VPC's private subnets that have egress, or else its public ones
   */
  readonly subnets?: SubnetSelection;
  /** @default a new one that allows nothing in and everything out */
  readonly securityGroups?: readonly ISecurityGroup[];
  /** @default a new one */
  readonly cluster?: ICluster;
  /**
   * Any image with Node 20 or later as `node`.
   * @default "public.ecr.aws/docker/library/node:24-alpine"
   */
  readonly gateImage?: string;
  /**
   * Runs containers on Fargate Spot. A cluster of your own must have that capacity provider.
   * @default false
   */
  readonly spot?: boolean;
  /**
   * Keeps the cluster, the network and the gate though the app has no container task, for older runs that have one.
   * @default false
   */
  readonly keepCluster?: boolean;
}

export interface WorkerProps {
  /**
   * In MiB, from 128 to 10,240. Lambda gives processor time in proportion.
   * @default 1024, or 512 for triggers' starts and polls
   */
  readonly memory?: number | Size;
  /**
   * The temporary folder's size in MiB, from 512 to 10,240.
   * @default 512
   */
  readonly disk?: number | Size;
  /** @default none: the code reaches the internet, and no private address */
  readonly vpc?: IVpc;
  /**
   * They must be private, and reach DynamoDB, SQS, Secrets Manager and ECS through a NAT gateway or endpoints.
   * @default the VPC's private subnets that have egress
   */
  readonly subnets?: SubnetSelection;
  /** @default a new one that allows nothing in and everything out */
  readonly securityGroups?: readonly ISecurityGroup[];
}

/** The names of two tables that hold a deployment's data. */
export interface AdoptedTables extends Readonly<Settings["tables"]> {
  /** The output "Belay deployment" of the stack that wrote the data. Runs' ids derive from it. */
  readonly deployment: string;
}

export interface BelayProps extends ContainerProps {
  /** The path of `belay.config.ts`, absolute or from the folder in which `cdk` runs. */
  readonly entry: string;
  /** Variables for function tasks, triggers, callbacks and `input` schemas: up to 2.5 KB in all. */
  readonly environment?: Readonly<Record<string, string>>;
  /**
   * The most invocations that each queue may hold at once, from 2 to 1,000. `worker` bounds the function tasks that
   * run at a time.
   * @default a share of the account's Lambda quota, which each deploy reads
   */
  readonly concurrency?: Partial<Caps>;
  /** The memory, disk and network of function tasks, triggers, teardowns and callbacks. */
  readonly worker?: WorkerProps;
  /**
   * Tables to use in place of the stack's own: ones restored from a backup, or kept from a stack that was removed.
   * @default the stack's own
   */
  readonly tables?: AdoptedTables;
  /**
   * How long deliveries and ended runs are kept: whole days, and at least 7.
   * @default Duration.days(30)
   */
  readonly retention?: Duration;
  /** @default RetentionDays.ONE_MONTH */
  readonly logRetention?: RetentionDays;
  /**
   * What becomes of the tables, and of the containers' roles and bucket, when the stack drops them.
   * @default they are kept
   */
  readonly removalPolicy?: RemovalPolicy;
  /** Hears when an alarm is raised, and when it clears. */
  readonly alarmTopic?: ITopic;
  /** @default false */
  readonly dashboard?: boolean;
}

/** Lambda allows 4 KB. The rest is for `BELAY_SETTINGS`, whose size is known only once it is deployed. */
const ENVIRONMENT_BYTES = 2_560;

/** Only the caps that the prop names. */
export function concurrencyOf({ concurrency = {} }: BelayProps): Partial<Caps> {
  const named = Object.entries(concurrency).filter(([, cap]) => cap !== undefined);
  for (const [queue, cap] of named) {
    if (!QUEUE_NAMES.some((name) => name === queue)) {
      throw new BelayError("invalid", `concurrency.${queue} is not a queue. They are ${QUEUE_NAMES.join(", ")}.`);
    }
    if (!Number.isInteger(cap) || cap < CAP_RANGE.least || cap > CAP_RANGE.most) {
      throw new BelayError("invalid", `concurrency.${queue} is ${cap}. Lambda takes a whole number from 2 to 1,000.`);
    }
  }
  return Object.fromEntries(named);
}

export function adoptedTablesOf({ tables }: BelayProps): AdoptedTables | undefined {
  if (!tables) return undefined;
  for (const field of ["inbox", "runs", "deployment"] as const) {
    const name = tables[field];
    if (Token.isUnresolved(name) || /^[\w.-]{3,255}$/.test(name ?? "")) continue;
    const wanted =
      field === "deployment"
        ? 'the output "Belay deployment" of the stack that wrote the data'
        : "a table's name, not its ARN";
    throw new BelayError("invalid", `tables.${field} is ${JSON.stringify(name)}. Give ${wanted}.`);
  }
  return tables;
}

export function retentionDaysOf({ retention }: BelayProps): number {
  const days = retention?.toDays({ integral: false }) ?? 30;
  if (Number.isInteger(days) && days >= LIMITS.minRetentionDays) return days;
  throw new BelayError(
    "invalid",
    `retention is ${days} days. Give a whole number of days, at least ${LIMITS.minRetentionDays}: ` +
      "senders redeliver for that long, and a redelivery must find its first record.",
  );
}

export function environmentOf({ environment = {} }: BelayProps): Readonly<Record<string, string>> {
  const reserved = Object.keys(environment).find((name) => name.startsWith("BELAY_"));
  if (reserved) {
    throw new BelayError(
      "invalid",
      `environment sets ${reserved}, but names that start with BELAY_ are Belay's own. ` +
        "Rename it, or set a secret with `belay secret set`.",
    );
  }
  const bytes = Buffer.byteLength(JSON.stringify(environment));
  if (bytes <= ENVIRONMENT_BYTES) return environment;
  throw new BelayError(
    "too_large",
    `environment takes ${bytes} bytes, and Lambda's limit leaves ${ENVIRONMENT_BYTES}. ` +
      "Move large values into the app's code or its secrets.",
  );
}
