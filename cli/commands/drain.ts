import { setTimeout as delay } from "node:timers/promises";
import { type Command, CommanderError, InvalidArgumentError, Option } from "commander";
import pMap from "p-map";
import { parseDuration } from "../../shared/authoring/duration.ts";
import type { ResourceView, RunView, Unfinished } from "../../shared/model/api/views.ts";
import { BelayError } from "../../shared/model/errors.ts";
import { runHasEnded, taskHasEnded } from "../../shared/model/states.ts";
import { printTable, type Session, sessionOf } from "../action.ts";
import { matchingRuns } from "../filters.ts";
import { counted } from "../format.ts";
import { printLeak } from "./leaks.ts";
import { RESOURCE_COLUMNS } from "./resources.ts";

const LOOK_EVERY_MS = 1_000;
const DEFAULT_TIMEOUT = "15m";
const CALLS_AT_ONCE = 4;

/** The lists come from indexes, which can lag. So one look that finds nothing is not believed. */
const EMPTY_LOOKS = 2;

/** How many looks in a row may fail before the drain gives up. */
const FAILED_LOOKS = 5;

export function register(program: Command): void {
  program
    .command("drain")
    .description(
      "pause every workflow, cancel every run, drop every resource, and wait for the teardowns and reports (exit 1 if anything is left)",
    )
    .addOption(
      new Option("--timeout <duration>", "how long to wait")
        .argParser(duration)
        .default(duration(DEFAULT_TIMEOUT), DEFAULT_TIMEOUT),
    )
    .action(drain);
}

function duration(text: string): number {
  const ms = parseDuration(text);
  if (ms) return ms;
  throw new InvalidArgumentError("Give a duration with its unit, such as 90s or 1h.");
}

async function drain({ timeout }: { readonly timeout: number }, command: Command): Promise<void> {
  const session = await sessionOf(command);
  const { api, out, suggest } = session;
  const paused = (await api.list("/workflows", {})).items.filter((workflow) => !workflow.paused).map(({ id }) => id);
  for (const workflow of paused) await api.post("/workflows/{workflow}/pause", { params: { workflow } });
  if (paused.length > 0) out.note(`Paused ${paused.join(", ")}. Undo that with ${suggest("unpause", "WORKFLOW")}.`);

  const { cancelled, dropped, awaited } = await stopUntilIdle(session, Date.now() + timeout);
  const resources = (await api.list("/resources", {})).items;
  const leaks = (await api.list("/leaks", { query: { status: "open" } })).items;
  const isClean = leaks.length + resources.length === 0 && awaited === null;
  out.result({ paused, cancelled, dropped, leaks, resources, awaited }, () => {
    for (const leak of leaks) printLeak(out, leak);
    if (resources.length > 0) {
      printTable(out, resources, RESOURCE_COLUMNS);
      out.line();
    }
    const gone = dropped.filter((id) => !resources.some((resource) => resource.id === id));
    const sentences = [
      `Cancelled ${counted(cancelled.length, "run")}.`,
      gone.length > 0 && `Dropped ${counted(gone.length, "resource")}.`,
      resources.length > 0 && `${counted(resources.length, "resource")} left up.`,
      leaks.length > 0 && `${counted(leaks.length, "leak")} left open.`,
      awaited && `Gave up waiting for ${awaited}.`,
      isClean && "Nothing is left.",
    ];
    out.line(sentences.filter(Boolean).join(" "));
    if (awaited) out.note(`That work goes on. To wait for it, run ${suggest("drain")} again.`);
    if (isClean || (awaited && leaks.length === 0)) return;
    out.note(
      `Use ${suggest("leaks", "retry", "LEAK")}, or clean up by hand and ${suggest("leaks", "resolve", "LEAK")}.`,
    );
    out.note(`Then run ${suggest("drain")} again.`);
  });
  if (!isClean) throw new CommanderError(1, "belay.leaks", "The drain left something.");
}

interface Stopped {
  readonly cancelled: string[];
  /** The resources whose drop was ordered. */
  readonly dropped: string[];
  /** What was still unfinished at the deadline. */
  readonly awaited: string | null;
}

/** It cancels and drops at each look, because a delivery stored before the pause still starts its run. */
async function stopUntilIdle(session: Session, deadline: number): Promise<Stopped> {
  const { api, out } = session;
  const cancelled = new Set<string>();
  const dropped = new Set<string>();
  // Senders go on sending, but a delivery that comes after the pause starts nothing, so it is not waited for.
  // This holds the deliveries that the first look found unfinished, for as long as they stay so.
  let earlier: readonly string[] | undefined;
  let reported = "";
  let emptyLooks = 0;
  let failedLooks = 0;
  for (let look = 0; emptyLooks < EMPTY_LOOKS; look++) {
    if (look > 0) await delay(LOOK_EVERY_MS);
    try {
      await cancelAll(session, cancelled);
      const awaitedOwners = await dropAll(session, dropped);
      const unfinished = await api.get("/unfinished", {});
      earlier = unfinished.deliveries.filter((id) => earlier?.includes(id) ?? true);
      const leaked = await leftToLeaks(session, unfinished);
      const runs = [...new Set([...unfinished.runs.filter((id) => !leaked.includes(id)), ...awaitedOwners])];
      const awaited = describe({ ...unfinished, runs, deliveries: earlier });
      if (awaited && awaited !== reported) out.note(`Waiting for ${awaited}.`);
      reported = awaited;
      emptyLooks = awaited ? 0 : emptyLooks + 1;
      failedLooks = 0;
      if (awaited && Date.now() >= deadline) break;
    } catch (error) {
      const isOutage = error instanceof BelayError && error.code === "unavailable";
      if (!isOutage || ++failedLooks === FAILED_LOOKS) throw error;
    }
  }
  return { cancelled: [...cancelled], dropped: [...dropped], awaited: reported || null };
}

/** Queued runs go first. Otherwise each would begin its setup as the run before it let go of their key. */
async function cancelAll(session: Session, cancelled: Set<string>): Promise<void> {
  const { api } = session;
  async function cancel({ id }: { readonly id: string }): Promise<void> {
    try {
      await api.post("/runs/{run}/cancel", { params: { run: id }, body: {} });
      cancelled.add(id);
    } catch (error) {
      const hasEndedMeanwhile = error instanceof BelayError && error.code === "conflict";
      if (!hasEndedMeanwhile) throw error;
    }
  }
  for (const state of ["queued", "running"] as const) {
    for await (const runs of matchingRuns(session, { state })) await pMap(runs, cancel, { concurrency: CALLS_AT_ONCE });
  }
}

/**
 * Orders each resource's drop, and gives the runs that own those on their way down.
 * A drop that failed before the drain gets one more try.
 */
async function dropAll({ api }: Session, dropped: Set<string>): Promise<string[]> {
  async function drop({ id, state, dropOrderedBy }: ResourceView): Promise<void> {
    const isUnderWay = state === "leaked" ? dropped.has(id) : dropOrderedBy !== null;
    try {
      if (!isUnderWay) await api.post("/resources/{resource}/drop", { params: { resource: id } });
    } catch (error) {
      // It has gone meanwhile, or the job of its last drop is an open leak, which is listed at the end.
      if (!(error instanceof BelayError && (error.code === "not_found" || error.code === "conflict"))) throw error;
    }
    dropped.add(id);
  }
  const { items } = await api.list("/resources", {});
  await pMap(items, drop, { concurrency: CALLS_AT_ONCE });
  return items.filter(({ state }) => state !== "leaked").map(({ run }) => run);
}

/** Runs with nothing left to do, which stay unfinished only because a leak keeps their resource or their limit's place. */
async function leftToLeaks({ api }: Session, unfinished: Unfinished): Promise<string[]> {
  if (unfinished.leaks.length === 0) return [];
  const leaks = (await api.list("/leaks", { query: { status: "open" } })).items;
  const ids = unfinished.runs.filter((id) => leaks.some(({ run }) => run === id));
  const runs = await pMap(ids, (run) => api.get("/runs/{run}", { params: { run } }), { concurrency: CALLS_AT_ONCE });
  const isAtRest = ({ state, tasks, callback }: RunView): boolean =>
    runHasEnded(state) && [...tasks, ...(callback ? [callback] : [])].every((task) => taskHasEnded(task.state));
  return runs.filter(isAtRest).map(({ id }) => id);
}

/** What is worth waiting for, or "". Belay may try to stop a leaked job for a long time, and its leak is listed anyway. */
function describe({ runs, deliveries, other, leaks, reports }: Unfinished): string {
  const rest = other.filter((item) => !leaks.some((leak) => item.endsWith(leak)));
  const named = (ids: readonly string[]): string => `${ids.slice(0, 3).join(", ")}${ids.length > 3 ? " and more" : ""}`;
  const parts = [
    runs.length > 0 && `${runs.length === 1 ? "the run" : "the runs"} ${named(runs)}`,
    deliveries.length > 0 && "deliveries that came before the pause",
    rest.length > 0 && named(rest),
    ...reports.map(
      ({ webhook, problem }) => `the reports of webhook ${webhook}${problem ? ` (failing at ${problem})` : ""}`,
    ),
  ];
  return parts.filter(Boolean).join("; ");
}
