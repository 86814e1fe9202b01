/** What the outside world did and saw. The checks judge by this, and the engine cannot write to it. */

import type { CallbackName, Release, TaskSpec, WorkflowSpec } from "../../shared/model/app/manifest.ts";
import type { CallbackFacts, TaskFacts } from "../../shared/model/runs/calls.ts";
import type { Invocation } from "./invocation.ts";
import { firstName } from "./naming.ts";
import { Told } from "./told.ts";
import type { EventName } from "./workflows.ts";

export const NEVER = Number.POSITIVE_INFINITY;

/** An outsider knows a receipt time only to lie between its first request and the first answer. */
export interface Position {
  readonly sentAt?: number;
  earliest: number;
  latest: number;
  /** In true time. A scheduled run has none. */
  readonly firstTriedAt?: number;
  /** For a push: the one just before it and the one just after it, once they have been sent. */
  follows?: Delivery;
  precedes?: Delivery;
}

/** A request that its sender repeats until it is acknowledged. */
export interface Request extends Position {
  readonly id: string;
  readonly key?: string;
  readonly firstTriedAt: number;
  acknowledgedAt: number;
  /** The greatest skew among the clocks that may have dated it. */
  furthestAhead: number;
}

export interface Delivery extends Request {
  readonly webhook: string;
  readonly event: EventName;
  /** The releases of the functions that received it, up to the first 2xx, and in all. */
  readonly firstReleases: Release[];
  readonly releases: Release[];
  /** The releases of the functions that answered it, at any time, or a replay of it. */
  readonly answeredBy: Release[];
  readonly isAboutBoth?: true;
  readonly project?: { readonly id: string; readonly name: string };
  readonly commits?: { readonly before: string; readonly after: string };
  /** The rest is for GitHub's deliveries. This is the head of its pull request. */
  readonly sha?: string;
  /** GitHub has tried to deliver it, so an App can ask for it again. */
  isListed?: true;
  /** The same close as Belay may store it, from when GitHub has shown the pull request as closed. */
  recoveredAs?: Delivery;
  readonly isRecovered?: true;
}

export interface ManualStart extends Request {
  readonly workflow: string;
}

export interface Command {
  readonly kind:
    | "cancel"
    | "force"
    | "clear"
    | "mark"
    | "retry leak"
    | "upgrade"
    | "resolve"
    | "drop"
    | "approve"
    | "reject";
  /** Who decides an approval. No two decisions have the same. */
  readonly actor?: string;
  /** The id of the resource that a drop names. */
  readonly resource?: string;
  /** A clear without one is a retry. */
  readonly task?: string;
  readonly item?: number;
  /** For one of the clears that a retry stands for: the tasks of them all. */
  readonly alongside?: readonly string[];
  /** A clear that overrules the cancels before it. */
  readonly force?: boolean;
  /** The release to which an upgrade, or a clear with `latest`, moves the run. */
  release?: string;
  readonly issuedAt: number;
  /** After this it cannot take effect any more. */
  overAt: number;
  outcome: "unknown" | "done" | "refused";
  /** The release of the function that served it. */
  servedBy?: Release;
}

export interface SeenRun {
  readonly id: string;
  /** The first name of its workflow, and what it is about. */
  readonly workflow: string;
  readonly key?: string;
  /** The same two as the engine spells them. */
  readonly spelled: { readonly workflow: string; readonly key?: string };
  readonly delivery?: Delivery;
  readonly position: Position;
  /** For a child: the attempt that called it. */
  readonly caller?: SeenAttempt;
  readonly commands: Command[];
  readonly work: Work[];
  readonly callbacks: { readonly name: CallbackName; readonly facts: CallbackFacts; readonly at: number }[];
  /** The one part that comes from the engine's records. */
  readonly told: Told;
}

export interface SeenAttempt {
  readonly run: SeenRun;
  readonly facts: TaskFacts;
  readonly workflow: WorkflowSpec;
  readonly spec: TaskSpec;
  readonly firstSeenAt: number;
  /** Calls of its trigger's `start`. */
  starts: number;
  child?: SeenRun;
  /** What its code said about retries when it failed. */
  advice?: { readonly final: boolean; readonly waitMs: number };
  /** What its polls have said by throwing, and the function that heard each. */
  readonly pollAdvice: { readonly at: number; readonly waitMs?: number; readonly to: Invocation }[];
  readonly work: Work[];
  readonly kills: Kill[];
  readonly polls: { readonly at: number; endedAt: number }[];
}

/** A function's code, a remote job, a container's command or a child run. */
export interface Work {
  readonly kind: "code" | "job" | "command" | "child";
  readonly attempt: SeenAttempt;
  /** The invocation that set it going: a worker, a poller or the gate. */
  readonly host: Invocation;
  readonly startedAt: number;
  askedToStopAt: number;
  endedAt: number;
  succeeded: boolean;
}

export interface Kill {
  readonly host: Invocation;
  readonly at: number;
  outcome: "running" | "returned" | "threw" | "cut short";
}

export class History {
  readonly deliveries: Delivery[] = [];
  readonly starts: ManualStart[] = [];
  readonly releases: Release[] = [];
  /** When a function first stored each release, by its id. One that is replaced at once may never be stored. */
  readonly storedAt = new Map<string, number>();
  /** The calls of `onLeak` that have ended, and the invocation that made each. */
  readonly leakCalls: { readonly leakId: string; readonly returned: boolean; readonly by: Invocation }[] = [];
  readonly runs = new Map<string, SeenRun>();
  readonly attempts = new Map<string, SeenAttempt>();

  /** For each release that a function has run with: how many are at work, and when the last one ended. */
  readonly #functions = new Map<Release, { atWork: number; endedAt: number }>();

  /** Gives the function to call, with the time, when the invocation ends. */
  noteServing(release: Release): (now: number) => void {
    const functions = this.#functions.get(release) ?? { atWork: 0, endedAt: 0 };
    this.#functions.set(release, functions);
    functions.atWork++;
    return (now) => {
      functions.atWork--;
      functions.endedAt = now;
    };
  }

  /** The releases that some function has taken for the deployed one since then. */
  releasesServingSince(since: number): Release[] {
    return [...this.#functions].flatMap(([release, { atWork, endedAt }]) =>
      atWork || endedAt >= since ? release : [],
    );
  }

  /** `cause` is the id of a delivery or a manual start, or the time of a tick. */
  addRun(run: Pick<SeenRun, "id" | "workflow" | "key">, cause: string | number): void {
    const delivery = this.deliveries.find(({ id }) => id === cause);
    const position = delivery ??
      this.starts.find(({ id }) => id === cause) ?? { earliest: Number(cause), latest: NEVER };
    const told = new Told(this.releases);
    const [workflow, key] = [firstName(run.workflow), (delivery ?? this.starts.find(({ id }) => id === cause))?.key];
    this.runs.set(run.id, {
      id: run.id,
      workflow,
      key,
      spelled: run,
      delivery,
      position,
      told,
      commands: [],
      work: [],
      callbacks: [],
    });
  }

  addChild(id: string, workflow: string, caller: SeenAttempt): void {
    const { key, spelled, position } = caller.run;
    const [told, lists] = [new Told(this.releases), { commands: [], work: [], callbacks: [] }];
    caller.child = { id, workflow, key, spelled: { workflow, key: spelled.key }, position, caller, told, ...lists };
    this.runs.set(id, caller.child);
  }

  /** Whether any code has been called for this attempt. */
  hasSeen(run: SeenRun, { taskId, item, attempt }: Pick<TaskFacts, "taskId" | "item" | "attempt">): boolean {
    return [...this.attempts.values()].some(
      ({ run: its, facts }) =>
        its === run && facts.taskId === taskId && facts.item === item && facts.attempt === attempt,
    );
  }

  run(id: string): SeenRun {
    return this.runs.get(id) as SeenRun;
  }
}

export function nameOf({ run, facts }: SeenAttempt): string {
  return `${run.id}/${facts.taskId}${facts.item === undefined ? "" : `[${facts.item}]`}#${facts.attempt}`;
}

/** The attempt, and those of its child and of that child's children. */
export function withDescendants(history: History, attempt: SeenAttempt): SeenAttempt[] {
  const below = attempt.child ? [...history.attempts.values()].filter(({ run }) => run === attempt.child) : [];
  return [attempt, ...below.flatMap((one) => withDescendants(history, one))];
}

/** A teardown, or any task of a teardown's child. */
export function isCleanup({ spec, run }: SeenAttempt): boolean {
  return spec.teardownOf !== undefined || (run.caller !== undefined && isCleanup(run.caller));
}
