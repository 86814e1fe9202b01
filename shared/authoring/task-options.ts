/** The options of each kind of task. `Setup` is the type of `teardownOf`, and `List` what `each` gives, or `never`. */

import type { TriggerRule } from "../model/app/manifest.ts";
import type { Condition } from "./condition.ts";
import type { Handle, Origin, TaskContext, TeardownContext } from "./context.ts";
import type { TakesInput } from "./definition.ts";
import type { Duration } from "./duration.ts";
import type { Limit } from "./limit.ts";
import type { Trigger, Watch } from "./trigger.ts";

type Result<T> = T | Promise<T>;

export type ItemOf<List> = [List] extends [never] ? undefined : List[number & keyof List];

type Context<O extends Origin, Setup, List> = [Setup] extends [undefined]
  ? TaskContext<O, ItemOf<List>>
  : TeardownContext<O, ItemOf<List>>;

type NotOnTeardown<Setup, T> = [Setup] extends [undefined] ? T : never;

export interface CommonOptions<O extends Origin, Setup, List> {
  readonly after?: readonly Handle[];
  /** Which states of the tasks in `after` let this one run. The default is `all_success`. */
  readonly rule?: NotOnTeardown<Setup, TriggerRule>;
  /** The default is 0, or 8 for a teardown, which then keeps trying for about an hour. */
  readonly retries?: number;
  /** The wait before the first retry, by default 10 seconds, or 15 for a teardown. It doubles each time. */
  readonly retryDelay?: Duration;
  /** For each attempt, from its start. */
  readonly timeout?: Duration;
  /** Deliveries about the run's key that cancel this task alone. */
  readonly cancelOn?: NotOnTeardown<Setup, readonly Condition[]>;
  /** The state that such a cancel leaves. The default is `failed`. */
  readonly cancelState?: NotOnTeardown<Setup, "failed" | "skipped">;
  /** With `false`, a cancel lets a started attempt finish. */
  readonly interruptible?: boolean;
  /** Lets the run succeed though this task fails. The tasks after it still see the failure. */
  readonly allowFailure?: boolean;
  /** Makes this the cleanup of that task: it runs if that one started, however the run ends. */
  readonly teardownOf?: Setup;
  /** Makes this the undoing of that task: it runs if that one started, and the run then fails or is stopped. */
  readonly rollbackOf?: Setup;
  /** Runs one copy of the task for each element. Write it above the functions that read `item`, which it types. */
  readonly each?: (context: Context<O, Setup, never>) => Result<List>;
  /** How many copies may be active at once. The default is 50. */
  readonly maxParallel?: number;
}

type OnlyOnTeardown<Setup, T> = [Setup] extends [undefined] ? never : T;

/** For the kinds of task that do work, as opposed to waiting. */
interface WorkOptions<O extends Origin, Setup, List> extends CommonOptions<O, Setup, List> {
  /** Each attempt waits until this limit lets it start. */
  readonly limit?: NotOnTeardown<Setup, Limit>;
  /**
   * Puts this teardown off, so that later runs on the key update what its setup built. It runs on a delivery that
   * matches the workflow's `cancelOn`, or this long after the last such run has ended.
   */
  readonly keepFor?: OnlyOnTeardown<Setup, Duration>;
}

export interface TaskOptions<O extends Origin, Setup, List, Output> extends WorkOptions<O, Setup, List> {
  /** What it returns, which must be JSON, is the task's output. */
  readonly run: (context: Context<O, Setup, List>) => Result<Output>;
  /** The time between aborting `signal` and killing the code. The default is 5 seconds. */
  readonly stopGrace?: Duration;
}

export interface ContainerOptions<O extends Origin, Setup, List, Schema> extends WorkOptions<O, Setup, List> {
  readonly image: string;
  readonly entrypoint?: readonly string[];
  readonly command?: readonly string[];
  /** What `belay dev` runs, as a process, in place of the image. */
  readonly localCommand?: readonly string[];
  readonly env?: (context: Context<O, Setup, List>) => Result<Readonly<Record<string, string>>>;
  /** Secrets of the app, as environment variables: their names, or a map from variable to name. */
  readonly secrets?: readonly string[] | Readonly<Record<string, string>>;
  /** 1,024 to a vCPU. The default is the least that allows `memory`. */
  readonly cpu?: 256 | 512 | 1024 | 2048 | 4096 | 8192 | 16384;
  /** In MiB. The default is the least that `cpu` allows. */
  readonly memory?: number;
  /** A schema for the JSON that the container POSTs to `$BELAY_OUTPUT_URL`. */
  readonly output?: Schema;
  /** The time between SIGTERM and SIGKILL, from 2 to 120 seconds. The default is 30. */
  readonly stopGrace?: Duration;
  /** How long a stop may stay unconfirmed before it is a leak. The default is an hour. */
  readonly stopDeadline?: Duration;
}

export interface DeferOptions<O extends Origin, Setup, List, Args, Job, Output> extends WorkOptions<O, Setup, List> {
  readonly trigger: Trigger<Args, Job, Output> | Watch<Args, Output>;
  /** What the trigger starts the job with. It is stored, so it must be JSON and should hold no secret. */
  readonly args?: (context: Context<O, Setup, List>) => Result<NoInfer<Args>>;
  /** The time between polls. The default is 30 seconds. */
  readonly every?: Duration;
  /** How long one call of `onKill` may take. The default is 30 seconds. */
  readonly onKillTimeout?: Duration;
  /** How long a stop may stay unconfirmed before it is a leak. The default is an hour. */
  readonly stopDeadline?: Duration;
}

export interface WaitOptions<O extends Origin, Setup, List, For> extends CommonOptions<O, Setup, List> {
  /** The first delivery to match one of these is the task's output. */
  readonly for: For;
  /** The key to wait on. The default is the run's. */
  readonly key?: (context: Context<O, Setup, List>) => Result<string>;
  readonly timeout: Duration;
  /** The default is `failed`. */
  readonly timeoutState?: "failed" | "skipped";
}

export interface SleepOptions<O extends Origin, Setup, List> extends CommonOptions<O, Setup, List> {
  readonly for: Duration;
}

export interface ApprovalOptions<O extends Origin, Setup, List> extends CommonOptions<O, Setup, List> {
  /** What the person who decides is shown. It is cut at 2,000 characters. */
  readonly message?: (context: Context<O, Setup, List>) => Result<string>;
  readonly timeout: Duration;
  /** The default is `failed`. */
  readonly timeoutState?: "failed" | "skipped";
}

/** An approval's output. */
export type Approved = {
  /** An IAM principal, or `local`. */
  readonly by: string;
  readonly note: string | null;
  /** ISO 8601. */
  readonly at: string;
};

export interface CallOptions<O extends Origin, Setup, List, Input, Output> extends WorkOptions<O, Setup, List> {
  /** Another workflow of this app. */
  readonly workflow: TakesInput<Input>;
  /** The child's input, which its schema then checks. */
  readonly input?: (context: Context<O, Setup, List>) => Result<NoInfer<Input>>;
  /** The task of the child whose output is this one's. */
  readonly returns?: Handle<Output>;
}
