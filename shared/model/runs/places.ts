/**
 * A run's side of its limits: which attempts must ask before they start, and which places the run still has to give back.
 *
 * An ordinary attempt's place is the cell's business until the attempt ends. A place that outlasts its attempt, or is
 * ready to go back, is listed in the header. The run stays unsettled while any is, so no crash loses a place (G12).
 */
import { graphOf } from "../app/graph.ts";
import type { TaskSpec, WorkflowSpec } from "../app/manifest.ts";
import type { Attempt } from "./attempt.ts";
import { endOf, hasAttempt, type Unit } from "./cell.ts";
import type { Ticket } from "./limit.ts";
import { cellOf, cellsWhere, type HeldPlace, type Run, taskCell, withCells } from "./run.ts";

/** A fan-out's copies each ask. Its call of `each` does not, and nor does anything in a teardown's child. */
export function limitOf(run: Run, spec: TaskSpec | undefined, { item }: Unit): string | undefined {
  return run.parent?.isCleanup || (spec?.each && item === undefined) ? undefined : spec?.limit;
}

/** Holds back each attempt queued since `before` that must first ask its limit, or take over a resource. */
export function holdForChecks(before: Run, run: Run, workflow: WorkflowSpec): Run {
  const { tasks, kept } = graphOf(workflow);
  const changes = cellsWhere(run, ({ state }) => state === "active")
    .filter(({ unit, cell }) => cellOf(before, unit)?.attempt !== cell.attempt)
    .filter(({ unit }) => unit.task === kept?.setup || limitOf(run, tasks.get(unit.task), unit) !== undefined)
    .map(({ unit, cell }) => ({ unit, cell: { ...cell, held: true, needs: "check" } as const }));
  return withCells(run, changes);
}

/** The place that a setup has from an earlier attempt, or from the run whose resource it took over. */
export function placeOfSetup(run: Run, task: string): HeldPlace | undefined {
  return run.places?.find((place) => place.task === task && place.until === "teardown");
}

export function withPlaces(run: Run, places: readonly HeldPlace[]): Run {
  return { ...run, places: places.length > 0 ? places : undefined };
}

/** Lists the places of attempts that a step has just taken in. One that may have leaked is kept, and the others are to go back. */
export function withPlacesOfEnded(before: Run, run: Run, workflow: WorkflowSpec, attempts: readonly Attempt[]): Run {
  const added = attempts.flatMap((attempt): HeldPlace[] => {
    const { id, task, item, end } = attempt;
    const limit = limitOf(run, graphOf(workflow).tasks.get(task), attempt);
    const cell = cellOf(before, attempt);
    const mayHaveAsked = cell?.granted || cell?.needs;
    if (!end || limit === undefined || !mayHaveAsked || run.places?.some((place) => place.id === id)) return [];
    const askedAt = cell.granted ? undefined : cell.queuedAt;
    return [{ limit, id, task, item, until: end.leak || attempt.child ? "leak" : "now", askedAt }];
  });
  return added.length === 0 ? run : withPlaces(run, [...(run.places ?? []), ...added]);
}

/** Whether a setup and its teardowns have ended, so that only a leak can keep its place. */
export function isTornDown(run: Run, workflow: WorkflowSpec, setup: string): boolean {
  const { teardowns, kept } = graphOf(workflow);
  if (setup === kept?.setup && run.resource) return false;
  // A clear has reopened the run, which has yet to get its key back. The run that has the key may need this place.
  if (run.phase !== "admitted") return true;
  return [setup, ...(teardowns.get(setup) ?? [])].every((task) => endOf(taskCell(run, task)));
}

export function wantsTicket(run: Run, ticket: Ticket): boolean {
  const cell = cellOf(run, ticket);
  // A call that has its place is `waiting` for its child.
  if (cell && hasAttempt(cell) && cell.attempt === ticket.attempt) return true;
  return run.places?.some(({ id, until }) => id === ticket.id && until !== "now") ?? false;
}
