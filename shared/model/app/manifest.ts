/** An app as plain data. Every default is filled in, and every duration is in milliseconds. */
export interface Manifest {
  /** The oldest stored format whose readers get this app right. */
  readonly format: number;
  readonly sources: readonly Source[];
  readonly workflows: readonly WorkflowSpec[];
  /** The names that `ctx.secret` may read. */
  readonly secrets: readonly string[];
  /** Those that its tasks take. Absent if there are none. */
  readonly limits?: readonly LimitSpec[];
  readonly hasOnLeak?: true;
}

export interface LimitSpec {
  readonly name: string;
  /** How many places it has. */
  readonly max?: number;
  /** How many attempts may be claimed in any period of that length. */
  readonly rate?: { readonly starts: number; readonly perMs: number };
}

/** A manifest, one ESM bundle of the user's code and an archive, named by their hash. */
export interface Release {
  readonly id: string;
  readonly manifest: Manifest;
  readonly bundle: string;
  /** The app's `files` and packages, or "" for none. A release from Belay 0.1.0 lacks this field. */
  readonly archive?: string;
}

export const SOURCE_KINDS = [
  "github",
  "gitlab",
  "stripe",
  "slack",
  "eventBridge",
  "standardWebhooks",
  "hmacJson",
  "tokenHeader",
] as const;
export type SourceKind = (typeof SOURCE_KINDS)[number];

/** For each event, the template of its key. */
export type KeyTemplates = Readonly<Record<string, string>>;

/** How a source acts on GitHub. */
export interface GitHubSettings {
  readonly isApp: boolean;
  /** The name of the secret that holds the token, or the App's id and key. */
  readonly secret: string;
  readonly apiUrl: string;
  readonly reconcileEveryMs: number;
  /** What the App needs for the workflows' own calls. */
  readonly permissions?: Readonly<Record<string, "read" | "write">>;
}

export type ReportSpec = { readonly webhook: string } & (
  | { readonly kind: "check"; readonly name: string }
  | { readonly kind: "deployment" }
);

export interface Source {
  readonly name: string;
  readonly kind: SourceKind;
  readonly team?: string;
  /** An existing Secrets Manager name, in place of a generated secret. */
  readonly secret?: string;
  readonly earlyWindowMs: number;
  readonly maxEarly: number;
  /** Absent in a release that version 0.1 built, whose runs have that version's keys. */
  readonly keys?: KeyTemplates;
  /** Absent unless it has a credential for GitHub. */
  readonly github?: GitHubSettings;
  /**
   * The rest is for the generic sources, and `keyField` for EventBridge too.
   * Fields are dotted paths, and headers are in lower case.
   */
  readonly keyField?: string;
  readonly timeField?: string;
  readonly eventField?: string;
  readonly idField?: string;
  readonly idHeader?: string;
  readonly signatureHeader?: string;
  readonly header?: string;
}

export type Scalar = string | number | boolean | null;

export type Pattern = Scalar | readonly Scalar[] | { readonly prefix: string } | { readonly not: Pattern };

export interface Condition {
  readonly webhook: string;
  readonly events: readonly string[];
  readonly match: Readonly<Record<string, Pattern>>;
}

export const CONCURRENCIES = ["allow", "queue", "replace", "skip"] as const;
export type Concurrency = (typeof CONCURRENCIES)[number];

export const CALLBACK_NAMES = ["onSuccess", "onFailure"] as const;
export type CallbackName = (typeof CALLBACK_NAMES)[number];

export interface InputField {
  readonly name: string;
  readonly type: string | null;
  readonly required: boolean;
  readonly description: string | null;
}

export interface WorkflowSpec {
  readonly id: string;
  /** Earlier ids, whose runs count as this workflow's. */
  readonly formerly?: readonly string[];
  readonly team?: string;
  readonly on: readonly Condition[];
  readonly cancelOn: readonly Condition[];
  readonly hasInput: boolean;
  /** Only for people to read. Absent if the schema cannot describe itself. */
  readonly inputFields?: readonly InputField[];
  readonly inputKey?: string;
  readonly cron?: { readonly schedule: string; readonly timezone: string };
  /** Absent unless the author chose: the default depends on whether a run has a key. */
  readonly concurrency?: Concurrency;
  readonly timeoutMs?: number;
  readonly maxConsecutiveFailures?: number;
  readonly callbacks: readonly CallbackName[];
  readonly report?: readonly ReportSpec[];
  /** In order of definition, so a task comes after those in its `after` and `teardownOf`. */
  readonly tasks: readonly TaskSpec[];
}

export const TRIGGER_RULES = [
  "all_success",
  "all_failed",
  "all_done",
  "all_done_min_one_success",
  "all_skipped",
  "one_success",
  "one_failed",
  "one_done",
  "none_failed",
  "none_failed_min_one_success",
  "none_skipped",
  "always",
] as const;

export type TriggerRule = (typeof TRIGGER_RULES)[number];

interface BaseTaskSpec {
  readonly id: string;
  readonly after: readonly string[];
  readonly rule: TriggerRule;
  readonly retries: number;
  readonly retryDelayMs: number;
  readonly cancelOn: readonly Condition[];
  readonly cancelState: "failed" | "skipped";
  readonly interruptible: boolean;
  /** Its failure does not fail the run. */
  readonly allowFailure: boolean;
  readonly teardownOf?: string;
  /** A teardown that runs only if its run is not going to succeed. */
  readonly isRollback?: true;
  /** For a teardown: how long its setup's work stays up once its run has ended. */
  readonly keepForMs?: number;
  /** The name of its limit. */
  readonly limit?: string;
  readonly each?: { readonly maxParallel: number };
}

export interface FunctionSpec extends BaseTaskSpec {
  readonly kind: "task";
  readonly timeoutMs: number;
  readonly stopGraceMs: number;
}

export interface SleepSpec extends BaseTaskSpec {
  readonly kind: "sleep";
  readonly forMs: number;
  readonly timeoutMs?: number;
}

export interface WaitSpec extends BaseTaskSpec {
  readonly kind: "wait";
  readonly for: readonly Condition[];
  /** Whether the wait has its own `key(ctx)`. */
  readonly hasKey: boolean;
  readonly timeoutMs: number;
  readonly timeoutState: "failed" | "skipped";
}

export interface ApprovalSpec extends BaseTaskSpec {
  readonly kind: "approval";
  readonly hasMessage: boolean;
  readonly timeoutMs: number;
  readonly timeoutState: "failed" | "skipped";
}

export interface CallSpec extends BaseTaskSpec {
  readonly kind: "call";
  /** The id of the child's workflow. */
  readonly workflow: string;
  /** Whether code must run first: the task's `input`, or the child's schema. */
  readonly hasInput: boolean;
  /** The child's task whose output is this one's. */
  readonly returns?: string;
  readonly timeoutMs?: number;
}

export interface DeferSpec extends BaseTaskSpec {
  readonly kind: "defer";
  readonly trigger: {
    readonly name: string;
    /** It has no `start` and no `onKill`, so there is no job of Belay's to stop. */
    readonly onlyWatches?: true;
    readonly hasFind: boolean;
    readonly hasCleanup: boolean;
    readonly idempotentForMs?: number;
  };
  readonly timeoutMs: number;
  readonly everyMs: number;
  readonly onKillTimeoutMs: number;
  readonly stopDeadlineMs: number;
}

export interface ContainerSpec extends BaseTaskSpec {
  readonly kind: "container";
  /** A hash of the workflow's and task's ids and of `definition`. It names the task definition's family. */
  readonly hash: string;
  readonly definition: ContainerDefinition;
  readonly hasEnv: boolean;
  readonly hasOutputSchema: boolean;
  /** How many outputs an attempt may post. A release that was built before there was a limit has none. */
  readonly maxOutputs?: number;
  readonly timeoutMs: number;
  readonly stopDeadlineMs: number;
}

/** What is fixed in a task definition, as opposed to given at each launch. */
export interface ContainerDefinition {
  readonly image: string;
  readonly entrypoint?: readonly string[];
  readonly command?: readonly string[];
  readonly localCommand?: readonly string[];
  /** Environment variable to the name of one of the app's secrets. */
  readonly secrets: Readonly<Record<string, string>>;
  /** In ECS's units: 1,024 to a vCPU, and MiB. */
  readonly cpu: number;
  readonly memory: number;
  readonly stopGraceMs: number;
}

export type TaskSpec = FunctionSpec | SleepSpec | WaitSpec | ApprovalSpec | CallSpec | DeferSpec | ContainerSpec;

export type TaskKind = TaskSpec["kind"];

export function findWorkflow(manifest: Manifest, id: string): WorkflowSpec | undefined {
  return manifest.workflows.find((workflow) => workflow.id === id);
}

/** The workflow that the runs of `id` count as: the one of that id, or the one that formerly had it. */
export function findHeir(manifest: Manifest, id: string): WorkflowSpec | undefined {
  return manifest.workflows.find((workflow) => namesOf(workflow).includes(id));
}

export function namesOf({ id, formerly = [] }: Pick<WorkflowSpec, "id" | "formerly">): string[] {
  return [id, ...formerly];
}

export function findSource(app: Pick<Manifest, "sources">, name: string): Source | undefined {
  return app.sources.find((source) => source.name === name);
}

export function findLimit(app: Pick<Manifest, "limits">, name: string): LimitSpec | undefined {
  return app.limits?.find((limit) => limit.name === name);
}
