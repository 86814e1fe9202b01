/**
 * A source's keying is the part of its config that decides how keys are spelled. When it changes, runs and waits stay
 * under the keys that their own release gave them, so a delivery also gets the keys that earlier keyings would give it.
 */
import type { Source } from "../app/manifest.ts";
import type { Json } from "../json.ts";
import { LIMITS } from "../limits.ts";
import type { DeliveryHead, OtherKey } from "./delivery.ts";
import { sha256 } from "./sources/crypto.ts";
import { schemeOf } from "./sources/schemes.ts";
import { fillTemplate, templateFor } from "./templates.ts";

export type Keying = Pick<Source, "keys" | "keyField">;

export function keyingId({ keys, keyField }: Keying): string {
  return sha256(JSON.stringify([keys && Object.entries(keys).sort(), keyField])).toString("hex", 0, 6);
}

/** Only such a keying has to be remembered. The built-in ones can be worked out. */
export function isChosen({ keys = {}, keyField }: Keying): boolean {
  return keyField !== undefined || Object.keys(keys).length > 0;
}

/** The keys that earlier keyings give a delivery. `chosen` are those that the source's config has had. */
export function formerKeys(source: Source, chosen: readonly Keying[], event: string, payload: Json): OtherKey[] {
  const { keyField } = source;
  const found = new Map<string, string[]>();
  // Version 0.1 had no `keys` at all. Since then, the built-in keys are those of an empty `keys`.
  const builtIn: Keying[] = [{ keyField }, { keys: {}, keyField }];
  for (const keying of [...builtIn, ...chosen]) {
    const key = keyUnder({ ...source, keys: keying.keys, keyField: keying.keyField }, event, payload);
    if (key !== undefined && key.length <= LIMITS.keyLength)
      found.set(key, [...(found.get(key) ?? []), keyingId(keying)]);
  }
  return [...found].map(([key, keyings]) => ({ key, keyings }));
}

function keyUnder(source: Source, event: string, payload: Json): string | undefined {
  try {
    const template = templateFor(source.keys, event);
    if (template !== undefined) return fillTemplate(template, payload);
    const { key, firstKey } = schemeOf(source).subjectOf(event, payload, source);
    return source.keys === undefined ? (firstKey ?? key) : key;
  } catch {
    // That keying would have refused the delivery, so no run has such a key.
    return undefined;
  }
}

/**
 * Whether a key that only `keyings` give is one for a run. `source` is in the run's release, whose code may compute keys.
 * `starter` gave the run its own key, perhaps under another release: a run can be upgraded, and a delivery replayed.
 */
export function isKeyFor(
  keyings: readonly string[] | undefined,
  source: Source | undefined,
  starter: DeliveryHead | undefined,
): boolean {
  if (keyings === undefined) return true;
  if (!source) return false;
  const started = starter?.webhook === source.name && (starter.keying ?? keyingId({ keyField: source.keyField }));
  return keyings.some((keying) => keying === keyingId(source) || keying === started);
}
