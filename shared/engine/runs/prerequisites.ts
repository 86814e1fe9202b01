/**
 * What an attempt must have before any executor hears of it: a grant from its limit, and for a setup whose teardown has
 * `keepFor`, the resource. The place comes first, so that a run which is still in line owns nothing.
 *
 * Like all of a step's writes that cannot be taken back, these follow only from the header that is stored.
 */
import { graphOf, taskOf } from "../../model/app/graph.ts";
import { findLimit, type LimitSpec, type Release, type WorkflowSpec } from "../../model/app/manifest.ts";
import { assert } from "../../model/assert.ts";
import type { Header } from "../../model/runs/cancel.ts";
import type { Cell } from "../../model/runs/cell.ts";
import { holderOf, type Ticket } from "../../model/runs/limit.ts";
import { isTornDown, limitOf, placeOfSetup, withPlaces } from "../../model/runs/places.ts";
import {
  cellsWhere,
  type HeldPlace,
  type Placed,
  progressOf,
  type Run,
  stopCauseFor,
  withCells,
} from "../../model/runs/run.ts";
import { forAll } from "../for-all.ts";
import type { Ports } from "../ports.ts";
import { executorId, leakIdsOf } from "../store/ids.ts";
import { readOpenLeaks } from "../store/leaks.ts";
import { joinLine, leaveLine, returnTicket } from "../store/limits.ts";
import type { Interrupted } from "./earlier-cancels.ts";
import { keepPlace } from "./ownership.ts";
import { serveLimit } from "./serve-limit.ts";
import { surveyKey } from "./take-over.ts";

interface Scene {
  readonly ports: Ports;
  readonly release: Release;
  readonly workflow: WorkflowSpec;
}

interface Checked {
  readonly run: Run;
  readonly needs?: Cell["needs"];
  readonly leak?: string;
  readonly asks?: { readonly limit: string; readonly ticket: Ticket };
}

/** The deployed release's numbers apply, or the run's own if that release no longer has the limit. */
function numbersOf({ ports, release }: Scene, name: string): LimitSpec {
  const spec = findLimit(ports.deployed.manifest, name) ?? findLimit(release.manifest, name);
  assert(spec, "a release describes each limit that its tasks take");
  return spec;
}

/** Gives back the places that are free, and moves each held attempt on as far as it can go. */
export async function meetPrerequisites(
  scene: Scene,
  stored: Run,
): Promise<{ kind: "decided"; run: Run } | Interrupted> {
  const { ports } = scene;
  const { slice } = ports.timing;
  const { places = [] } = stored;
  const over = places.filter(({ until }) => until === "now").slice(0, slice);
  const stillHeld = places.filter((place) => !over.includes(place));
  let run = over.length === 0 ? stored : withPlaces(stored, stillHeld);

  const changes: Placed[] = [];
  const asks: NonNullable<Checked["asks"]>[] = [];
  for (const placed of cellsWhere(stored, ({ needs }) => needs === "check" || needs === "leak")) {
    if (stopCauseFor(stored, placed) || (asks.length >= slice && !placed.cell.granted)) continue;
    const checked = await check(scene, run, placed);
    const { needs, leak } = checked;
    run = checked.run;
    if (checked.asks) asks.push(checked.asks);
    // From now it is free to start, which is what the stalled-work alarm counts from.
    const queuedAt = needs ? placed.cell.queuedAt : ports.clock.now();
    changes.push({ unit: placed.unit, cell: { ...placed.cell, needs, leak, queuedAt } });
  }

  await forAll(asks, ({ limit, ticket }) => joinLine(ports, limit, ticket));
  await forAll(over, async ({ limit, id, task, item, askedAt: at }) => {
    const hasPlace = placeOfSetup(stored, task)?.limit === limit || undefined;
    if (at !== undefined) await leaveLine(ports, limit, { id, item, at, hasPlace });
    await returnTicket(ports, limit, id);
  });
  let header: Header | undefined;
  for (const name of new Set([...asks, ...over].map(({ limit }) => limit))) {
    const own = findLimit(scene.release.manifest, name);
    header = (await serveLimit(ports, name, { own, caller: run.id })) ?? header;
  }
  // The grants are mail, so this step's swap would fail. The next finds all these writes made, and changes nothing by them.
  if (header) return { kind: "interrupted", header };
  return { kind: "decided", run: withCells(run, changes) };
}

async function check(scene: Scene, before: Run, { unit, cell }: Placed): Promise<Checked> {
  const { ports, workflow } = scene;
  const { kept, teardowns } = graphOf(workflow);
  const spec = taskOf(workflow, unit.task);
  const name = limitOf(before, spec, unit);
  const limit = name === undefined ? undefined : numbersOf(scene, name);
  const id = executorId(before, unit, cell.attempt);

  let run = before;
  // A setup keeps its place until it is torn down, but not a fan-out: its copies could wait for one another for ever.
  const keepsPlace = limit?.max !== undefined && teardowns.has(spec.id) && !spec.each;
  const held = placeOfSetup(run, spec.id);
  if (limit && keepsPlace && cell.granted && held?.limit !== limit.name) {
    // If the run has moved to a release in which the setup takes another limit, its place in the old one goes back.
    const others = (run.places ?? []).map((place): HeldPlace => (place === held ? { ...place, until: "now" } : place));
    run = withPlaces(run, [...others, { limit: limit.name, id, task: spec.id, until: "teardown" }]);
    if (run.resource && spec.id === kept?.setup) await keepPlace(ports, run, { limit: limit.name, id });
  }
  const hasPlace = (limit && placeOfSetup(run, spec.id)?.limit === limit.name) || undefined;

  const { resource, generation } = run;
  if (spec.id === kept?.setup && (resource?.stage !== "owner" || resource.generation !== generation)) {
    if (resource && resource.stage !== "owner" && resource.stage !== "leaked") return { run, needs: "check" };
    const { resources, leak } = await surveyKey(ports, run);
    if (leak) return { run, needs: "leak", leak: leak.id };
    if (!limit || cell.granted || hasPlace || resources.some(({ place }) => place?.limit === limit.name)) {
      const claim = { stage: "claiming", claimedFor: progressOf(run), generation, drops: 0 } as const;
      return { run: { ...run, resource: claim }, needs: "check" };
    }
  }

  if (!limit || cell.granted || (hasPlace && !limit.rate)) return { run };
  const ticket = { ...unit, id, attempt: cell.attempt, ...holderOf(run), hasPlace };
  return { run, needs: "limit", asks: { limit: limit.name, ticket: { ...ticket, at: cell.queuedAt ?? 0 } } };
}

/** Marks the places that nothing keeps any longer. They go back in the next step, when no clear can want them again. */
export async function freePlaces({ ports, workflow }: Scene, run: Run): Promise<Run> {
  const leaksOf = ({ id, task, until }: HeldPlace): string[] | undefined => {
    if (until === "leak") return [id];
    if (until === "now" || !isTornDown(run, workflow, task)) return undefined;
    return leakIdsOf(run, [task, ...(graphOf(workflow).teardowns.get(task) ?? [])]);
  };
  if (!run.places) return run;
  const places = await forAll(run.places, async (place): Promise<HeldPlace> => {
    const leaks = leaksOf(place);
    return leaks && (await readOpenLeaks(ports, leaks)).length === 0 ? { ...place, until: "now" } : place;
  });
  return withPlaces(run, places);
}
