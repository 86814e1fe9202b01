/**
 * A key starts with its project's name, and a project can be renamed. A pull request or a branch then keeps the spelling
 * under which it is already known, so that its runs share one key and one slot. Its deliveries get the other spellings
 * too. If another project takes the old name, a key that the first one is using stays the first one's.
 */
import type { WorkflowSpec } from "../../model/app/manifest.ts";
import { MARK } from "../../model/deliveries/sources/git-keys.ts";
import type { Project } from "../../model/deliveries/sources/scheme.ts";
import { forAll } from "../for-all.ts";
import type { InboxPorts } from "../ports.ts";
import { readLatestEntry } from "../store/deliveries.ts";
import { bearersPlace, namesPlace, readLists } from "../store/namings.ts";
import { type Place, read, revise, type Stored } from "../store/records.ts";

/** How many names a project keeps, and how many projects a name. Each name costs a delivery a write for each of its keys. */
const REMEMBERED = 5;

export interface Spellings {
  readonly key: string;
  readonly aliases: readonly string[];
}

export interface Speller {
  /** The project's id, if it is known. */
  readonly project?: string;
  spell(key: string): Promise<Spellings>;
}

const AS_IT_IS: Speller = { spell: async (key) => ({ key, aliases: [] }) };

/** For a project that has only ever had one name, which no other has had, this is one read. */
export async function spellerFor(ports: InboxPorts, webhook: string, project: Project | undefined): Promise<Speller> {
  if (!project) return AS_IT_IS;
  const { name } = project;
  const id = project.id ?? (await read(bearersPlace(ports, webhook, name)))?.value.at(-1);
  if (id === undefined) return AS_IT_IS;

  const [byId, byName] = [namesPlace(ports, webhook, id), bearersPlace(ports, webhook, name)];
  const [storedNames, storedBearers] = await readLists(ports, [byId, byName]);
  const names = await include(ports, byId, storedNames, [project.formerName ?? name, name]);
  const bearers = await include(ports, byName, storedBearers, [id]);
  if (names.length === 1 && bearers.length === 1) return { ...AS_IT_IS, project: id };

  const places = names.map((each) => bearersPlace(ports, webhook, each));
  const stored = await readLists(ports, places);
  const known = await Promise.all(
    places.map(async (place, at) => ({
      name: names[at] ?? "",
      bearers: await include(ports, place, stored[at], [id]),
    })),
  );
  return { project: id, spell: (key) => respell(ports, { webhook, id, name, known }, key) };
}

/** A manual run's key, spelled as the deliveries about the same thing spell it. */
export async function spellTypedKey(ports: InboxPorts, workflow: WorkflowSpec, key: string): Promise<string> {
  const end = key.search(MARK);
  const webhooks = new Set(end < 1 ? [] : [...workflow.on, ...workflow.cancelOn].map(({ webhook }) => webhook));
  for (const webhook of webhooks) {
    const { project, spell } = await spellerFor(ports, webhook, { name: key.slice(0, end) });
    if (project !== undefined) return (await spell(key)).key;
  }
  return key;
}

async function include(
  ports: InboxPorts,
  place: Place<readonly string[]>,
  seen: Stored<readonly string[]> | undefined,
  wanted: readonly string[],
): Promise<readonly string[]> {
  const { value } = await revise(ports, place, seen, (list = []) =>
    wanted.every((each) => list.includes(each)) ? list : [...new Set([...list, ...wanted])].slice(-REMEMBERED),
  );
  return value;
}

interface Renamed {
  readonly webhook: string;
  readonly id: string;
  /** The name in this delivery. */
  readonly name: string;
  /** Each name that its keys can start with, oldest first, and the projects that have had that name. */
  readonly known: readonly { readonly name: string; readonly bearers: readonly string[] }[];
}

async function respell(ports: InboxPorts, { webhook, id, name, known }: Renamed, key: string): Promise<Spellings> {
  const rest = key.slice(name.length);
  if (!key.startsWith(name) || rest.search(MARK) !== 0) return { key, aliases: [] };

  // No project has a `~` in its name, so such a spelling is free whoever else has had the name.
  const apart = (start: string): string => `${start}~${id}${rest}`;
  const candidates = known.flatMap(({ name: start, bearers }) => [
    { key: start + rest, first: bearers[0], isOursIfUnused: start === name || bearers.at(-1) === id },
    ...(bearers.length > 1 ? [{ key: apart(start), first: id, isOursIfUnused: false }] : []),
  ]);
  const spellings = await forAll(candidates, async ({ key: each, first, isOursIfUnused }) => {
    const latest = await readLatestEntry(ports, webhook, each);
    // An entry that names no project is from before the name was shared.
    const isOurs = latest ? (latest.project ?? first) === id : isOursIfUnused;
    return isOurs ? [{ key: each, isInUse: latest !== undefined && !latest.isAlias }] : [];
  });
  const ours = spellings.flat().map((each) => each.key);
  const chosen = spellings.flat().find(({ isInUse }) => isInUse)?.key ?? (ours.includes(key) ? key : apart(name));
  return { key: chosen, aliases: ours.filter((each) => each !== chosen) };
}
