/** Moves every cell that has no attempt at work as far as it can go now. */

import { type Graph, graphOf } from "../app/graph.ts";
import type { TaskSpec, WorkflowSpec } from "../app/manifest.ts";
import type { EndedTaskState } from "../states.ts";
import { type Cell, endOf, hasAttempt, indexesWhere, moveTo, nextAttempt } from "./cell.ts";
import { endAsInstructed } from "./fold.ts";
import { decideRule } from "./rules.ts";
import { cellsWhere, type Placed, type Run, taskCell, withCells } from "./run.ts";

interface Scene {
  readonly graph: Graph;
  readonly now: number;
  /** Some cleared attempt is still stopping, so nothing that was cleared may start. */
  readonly clearing: boolean;
}

export function startWhatIsReady(start: Run, workflow: WorkflowSpec, now: number): Run {
  const clearing = cellsWhere(start, (cell) => cell.instruction === "clear" || cell.instruction === "again").length > 0;
  const scene: Scene = { graph: graphOf(workflow), now, clearing };
  const tasks = new Map(start.tasks);
  let run: Run = { ...start, tasks };

  // One pass settles a chain, since parents come first. A teardown can wait for later tasks, hence the repeat.
  for (let moved = true; moved; ) {
    moved = false;
    for (const spec of workflow.tasks) {
      const cell = taskCell(run, spec.id);
      if (hasAttempt(cell) || endOf(cell)) continue;
      if (cell.state === "fanned") run = { ...run, items: withCells(run, moveItems(run, spec, cell, scene)).items };
      const next = moveTask(run, spec, cell, scene);
      if (!next) continue;
      tasks.set(spec.id, next);
      moved ||= !hasAttempt(next) && scene.graph.scopes.size > 0;
    }
  }
  return run;
}

function moveTask(run: Run, spec: TaskSpec, cell: Cell, scene: Scene): Cell | undefined {
  if (cell.state === "fanned") {
    const ended = gatherItems(run, spec, cell);
    return ended && { ...ended, endedAt: scene.now };
  }
  // A cleared fan-out is pending while its old items stop. It must not look ended to its teardown until they have.
  if (run.items.get(spec.id)?.some(hasAttempt)) return undefined;

  const instructed = endAsInstructed(run, { unit: { task: spec.id }, cell }, spec, cell.state === "retrying");
  if (instructed) return instructed;
  // An old item was not seen to stop for this clear, so its successor must not start beside it.
  const hasLeaked = (item: Cell): boolean => item.reason === "cleared" && item.clearedAt === cell.clearedAt;
  if (cell.clearedAt !== undefined && run.items.get(spec.id)?.some(hasLeaked)) {
    return moveTo(cell, "failed", { reason: "cleared" });
  }
  if (spec.id === run.keeps) return moveKeptTeardown(run, spec, cell, scene);
  if (run.phase !== "admitted") {
    // Nothing ran in this generation, and the key may belong to another run, so there is nothing to tear down.
    return run.stop && !run.teardownOnly ? moveTo(cell, "skipped", { reason: "setup_not_started" }) : undefined;
  }
  if (cell.state === "retrying") return retryIfDue(cell, scene);
  if (cell.clearedAt !== undefined && scene.clearing) return undefined;

  if (spec.teardownOf !== undefined) {
    if (!scopeHasEnded(run, scene.graph, spec.id)) return undefined;
    const setup = run.tasks.get(spec.teardownOf);
    if (!setup?.started) return moveTo(cell, "skipped", { reason: "setup_not_started" });
    const isNeedless = spec.isRollback && !hasGoneWrong(run, spec, scene);
    return isNeedless ? moveTo(cell, "skipped", { reason: "not_needed" }) : nextAttempt(cell);
  }
  const parents = spec.after.map((id) => endOfTask(run, id));
  const decision = decideRule(spec.rule, parents);
  if (decision === "wait") return undefined;
  return decision === "run" ? nextAttempt(cell) : moveTo(cell, decision);
}

/** A teardown with `keepFor` runs only in a drop. Until one begins, it is `kept` for as long as its run is the owner. */
function moveKeptTeardown(run: Run, spec: TaskSpec, cell: Cell, scene: Scene): Cell | undefined {
  const stage = run.resource?.stage;
  if (stage === "dropping") return cell.state === "retrying" ? retryIfDue(cell, scene) : nextAttempt(cell);
  if (stage === "claiming" || !scopeHasEnded(run, scene.graph, spec.id)) return undefined;
  return stage ? moveTo(cell, "kept") : moveTo(cell, "skipped", { reason: "setup_not_started" });
}

function hasGoneWrong(run: Run, rollback: TaskSpec, { graph }: Scene): boolean {
  return run.stop !== undefined || hasFailedWork(run, graph, rollback.id);
}

/** Among the tasks that a rollback waits for. A teardown does not count: a clear can mend it without setting anything up again. */
export function hasFailedWork(run: Run, graph: Graph, rollback: string): boolean {
  const scope = (graph.scopes.get(rollback) ?? []).map((id) => graph.tasks.get(id) as TaskSpec);
  return scope.some((spec) => spec.teardownOf === undefined && failsRun(spec, taskCell(run, spec.id)));
}

/** For a task that has ended. */
export function failsRun({ allowFailure }: TaskSpec, { state }: Cell): boolean {
  return state !== "success" && state !== "skipped" && state !== "kept" && !allowFailure;
}

/** Whether all that the teardown waits for has ended. */
export function scopeHasEnded(run: Run, graph: Graph, teardown: string): boolean {
  return (graph.scopes.get(teardown) ?? []).every((id) => endOfTask(run, id));
}

function endOfTask(run: Run, id: string): EndedTaskState | undefined {
  return endOf(taskCell(run, id));
}

function retryIfDue(cell: Cell, { now }: Scene): Cell | undefined {
  return (cell.at ?? 0) <= now ? nextAttempt(cell) : undefined;
}

export function itemsOf(run: Run, task: string): readonly Cell[] {
  return run.items.get(task)?.slice(0, run.tasks.get(task)?.count ?? 0) ?? [];
}

function moveItems(run: Run, spec: TaskSpec, task: Cell, scene: Scene): Placed[] {
  const cells = itemsOf(run, spec.id);
  // An item that waits to retry keeps its place, which bounds the timers in a header.
  const underWay = indexesWhere(cells, (cell) => cell.state !== "pending" && !endOf(cell));
  let room = (spec.each?.maxParallel ?? 0) - underWay.length;
  const stopping = task.instruction !== undefined || run.stop !== undefined;
  const changes: Placed[] = [];
  for (const item of indexesWhere(cells, (cell) => !hasAttempt(cell) && !endOf(cell))) {
    const cell = cells[item] as Cell;
    if (cell.state === "pending" && room <= 0 && !stopping && !cell.instruction) continue;
    const unit = { task: spec.id, item };
    let next = endAsInstructed(run, { unit, cell }, spec, cell.state === "retrying");
    if (!next && (run.phase === "admitted" || spec.id === run.keeps)) {
      const held = cell.clearedAt !== undefined && scene.clearing;
      if (cell.state === "retrying") next = retryIfDue(cell, scene);
      else if (!held && room-- > 0) next = nextAttempt(cell);
    } else if (!next && run.stop && !run.teardownOnly) {
      next = moveTo(cell, "skipped", { reason: "setup_not_started" });
    }
    if (next) changes.push({ unit, cell: next });
  }
  return changes;
}

function gatherItems(run: Run, spec: TaskSpec, cell: Cell): Cell | undefined {
  const cells = itemsOf(run, spec.id);
  if (cells.findLast((item) => !endOf(item))) return undefined;
  const all = (state: EndedTaskState): boolean => cells.every((item) => item.state === state);
  const instructed = endAsInstructed(run, { unit: { task: spec.id }, cell }, spec, true);
  if (instructed && (cell.instruction || !all("success"))) return instructed;
  const { count } = cell;
  if (cells.some((item) => item.state === "failed" || item.state === "cancelled")) {
    return moveTo(cell, "failed", { reason: "item_failed", count });
  }
  return moveTo(cell, cells.length > 0 && all("skipped") ? "skipped" : "success", { count });
}
