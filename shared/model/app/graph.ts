import { assert } from "../assert.ts";
import type { TaskSpec, WorkflowSpec } from "./manifest.ts";

/** A workflow's tasks with their edges looked up. A teardown counts as downstream of its setup. */
export interface Graph {
  readonly tasks: ReadonlyMap<string, TaskSpec>;
  readonly children: ReadonlyMap<string, readonly string[]>;
  /** For each teardown, every task that must end before it starts. */
  readonly scopes: ReadonlyMap<string, readonly string[]>;
  /** For each setup, its teardowns. */
  readonly teardowns: ReadonlyMap<string, readonly string[]>;
  /** The teardown that has `keepFor`, with its setup. */
  readonly kept?: { readonly setup: string; readonly teardown: string };
}

type Tasks = Pick<WorkflowSpec, "tasks">;

const graphs = new WeakMap<Tasks, Graph>();

export function graphOf(workflow: Tasks): Graph {
  const graph = graphs.get(workflow) ?? buildGraph(workflow.tasks);
  graphs.set(workflow, graph);
  return graph;
}

/** For an id that came from the workflow's own run. A name that a person gave is looked up in `graphOf(…).tasks`. */
export function taskOf(workflow: Tasks, id: string): TaskSpec {
  const spec = graphOf(workflow).tasks.get(id);
  assert(spec, "a task with an attempt is in its run's release");
  return spec;
}

export function keptOf(workflow: Tasks): Graph["kept"] {
  return graphOf(workflow).kept;
}

function buildGraph(specs: readonly TaskSpec[]): Graph {
  const tasks = new Map(specs.map((task) => [task.id, task]));
  const children = new Map<string, string[]>(specs.map((task) => [task.id, []]));
  for (const task of specs) for (const parent of parentsOf(task)) children.get(parent)?.push(task.id);

  const edges = { tasks, children };
  const scopes = new Map<string, string[]>();
  const teardowns = new Map<string, string[]>();
  let kept: Graph["kept"];
  for (const task of specs) {
    if (task.teardownOf === undefined) continue;
    teardowns.set(task.teardownOf, [...(teardowns.get(task.teardownOf) ?? []), task.id]);
    if (task.keepForMs !== undefined) kept = { setup: task.teardownOf, teardown: task.id };
    const scope = task.isRollback
      ? scopeOfRollback(edges, task.teardownOf)
      : scopeOfTeardown(edges, task, task.teardownOf);
    scopes.set(task.id, [...new Set([...parentsOf(task), ...scope])]);
  }
  return { tasks, children, scopes, teardowns, kept };
}

type Edges = Pick<Graph, "tasks" | "children">;

function scopeOfTeardown(edges: Edges, { id }: TaskSpec, setup: string): string[] {
  const covered = downstreamOf(edges, setup);
  const later = downstreamOf(edges, id);
  const comesFirst = ({ teardownOf, isRollback, keepForMs }: TaskSpec): boolean => {
    if (teardownOf === undefined) return true;
    // Of the other teardowns, only nested ones and rollbacks come first: two of one setup would wait for each other.
    return keepForMs === undefined && (covered.has(teardownOf) || (teardownOf === setup && isRollback === true));
  };
  return [...covered].filter((other) => !later.has(other) && comesFirst(edges.tasks.get(other) as TaskSpec));
}

/**
 * A rollback waits until it is known how the run's work went, and for the rollbacks of later tasks. It does not wait for
 * a teardown or for what follows one, unless its own task does.
 */
function scopeOfRollback(edges: Edges, setup: string): string[] {
  const specs = [...edges.tasks.values()];
  const earlier = ancestorsOf(edges, [setup]);
  const teardowns = specs
    .filter(({ id, teardownOf }) => teardownOf !== undefined && !earlier.has(id))
    .map(({ id }) => id);
  const following = downstreamOf(edges, ...teardowns);
  const isWork = (id: string): boolean => !following.has(id) && edges.tasks.get(id)?.teardownOf === undefined;
  const covered = downstreamOf(edges, setup);
  const isNested = ({ isRollback, teardownOf = "" }: TaskSpec): boolean =>
    isRollback === true && covered.has(teardownOf) && isWork(teardownOf);
  return specs.filter((spec) => isWork(spec.id) || isNested(spec)).map(({ id }) => id);
}

function parentsOf(task: TaskSpec): readonly string[] {
  return task.teardownOf === undefined ? task.after : [task.teardownOf, ...task.after];
}

function reachable(starts: readonly string[], next: (id: string) => readonly string[]): Set<string> {
  const found = new Set(starts.flatMap(next));
  for (const id of found) for (const further of next(id)) found.add(further);
  return found;
}

export function downstreamOf(graph: Pick<Graph, "children">, ...ids: readonly string[]): Set<string> {
  return reachable(ids, (from) => graph.children.get(from) ?? []);
}

/** The tasks that any of these is downstream of. */
export function ancestorsOf({ tasks }: Pick<Graph, "tasks">, ids: readonly string[]): Set<string> {
  return reachable(ids, (from) => parentsOf(tasks.get(from) as TaskSpec));
}

function awaitedBy(graph: Graph, id: string): readonly string[] {
  return graph.scopes.get(id) ?? graph.tasks.get(id)?.after ?? [];
}

/** The tasks whose outputs this one may read. For a teardown, that includes its scope. The search stops short of `isLeftOut`. */
export function upstreamOf(graph: Graph, id: string, isLeftOut = (_id: string): boolean => false): Set<string> {
  return reachable([id], (from) => awaitedBy(graph, from).filter((task) => !isLeftOut(task)));
}

/** Tasks that each wait for the next, the last being the first again. Only teardowns can close such a loop. */
export function findCycle(graph: Graph): string[] | undefined {
  for (const teardown of graph.scopes.keys()) {
    const cycle = cycleFrom(teardown, (id) => awaitedBy(graph, id));
    if (cycle) return cycle;
  }
  return undefined;
}

/** The shortest way from `start` back to it, with `start` at both ends. */
export function cycleFrom(start: string, next: (id: string) => readonly string[]): string[] | undefined {
  const paths = new Map([[start, [start]]]);
  for (const [id, path] of paths) {
    for (const further of next(id)) {
      if (further === start) return [...path, further];
      if (!paths.has(further)) paths.set(further, [...path, further]);
    }
  }
  return undefined;
}
