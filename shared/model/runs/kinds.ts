/** How an attempt of each kind is carried out. A new kind of task does not compile until it has a row here. */
import type { Condition, TaskKind, TaskSpec } from "../app/manifest.ts";
import { assert } from "../assert.ts";
import type { TaskState } from "../states.ts";
import type { Attempt, AttemptKind, AttemptRef, Ending } from "./attempt.ts";
import { CALLBACK, type Unit } from "./cell.ts";

/** The function that a worker calls for an attempt. Without limits of its own, it gets the engine's. */
export interface Code {
  readonly call: "run" | "each" | "key" | "message" | "input" | "callback";
  readonly timeoutMs?: number;
  readonly graceMs?: number;
}

/** An attempt that holds no compute, and ends when a delivery, a person, a child or its time does. */
export interface Waiting {
  /** Empty if only time ends it. */
  readonly conditions: readonly Condition[];
  readonly lengthMs: number;
  readonly whenTimeIsUp: Ending;
  readonly asksPerson?: true;
  /** The workflow that it runs meanwhile, and that one's task whose output it takes. */
  readonly child?: { readonly workflow: string; readonly returns?: string };
}

/** Ten years, for an attempt with no timeout. */
export const NO_DEADLINE_MS = 3_650 * 86_400_000;

interface Row<Spec> {
  /** Its work runs elsewhere. Pollers visit it, and it outlives any one of them. */
  readonly isRemote: boolean;
  /** Its code only computes a value, so an attempt that lost its worker can safely be tried again. */
  readonly onlyComputes: boolean;
  /** Whether an attempt that has ended got far enough to need its teardown. */
  hasBegun(attempt: Attempt): boolean;
  code(spec: Spec): Code | undefined;
  waiting(spec: Spec): Waiting | undefined;
  /** What an operator sees of an attempt that has not ended, and is neither stopping nor waiting. */
  stateAtWork(attempt: Attempt): TaskState;
  /** What it leaks as, if its work is not seen to stop. */
  leakKind(attempt: Attempt): "job" | "start_unknown" | "process";
}

type SpecOf<Kind> = Kind extends TaskKind ? Extract<TaskSpec, { readonly kind: Kind }> : unknown;

type Table = { readonly [Kind in AttemptKind]: Row<SpecOf<Kind>> };

const none = (): undefined => undefined;
const isClaimed = ({ startedAt }: Attempt): boolean => startedAt !== undefined;
const runningOnceClaimed = (attempt: Attempt): TaskState => (isClaimed(attempt) ? "running" : "queued");

const IN_A_PROCESS = {
  isRemote: false,
  hasBegun: isClaimed,
  stateAtWork: runningOnceClaimed,
  leakKind: () => "process" as const,
} as const;
const ELSEWHERE = { isRemote: true, onlyComputes: false, hasBegun: isClaimed, code: none, waiting: none } as const;

const ROWS = {
  task: {
    ...IN_A_PROCESS,
    onlyComputes: false,
    code: (spec) => ({ call: "run", timeoutMs: spec.timeoutMs, graceMs: spec.stopGraceMs }),
    waiting: none,
  },
  sleep: {
    ...IN_A_PROCESS,
    onlyComputes: false,
    code: none,
    waiting: ({ forMs, timeoutMs = forMs }) => ({
      conditions: [],
      lengthMs: Math.min(forMs, timeoutMs),
      whenTimeIsUp:
        timeoutMs < forMs
          ? { state: "failed", reason: "timed_out", error: "Its timeout is shorter than its sleep." }
          : { state: "success" },
    }),
  },
  wait: {
    ...IN_A_PROCESS,
    onlyComputes: true,
    code: (spec) => (spec.hasKey ? { call: "key" } : undefined),
    waiting: (spec) => ({
      conditions: spec.for,
      lengthMs: spec.timeoutMs,
      whenTimeIsUp: {
        state: spec.timeoutState,
        reason: "timed_out",
        error: "No matching delivery came before its timeout.",
      },
    }),
  },
  approval: {
    ...IN_A_PROCESS,
    onlyComputes: true,
    code: (spec) => (spec.hasMessage ? { call: "message" } : undefined),
    waiting: (spec) => ({
      conditions: [],
      asksPerson: true,
      lengthMs: spec.timeoutMs,
      whenTimeIsUp: { state: spec.timeoutState, reason: "timed_out", error: "Nobody decided before its timeout." },
    }),
  },
  call: {
    ...IN_A_PROCESS,
    onlyComputes: true,
    hasBegun: (attempt) => isClaimed(attempt) && attempt.child !== undefined,
    code: (spec) => (spec.hasInput ? { call: "input" } : undefined),
    waiting: ({ workflow, returns, timeoutMs = NO_DEADLINE_MS }) => ({
      conditions: [],
      child: { workflow, returns },
      lengthMs: timeoutMs,
      whenTimeIsUp: { state: "failed", reason: "timed_out" },
    }),
  },
  defer: {
    ...ELSEWHERE,
    stateAtWork: (attempt) => (attempt.trigger?.handle === undefined ? runningOnceClaimed(attempt) : "deferred"),
    leakKind: ({ trigger }) => (trigger?.handle === undefined ? "start_unknown" : "job"),
  },
  container: {
    ...ELSEWHERE,
    stateAtWork: ({ container }) => (container?.taskArn ? "running" : "queued"),
    leakKind: () => "job",
  },
  each: { ...IN_A_PROCESS, onlyComputes: true, code: () => ({ call: "each" }), waiting: none },
  callback: { ...IN_A_PROCESS, onlyComputes: false, code: () => ({ call: "callback" }), waiting: none },
} satisfies Table;

export const KINDS: Table = ROWS;

/** The tasks whose row says that they are remote. A poller must know how to visit each. */
export type RemoteSpec = SpecOf<
  { [Kind in TaskKind]: (typeof ROWS)[Kind]["isRemote"] extends true ? Kind : never }[TaskKind]
>;

export const ATTEMPT_KINDS = Object.keys(KINDS) as AttemptKind[];

/** `spec` is undefined for the callback, which is no task. */
export function attemptKindOf(spec: TaskSpec | undefined, unit: Unit): AttemptKind {
  if (unit.task === CALLBACK) return "callback";
  assert(spec, "a task with an attempt is in its run's release");
  return spec.each && unit.item === undefined ? "each" : spec.kind;
}

/** The compiler cannot tell that a kind's row and its spec belong together, so this checks it. */
function rowOf(kind: AttemptKind, spec: TaskSpec | undefined): Row<unknown> {
  assert(kind === spec?.kind || kind === "each" || kind === "callback", "an attempt is of its task's kind");
  return KINDS[kind];
}

export function codeOf(kind: AttemptKind, spec: TaskSpec | undefined): Code | undefined {
  return rowOf(kind, spec).code(spec);
}

export function waitingOf(kind: AttemptKind, spec: TaskSpec | undefined): Waiting | undefined {
  return rowOf(kind, spec).waiting(spec);
}

/** Such a task builds nothing and costs nothing, so it has no limit to take and nothing to keep. */
export function onlyWaits(spec: TaskSpec): boolean {
  const waiting = waitingOf(spec.kind, spec);
  return waiting !== undefined && !waiting.child;
}

/** The deliveries that can resume this task. */
export function waitsFor(spec: TaskSpec | undefined): readonly Condition[] {
  return (spec && waitingOf(spec.kind, spec)?.conditions) ?? [];
}

export function isRemote({ kind }: Pick<AttemptRef, "kind">): boolean {
  return KINDS[kind].isRemote;
}

export function isRemoteSpec(spec: TaskSpec): spec is RemoteSpec {
  return isRemote(spec);
}

/** Some attempts, such as a sleep's, run no code. The run's next step opens it, and no executor is told. */
export function opensItself(kind: AttemptKind, spec: TaskSpec | undefined): boolean {
  return !KINDS[kind].isRemote && !codeOf(kind, spec);
}
