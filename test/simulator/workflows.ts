/** Generated apps: small graphs with every kind of task, on few events and keys so that things collide. */

import { findCycle, graphOf } from "../../shared/model/app/graph.ts";
import {
  type Condition,
  type Release,
  type Source,
  type TaskKind,
  type TaskSpec,
  TRIGGER_RULES,
  type WorkflowSpec,
} from "../../shared/model/app/manifest.ts";
import { LIMITS } from "../../shared/model/limits.ts";
import type { Dice } from "./dice.ts";
import { changeKeeping, loads, mayDeadlockOldRuns, withLimits, withLimitsInUse, withResource } from "./keeping.ts";
import { isLoad, LOAD, tasksOf } from "./loads.ts";
import { chooseNaming, hasOwnKeys, type Naming, withNewNames } from "./naming.ts";
import { withGitHub } from "./pulls.ts";
import type { Load } from "./stack.ts";
import { DAY, HOUR, MINUTE, SECOND } from "./timing.ts";

export const WEBHOOKS = ["hook", "other"] as const;
export const KEYS = ["web#a", "web#b"] as const;
export const EARLY_WINDOW = 10 * SECOND;

const [CHILD, GRANDCHILD] = ["child", "grandchild"];

export const isCalled = ({ id }: WorkflowSpec): boolean => id === CHILD || id === GRANDCHILD;

/**
 * `swap` starts a run and cancels the earlier ones. `push` cancels tasks, and `ping` resumes waits.
 * `noise` is a ping whose payload no wait wants. `load` starts the workflow that keeps the stack busy.
 */
export type EventName = "open" | "close" | "swap" | "push" | "ping" | "noise" | "load";

/** What a seed concentrates on. */
export interface Theme {
  readonly kinds: Readonly<Record<TaskKind, number>>;
  /** `fast path` has no sweeper and no faults but slow calls. In `long lived`, runs outlast the retention. */
  readonly mode: "usual" | "fast path" | "cron" | "long lived";
  readonly load: Load;
  readonly naming: Naming;
  /** Whether any fault strikes. Without any, stops must also be prompt. */
  readonly hasFaults: boolean;
  /** Whether its workflows keep resources. */
  readonly keeps: boolean;
  readonly hasLimits: boolean;
  /** Whether they have approvals, rollbacks, calls and triggers that only watch. */
  readonly hasPipelines: boolean;
  /** Set while the child is generated: the workflow that its own calls run. */
  readonly callee?: string;
}

export const isKeeping = ({ keeps, hasLimits }: Theme): boolean => keeps || hasLimits;

/** A time that outlasts the calm, where the mode can afford one. */
function longIn({ mode }: Theme): number {
  return { usual: HOUR, "fast path": 10 * MINUTE, cron: MINUTE, "long lived": 9 * DAY }[mode];
}

/** A close from GitHub has that sender's own name. */
const on = (...events: EventName[]): Condition[] => [
  { webhook: "hook", events, match: { isNoise: false } },
  ...(events.includes("close") ? [{ webhook: "hook", events: ["pull_request"], match: { action: "closed" } }] : []),
];

/** What a wait's own `key` function gives. */
export function waitKeyOf(executorId: string): string {
  return executorId < "8" ? KEYS[0] : KEYS[1];
}

export function chooseTheme(dice: Dice, load: Load): Theme {
  const weight = (): number => dice.pick([0, 1, 1, 4]);
  const modes = { usual: 16, "fast path": 2, cron: 1, "long lived": 1 };
  const mode = load === "none" ? dice.weighted(modes) : "usual";
  const keeping = dice.weighted({ neither: mode === "long lived" ? 4 : 12, resources: 3, limits: 2, both: 3 });
  const sleep = mode === "long lived" ? 5 : dice.pick([0, 1]);
  const naming = mode === "usual" && load === "none" ? chooseNaming(dice) : "plain";
  const hasPipelines = naming === "plain" && load === "none" && dice.chance(0.45);
  return {
    kinds: {
      task: 1 + weight(),
      defer: weight() + (load === "none" ? 0 : 2),
      container: weight(),
      wait: weight(),
      sleep,
      approval: hasPipelines ? dice.pick([0, 2, 4]) : 0,
      call: hasPipelines ? dice.pick([0, 2, 5]) : 0,
    },
    hasPipelines,
    mode,
    naming,
    load,
    hasFaults: dice.chance(load === "none" ? 0.95 : 0.35),
    keeps: keeping === "resources" || keeping === "both" || (naming === "github" && dice.chance(0.5)),
    hasLimits: keeping === "limits" || keeping === "both",
  };
}

function ownOptions(dice: Dice, theme: Theme, kind: TaskKind, id: string, isCleanup: boolean) {
  const long = longIn(theme);
  const timeoutMs = dice.pick([8 * SECOND, 40 * SECOND, 40 * SECOND, 4 * MINUTE]);
  const stopDeadlineMs = dice.pick([30 * SECOND, MINUTE]);
  switch (kind) {
    case "task":
      return { kind, timeoutMs: dice.pick([6 * SECOND, 25 * SECOND]), stopGraceMs: dice.pick([500, 3 * SECOND]) };
    case "sleep":
      return { kind, forMs: dice.pick([2 * SECOND, 15 * SECOND, long, long]) };
    case "wait":
      return {
        kind,
        for: dice.chance(0.25) ? on("ping", "close", "open") : on("ping"),
        hasKey: hasOwnKeys(theme.naming) && dice.chance(0.2),
        timeoutMs: dice.pick([3 * SECOND, 10 * SECOND, long, long]),
        timeoutState: dice.pick(["failed", "skipped"] as const),
      };
    case "approval":
      return {
        kind,
        hasMessage: dice.chance(0.5),
        timeoutMs: dice.pick([3 * SECOND, long, long]),
        timeoutState: dice.pick(["failed", "skipped"] as const),
      };
    case "call":
      return {
        kind,
        workflow: theme.callee ?? CHILD,
        hasInput: dice.chance(0.5),
        returns: "t0",
        timeoutMs: dice.pick([undefined, undefined, timeoutMs]),
      };
    case "defer": {
      const idempotentForMs = dice.chance(0.3) ? dice.pick([20 * SECOND, HOUR]) : undefined;
      const trigger =
        theme.hasPipelines && !isCleanup && dice.chance(0.3)
          ? ({ name: "watch", onlyWatches: true, hasFind: false, hasCleanup: false } as const)
          : { name: "job", hasFind: dice.chance(0.4), hasCleanup: dice.chance(0.4), idempotentForMs };
      const everyMs = timeoutMs > MINUTE ? 30 * SECOND : dice.pick([4 * SECOND, 10 * SECOND]);
      return { kind, trigger, timeoutMs, everyMs, onKillTimeoutMs: 6 * SECOND, stopDeadlineMs };
    }
    case "container": {
      const definition = { image: "image", secrets: {}, cpu: 256, memory: 512, stopGraceMs: 4 * SECOND };
      return {
        kind,
        hash: id,
        definition,
        hasEnv: true,
        hasOutputSchema: dice.chance(0.3),
        maxOutputs: LIMITS.containerOutputs,
        timeoutMs,
        stopDeadlineMs,
      };
    }
  }
}

function generateTask(dice: Dice, theme: Theme, id: string, earlier: readonly TaskSpec[], setup?: string): TaskSpec {
  const kind = dice.weighted(setup ? { ...theme.kinds, task: 6, wait: 0, sleep: 0, approval: 0 } : theme.kinds);
  const comesAfter = (task: TaskSpec): boolean =>
    task.id !== setup && dice.chance(setup || task.teardownOf ? 0.15 : 0.55);
  return {
    id,
    after: earlier.filter(comesAfter).map((task) => task.id),
    rule: !setup && dice.chance(0.3) ? dice.pick(TRIGGER_RULES) : "all_success",
    retries: dice.pick([0, 0, 1, 2]),
    retryDelayMs: dice.pick([0, 2 * SECOND]),
    cancelOn: !setup && dice.chance(0.25) ? on("push") : [],
    cancelState: dice.pick(["failed", "skipped"] as const),
    interruptible: kind === "sleep" || kind === "wait" || kind === "approval" || !dice.chance(0.1),
    allowFailure: dice.chance(0.2),
    teardownOf: setup,
    isRollback: (setup !== undefined && theme.hasPipelines && dice.chance(0.5)) || undefined,
    each: dice.chance(0.12) ? { maxParallel: dice.between(1, 2) } : undefined,
    ...ownOptions(dice, theme, kind, id, setup !== undefined),
  };
}

function generateTasks(dice: Dice, theme: Theme): TaskSpec[] {
  const tasks: TaskSpec[] = [];
  for (let n = 0, count = dice.between(1, 4); n < count; n++) {
    tasks.push(generateTask(dice, theme, `t${n}`, tasks));
    if (!dice.chance(0.35)) continue;
    const setup = dice.pick(tasks.filter((task) => !task.teardownOf));
    tasks.push(generateTask(dice, theme, `down${n}`, tasks, setup.id));
  }
  return findCycle(graphOf({ tasks })) ? generateTasks(dice, theme) : tasks;
}

function generateWorkflow(dice: Dice, theme: Theme, id: string): WorkflowSpec {
  return forNaming(dice, theme, {
    id,
    on: on("open", "swap"),
    cancelOn: dice.pick([
      on("close"),
      [...on("close"), { webhook: "other", events: ["close"], match: {} }],
      on("close", "swap"),
      [],
    ]),
    // Its schema makes the key optional.
    hasInput: true,
    inputKey: "{key}",
    cron: theme.mode === "cron" && id === "w0" ? { schedule: "* * * * *", timezone: "UTC" } : undefined,
    concurrency: dice.pick([undefined, undefined, "allow", "queue", "replace", "replace", "skip"] as const),
    timeoutMs: dice.chance(0.12) ? dice.pick([5 * SECOND, 30 * SECOND]) : undefined,
    callbacks: dice.chance(0.6) ? ["onSuccess", "onFailure"] : [],
    tasks: generateTasks(dice, theme),
  });
}

/** A cancel that misses shows only in a run that would go on, so where names are the theme most runs are long. */
function forNaming(dice: Dice, theme: Theme, workflow: WorkflowSpec): WorkflowSpec {
  if (theme.naming === "plain" || dice.chance(theme.naming === "github" ? 0.6 : 0.2)) return workflow;
  const kinds = { task: 0, defer: 0, container: 0, wait: 0, sleep: 1, approval: 0, call: 0 };
  const long = { ...generateTask(dice, { ...theme, kinds }, "long", []), forMs: HOUR, each: undefined };
  return {
    ...workflow,
    cancelOn: workflow.cancelOn.length > 0 ? workflow.cancelOn : on("close"),
    concurrency: theme.naming === "reopens" ? "skip" : workflow.concurrency,
    tasks: [long, ...workflow.tasks],
  };
}

function loadWorkflow(dice: Dice, theme: Theme): WorkflowSpec {
  const plain = { after: [], rule: "all_success", retries: 0, cancelOn: [], interruptible: true, each: undefined };
  const tasks = tasksOf(theme.load, dice, (kind, id, more) => {
    const kinds = { task: 0, defer: 0, container: 0, wait: 0, sleep: 0, approval: 0, call: 0, [kind]: 1 };
    return { ...generateTask(dice, { ...theme, kinds }, id, []), ...plain, ...more } as TaskSpec;
  });
  const cancelOn = dice.chance(0.3) ? on("close") : [];
  return { id: LOAD, on: on("load"), cancelOn, hasInput: false, inputKey: "{key}", callbacks: [], tasks };
}

/** The workflows that calls run. No delivery starts or cancels them. */
function calledWorkflows(dice: Dice, theme: Theme): WorkflowSpec[] {
  if (theme.kinds.call === 0) return [];
  const called = (id: string, call: number): WorkflowSpec => {
    const kinds = { ...theme.kinds, call, wait: theme.kinds.wait + 2 };
    const workflow = generateWorkflow(dice, { ...theme, kinds, callee: GRANDCHILD }, id);
    const tasks = workflow.tasks.slice(0, 3).map((task) => ({ ...task, cancelOn: [] }));
    return { ...workflow, on: [], cancelOn: [], concurrency: "allow", tasks };
  };
  return [called(CHILD, 2), called(GRANDCHILD, 0)];
}

function releaseOf(id: string, workflows: readonly WorkflowSpec[], keyField?: string): Release {
  const source = (name: string): Source => ({
    name,
    kind: "hmacJson",
    keyField,
    earlyWindowMs: EARLY_WINDOW,
    maxEarly: 1_000,
  });
  return {
    id,
    bundle: id,
    manifest: { format: 2, sources: WEBHOOKS.map(source), workflows, secrets: [], hasOnLeak: true },
  };
}

export function firstRelease(dice: Dice, theme: Theme): Release {
  const ids = dice.chance(theme.naming === "workflow comes or goes" ? 0.7 : 0.2) ? ["w0", "w1"] : ["w0"];
  const workflows = ids.map((id) => {
    const workflow = generateWorkflow(dice, theme, id);
    const teardownOf = (setup: string): TaskSpec => generateTask(dice, theme, "kept", workflow.tasks, setup);
    return theme.keeps ? withResource(dice, workflow, longIn(theme), teardownOf) : workflow;
  });
  const release = releaseOf(
    dice.token(),
    theme.load === "none" ? [...workflows, ...calledWorkflows(dice, theme)] : [...workflows, loadWorkflow(dice, theme)],
    theme.naming === "changed keying" ? "first" : undefined,
  );
  const manifest = theme.naming === "github" ? withGitHub(dice, release.manifest) : release.manifest;
  return { ...release, manifest: theme.hasLimits ? withLimits(dice, manifest) : manifest };
}

/** The same workflows, with a task added, the last one deleted, another cancel condition, or other resources or limits. */
export function nextRelease(dice: Dice, theme: Theme, releases: readonly Release[]): Release {
  const { manifest } = releases.at(-1) as Release;
  const edit = (workflow: WorkflowSpec): WorkflowSpec => {
    if (isLoad(workflow) || isCalled(workflow)) return workflow;
    const { tasks, cancelOn } = workflow;
    const added = [...tasks, generateTask(dice, theme, `new${dice.between(0, 9999)}`, tasks)];
    return dice.pick([
      workflow,
      { ...workflow, tasks: findCycle(graphOf({ tasks: added })) ? tasks : added },
      { ...workflow, tasks: tasks.length > 1 ? tasks.slice(0, -1) : tasks },
      { ...workflow, cancelOn: cancelOn.length > 0 ? [] : on("close") },
    ]);
  };
  const edited =
    isKeeping(theme) && dice.chance(0.75)
      ? changeKeeping(dice, manifest, (releases[0] as Release).manifest)
      : { ...manifest, workflows: manifest.workflows.map(edit) };
  const id = dice.token();
  const next = { id, bundle: id, manifest: loads(edited) && !mayDeadlockOldRuns(edited, releases) ? edited : manifest };
  const named =
    releases.length > 1 ? next : withNewNames(theme.naming, next, () => generateWorkflow(dice, theme, "w1"));
  return { ...named, manifest: withLimitsInUse(named.manifest) };
}

/** With no cron, and with no round of reconciling in the time that is left, so that the system can come to rest. */
export function withoutSchedules(dice: Dice, { manifest }: Release): Release {
  const id = dice.token();
  const workflows = manifest.workflows.map((workflow) => ({ ...workflow, cron: undefined }));
  const sources = manifest.sources.map((source) =>
    source.github ? { ...source, github: { ...source.github, reconcileEveryMs: 1_000 * DAY } } : source,
  );
  return { id, bundle: id, manifest: { ...manifest, workflows, sources } };
}
