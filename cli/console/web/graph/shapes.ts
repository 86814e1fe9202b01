import type { TaskShape } from "../../../../shared/model/api/views.ts";
import { downstreamOf } from "../../../../shared/model/app/graph.ts";

/** One box: a task, or many that have the same kind and the same neighbours. It has the id of its first task. */
export interface Box {
  readonly id: string;
  readonly tasks: readonly string[];
}

export interface Link {
  readonly from: string;
  readonly to: string;
  readonly teardown: boolean;
  /** The columns that it must span at least. */
  readonly length: number;
  /** About how many it will span. */
  readonly span: number;
}

export interface Shapes {
  readonly boxes: readonly Box[];
  readonly links: readonly Link[];
}

const SMALLEST_GROUP = 7;

/** Layout time grows with the boxes plus the columns that links cross. Past this, it would stall the page. */
const BUDGET = 1_000;

function append<T>(lists: Map<string, T[]>, key: string, value: T): void {
  const list = lists.get(key);
  if (list) list.push(value);
  else lists.set(key, [value]);
}

export function parentsOf(task: TaskShape): string[] {
  return [...new Set(task.teardownOf === null ? task.after : [task.teardownOf, ...task.after])];
}

/** Tasks come in order of definition, so each comes after its parents. */
export function shapesOf(tasks: readonly TaskShape[]): Shapes {
  const children = new Map<string, string[]>();
  const depths = new Map<string, number>();
  const depthOf = (id: string): number => depths.get(id) ?? 0;
  for (const task of tasks) {
    for (const parent of parentsOf(task)) append(children, parent, task.id);
    depths.set(task.id, Math.max(-1, ...parentsOf(task).map(depthOf)) + 1);
  }
  const teardowns = new Set(tasks.filter((task) => task.teardownOf !== null).map((task) => task.id));

  /** A teardown is drawn after all the work that it waits for. */
  function lengthToTeardown(setup: string, teardown: string): number {
    const later = downstreamOf({ children }, teardown).add(teardown);
    const scope = [...downstreamOf({ children }, setup)].filter((id) => !later.has(id) && !teardowns.has(id));
    return Math.max(depthOf(setup), ...scope.map(depthOf)) - depthOf(setup) + 1;
  }

  const boxes = boxesOf(tasks, children);
  const drawn = new Set(boxes.map((box) => box.id));
  const links = tasks
    .filter((task) => drawn.has(task.id))
    .flatMap((task) =>
      parentsOf(task)
        .filter((parent) => drawn.has(parent))
        .map((from): Link => {
          const teardown = from === task.teardownOf;
          const length = teardown ? lengthToTeardown(from, task.id) : 1;
          return { from, to: task.id, teardown, length, span: Math.max(length, depthOf(task.id) - depthOf(from)) };
        }),
    );
  return { boxes, links };
}

function boxesOf(tasks: readonly TaskShape[], children: ReadonlyMap<string, readonly string[]>): Box[] {
  const twins = new Map<string, string[]>();
  for (const task of tasks) {
    append(twins, JSON.stringify([task.kind, task.teardownOf, task.after.toSorted(), children.get(task.id)]), task.id);
  }
  return [...twins.values()].flatMap((ids) =>
    ids.length >= SMALLEST_GROUP ? [{ id: ids[0] ?? "", tasks: ids }] : ids.map((id) => ({ id, tasks: [id] })),
  );
}

/** All of a graph that can be laid out at once, or else as much as can, working outward from one task. */
export function partAround(shapes: Shapes, task: string | undefined): Shapes {
  if (shapes.links.reduce((cost, link) => cost + link.span, shapes.boxes.length) <= BUDGET) return shapes;

  const touching = new Map<string, Link[]>();
  for (const link of shapes.links) for (const end of [link.from, link.to]) append(touching, end, link);
  const centre = shapes.boxes.find((box) => box.tasks.includes(task ?? "")) ?? shapes.boxes[0];
  // Breadth first: the loop also visits what it adds to the set.
  const queue = new Set([centre?.id ?? ""]);
  const kept = new Set<string>();
  let cost = 0;
  for (const id of queue) {
    const links = touching.get(id) ?? [];
    const joining = links.filter((link) => kept.has(link.from) || kept.has(link.to));
    // Within the part, a link spans no more columns than the part has boxes.
    cost += joining.reduce((sum, link) => sum + Math.min(link.span, kept.size), 1);
    if (cost > BUDGET / 2) break;
    kept.add(id);
    for (const link of links) queue.add(link.from).add(link.to);
  }
  return {
    boxes: shapes.boxes.filter((box) => kept.has(box.id)),
    links: shapes.links
      .filter((link) => kept.has(link.from) && kept.has(link.to))
      .map((link) => ({ ...link, length: Math.min(link.length, kept.size) })),
  };
}
