/** All the keys of a delivery: its own, its commit's, those of earlier keyings, and the spellings of each. */
import { findSource, type Source } from "../../model/app/manifest.ts";
import type { Delivery, OtherKey } from "../../model/deliveries/delivery.ts";
import { formerKeys, isChosen, keyingId } from "../../model/deliveries/keyings.ts";
import type { Description } from "../../model/deliveries/sources/describe.ts";
import { forAll } from "../for-all.ts";
import type { InboxPorts } from "../ports.ts";
import { type Keyings, keyingsPlace, readLists } from "../store/namings.ts";
import { revise } from "../store/records.ts";
import { spellerFor } from "./renames.ts";

/** How many keyings each webhook keeps, the deployed one included. */
const KEYINGS_REMEMBERED = 5;

export async function keysFor(
  ports: InboxPorts,
  arrival: Description,
): Promise<Pick<Delivery, "key" | "keying" | "otherKeys" | "project">> {
  const { key, otherKey, webhook } = arrival;
  const source = findSource(ports.deployed.manifest, webhook);
  const [{ project, spell }, former] = await Promise.all([
    spellerFor(ports, webhook, arrival.project),
    source ? formerKeysOf(ports, source, arrival) : [],
  ]);
  if (key === undefined) return {};

  const current: OtherKey[] = [key, otherKey ?? []].flat().map((each) => ({ key: each }));
  const wanted = [...current, ...former.filter((each) => each.key !== key && each.key !== otherKey)];
  const spelled = await forAll(wanted, async (each): Promise<OtherKey[]> => {
    const { key: chosen, aliases } = await spell(each.key);
    return [{ ...each, key: chosen }, ...aliases.map((alias) => ({ ...each, key: alias, isAlias: true as const }))];
  });
  const [own, ...others] = spelled
    .flat()
    .filter((each, at, all) => all.findIndex((one) => one.key === each.key) === at);
  return {
    key: own?.key,
    keying: source && keyingId(source),
    otherKeys: others.length > 0 ? others : undefined,
    project,
  };
}

async function formerKeysOf(
  ports: InboxPorts,
  source: Source,
  { webhook, event, key, payload }: Description,
): Promise<OtherKey[]> {
  if (key === undefined) return [];
  const keyings = await recordKeyings(ports);
  return formerKeys(
    source,
    keyings.filter((keying) => keying.webhook === webhook),
    event,
    payload,
  );
}

/**
 * Adds the deployed release's keyings to the record, and gives them all. It is read for each delivery, in the same call as
 * the project's names: during a deploy or after a rollback, another release can add to it at any time.
 */
async function recordKeyings(ports: InboxPorts): Promise<Keyings> {
  const place = keyingsPlace(ports);
  const deployed = ports.deployed.manifest.sources
    .filter(isChosen)
    .map(({ name: webhook, keys, keyField }) => ({ webhook, keys, keyField }));
  const [seen] = await readLists(ports, [place]);
  const stored = await revise(ports, place, seen, (before) =>
    deployed.reduce((list, keying) => {
      const own = list?.filter(({ webhook }) => webhook === keying.webhook) ?? [];
      if (own.some((each) => keyingId(each) === keyingId(keying))) return list;
      const forgotten = own.length < KEYINGS_REMEMBERED ? undefined : own[0];
      return [...(list ?? []).filter((each) => each !== forgotten), keying];
    }, before),
  );
  return stored?.value ?? [];
}
