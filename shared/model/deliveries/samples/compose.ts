/** What `belay send` sends: a file or a sample, with the user's changes. */

import type { Source } from "../../app/manifest.ts";
import { BelayError } from "../../errors.ts";
import type { Json } from "../../json.ts";
import { valueAt, valuesAt, withValueAt } from "../paths.ts";
import { UNNAMED_EVENT } from "../sources/generic.ts";
import { parseExactly } from "../sources/parse.ts";
import type { Layout, Outgoing } from "../sources/scheme.ts";
import { schemeOf } from "../sources/schemes.ts";
import { pathsOf, templateFor } from "../templates.ts";
import { withKeyField } from "./sample.ts";

export interface Draft {
  /** `EVENT` or, for GitHub and GitLab, `EVENT.ACTION`. */
  readonly name?: string | undefined;
  readonly file?: Uint8Array | undefined;
  /** Each is `path=value`. */
  readonly changes: readonly string[];
  /** The id that the user chose, and one for when they did not. */
  readonly id?: string | undefined;
  readonly freshId: string;
  readonly now: number;
}

export function composeDelivery(source: Source, draft: Draft): Outgoing {
  const { samples, parse } = schemeOf(source);
  const { file, now } = draft;
  const name = draft.name ?? (file ? undefined : samples.layout(source).usualEvent);
  const layout = samples.layout(source, name);
  if (file && draft.name === undefined && layout.event === undefined) {
    throw new BelayError(
      "invalid",
      `The file does not say its event. Name it: belay send ${source.name} EVENT --file …`,
    );
  }
  const [event, action] = layout.action ? splitOnce(name, ".") : [name];
  const deliveryId = idOf(source, layout, draft);
  const fields = [
    [layout.event, event],
    [layout.action, action],
    [layout.id, file ? draft.id : deliveryId],
  ].filter((field): field is [string, string] => !field.includes(undefined));

  const outgoing = { event: event ?? UNNAMED_EVENT, deliveryId, now };
  // A file that needs no change goes byte for byte, so that a captured request can be tried as it was.
  if (file && fields.length === 0 && draft.changes.length === 0) return { ...outgoing, body: file };
  const start = file ? parse(file) : sampleOf(source, outgoing.event, action, draft);
  const named = fields.reduce((payload, [path, value]) => withValueAt(payload, path, value), start);
  const changed = draft.changes.reduce(applyChange, named);
  return { ...outgoing, body: JSON.stringify(ofNamedProject(layout, named, changed, draft.changes)) };
}

/** Another name with the same id would be a rename. Unless the id is given too, it means whichever project has that name. */
function ofNamedProject({ project }: Layout, before: Json, after: Json, changes: readonly string[]): Json {
  if (!project) return after;
  const [id, name] = [`${project.at}.id`, `${project.at}.${project.name}`];
  const givesId = changes.some((change) => change.startsWith(`${id}=`) || change.startsWith(`${project.at}=`));
  return givesId || valueAt(before, name) === valueAt(after, name) ? after : withValueAt(after, id, 0);
}

function idOf(source: Source, layout: Layout, { id, freshId }: Draft): string {
  if (id === undefined) return freshId;
  if (layout.id !== undefined) return id;
  if (!layout.hasIdHeader) {
    throw new BelayError(
      "invalid",
      `The id of a delivery to ${source.name} is a hash of its body. Leave out --id, or give the source an idHeader or an idField.`,
    );
  }
  if (/^[!-~]+$/.test(id)) return id;
  throw new BelayError("invalid", "This id travels in a header. Use only ASCII letters, digits and punctuation.");
}

function sampleOf(source: Source, event: string, action: string | undefined, { now, freshId }: Draft): Json {
  const { samples } = schemeOf(source);
  const sample = samples.make({ event, action, now, freshId }, source);
  if (sample !== undefined) return pathsOf(templateFor(source.keys, event) ?? "").reduce(withKeyField, sample);
  throw new BelayError(
    "invalid",
    `There is no sample of the event ${event}. Give a payload with --file, or use one of: ${samples.events?.join(", ")}.`,
  );
}

/** GitHub says a pull request's number twice. Changing only the first would leave the key as it was. */
const NUMBER_PATHS = ["number", "pull_request.number"];

function applyChange(payload: Json, change: string): Json {
  const [path, text] = splitOnce(change, "=");
  if (!path || text === undefined || path.split(".").includes("")) {
    throw new BelayError("invalid", `--set ${change} is not path=value. Write it like --set pull_request.number=57.`);
  }
  const isNumber = NUMBER_PATHS.includes(path) && valueAt(payload, "pull_request.number") !== undefined;
  const value = readValue(text, typeof valuesAt(payload, path)[0] === "string");
  return (isNumber ? NUMBER_PATHS : [path]).reduce((changed, each) => withValueAt(changed, each, value), payload);
}

/** JSON where it is plainly meant, and otherwise text, so that `1.10` and the commit `12e4` stay as typed. */
function readValue(text: string, replacesText: boolean): Json {
  const isLiteral = text === "true" || text === "false" || (/^-?\d/.test(text) && String(Number(text)) === text);
  if (text === "null" || (isLiteral && !replacesText)) return parseExactly(text);
  if (!/^["[{]/.test(text)) return text;
  try {
    return parseExactly(text);
  } catch (error) {
    if (replacesText) return text;
    throw new BelayError("invalid", `${text} is not valid JSON. To mean text, put it in double quotes.`, {
      cause: error,
    });
  }
}

function splitOnce(text: string | undefined, mark: string): [string | undefined, string?] {
  const at = text?.indexOf(mark) ?? -1;
  return text === undefined || at < 0 ? [text] : [text.slice(0, at), text.slice(at + 1)];
}
