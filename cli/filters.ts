/** The flags that choose runs or deliveries, for lists and for bulk work. */
import { type Command, InvalidArgumentError, Option } from "commander";
import { parseDuration } from "../shared/authoring/duration.ts";
import type { QueryOf } from "../shared/model/api/requests.ts";
import type { RunSummary } from "../shared/model/api/views.ts";
import { BelayError } from "../shared/model/errors.ts";
import { OUTCOMES, STATE_FILTERS } from "../shared/model/states.ts";
import { id, type Session } from "./action.ts";
import { type Match, pagesOf } from "./bulk.ts";

export type RunFilter = Omit<QueryOf<"/runs">, "limit" | "cursor">;
export type DeliveryFilter = Omit<QueryOf<"/deliveries">, "limit" | "cursor">;

/** Turns a duration into the time that long ago. A time is passed on for the API to check. */
function since(text: string): string {
  const ms = parseDuration(nonEmpty(text));
  if (ms !== undefined) return new Date(Math.max(Date.now() - ms, 1)).toISOString();
  if (/\d:\d\d/.test(text)) return text;
  throw new InvalidArgumentError("Give a duration such as 2h, or a time with its zone, such as 2027-01-31T09:00Z.");
}

/** An unset shell variable gives an empty value, which the API would take for no filter at all. */
function nonEmpty(text: string): string {
  if (text.trim() === "") throw new BelayError("invalid", "A filter is empty. Give it a value, or leave it out.");
  return text;
}

function filtered(command: Command): Command {
  return command
    .option("--workflow <id>", "only this workflow's", id)
    .option("--key <key>", "only those about this key: my-org/web#42, #42 or a pull request's URL", nonEmpty)
    .option("--since <when>", "only those from the last 2h, say, or from 2027-01-31T09:00Z on", since);
}

export function runFilters(command: Command): Command {
  return filtered(command)
    .addOption(new Option("--state <state>", "only runs in this state").choices(STATE_FILTERS))
    .option("--failed-since <when>", "only runs that failed in the last 2h, say, however old they are", since)
    .option("--release <id>", "only runs of this release", id);
}

export function deliveryFilters(command: Command): Command {
  return filtered(command)
    .addOption(new Option("--outcome <outcome>", "only deliveries with this outcome").choices(OUTCOMES))
    .option("--event <event>", "only this event, such as pull_request or pull_request.closed", nonEmpty);
}

/** The filter with its key spelt as it is stored. A bare number stays as it is, since that can be a whole key. */
export async function withExactKey<F extends { readonly key?: string | undefined }>(
  { api }: Session,
  filter: F,
): Promise<F> {
  const { key } = filter;
  if (key === undefined || /^\d+$/.test(key)) return filter;
  const { keys } = await api.get("/search", { query: { q: key } });
  if (keys.includes(key)) return filter;
  if (keys.length > 1) throw new BelayError("invalid", `${key} can mean ${keys.join(" or ")}. Give the whole key.`);
  return { ...filter, key: keys[0] ?? key };
}

/** A command acts on the one thing that is named, or on all that a filter matches. It never assumes "everything". */
export function requireOneOrFilter(what: string, named: string | undefined, filter: object, dryRun?: boolean): void {
  const isFiltered = Object.keys(filter).length > 0;
  if (named === undefined && !isFiltered)
    throw new BelayError("invalid", `Name a ${what}, or give a filter such as --workflow.`);
  if (named !== undefined && isFiltered) throw new BelayError("invalid", `Name a ${what} or give filters, not both.`);
  if (named !== undefined && dryRun) throw new BelayError("invalid", `--dry-run is for filters, not for one ${what}.`);
}

export type RunMatch = Match & Pick<RunSummary, "state">;

/** Newest first. */
export async function* matchingRuns(
  { api }: Session,
  filter: RunFilter,
  wanted: (run: RunSummary) => boolean = () => true,
): AsyncIterable<RunMatch[]> {
  for await (const runs of pagesOf((paging) => api.get("/runs", { query: { ...filter, ...paging } }))) {
    yield runs.filter(wanted).map(({ id, workflow, key, state }) => ({
      id,
      state,
      about: [workflow, key, state].filter(Boolean).join(" "),
    }));
  }
}

/** `withExactKey` for bulk work. It refuses an unknown workflow or short key, which would look like "nothing left to do". */
export async function checkedFilter<F extends Pick<RunFilter, "workflow" | "key">>(
  session: Session,
  typed: F,
): Promise<F> {
  const { api } = session;
  const filter = await withExactKey(session, typed);
  const { workflow, key = "" } = filter;
  // A workflow that is no longer deployed can still have runs.
  if (workflow !== undefined && (await api.list("/runs", { query: { workflow } }, 1)).items.length === 0) {
    await api.get("/workflows/{workflow}", { params: { workflow } });
  }
  const isShortForm = /^[^/]*[#!]\d+$/.test(key);
  if (isShortForm && (await api.get("/search", { query: { q: key } })).keys.length === 0) {
    throw new BelayError("not_found", `No key was found for ${key}. Give the whole key, such as my-org/web#42.`);
  }
  return filter;
}
