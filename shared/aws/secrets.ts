/**
 * The functions' view of Secrets Manager. It keeps its own cache: that of Powertools drops the `CreatedDate` that the
 * rotation grace counts from, and does not share a read that is in flight.
 */
import {
  GetSecretValueCommand,
  type GetSecretValueCommandOutput,
  SecretsManagerClient,
} from "@aws-sdk/client-secrets-manager";
import type { Clock, Secrets } from "../engine/ports.ts";
import { findSource, type Manifest } from "../model/app/manifest.ts";
import { nameOf, ROTATION_GRACE_MS, type SecretRef, secretIdOf } from "../model/deliveries/secrets.ts";
import type { Settings } from "../model/topology.ts";
import type { ClientConfig } from "./client-config.ts";
import { systemClock } from "./system.ts";

/** For how long a value is reused, and so how long a replaced one may still work. */
const CACHE_MS = 60_000;

/** The least time between two reads of a secret. It bounds what a flood of wrong signatures can cost. */
const RECHECK_MS = 1_000;

type Stage = "AWSCURRENT" | "AWSPREVIOUS";

export interface Version {
  readonly value: string;
  readonly createdAt: number;
}

/** Undefined if the secret or the stage does not exist, or holds no text. */
export async function readVersion(
  client: SecretsManagerClient,
  id: string,
  stage: Stage,
): Promise<Version | undefined> {
  const found: Partial<GetSecretValueCommandOutput> = await client
    .send(new GetSecretValueCommand({ SecretId: id, VersionStage: stage }))
    .catch((error: unknown) => (isNotFound(error) ? {} : Promise.reject(error)));
  return found.SecretString ? { value: found.SecretString, createdAt: found.CreatedDate?.getTime() ?? 0 } : undefined;
}

export function isNotFound(error: unknown): boolean {
  return error instanceof Error && error.name === "ResourceNotFoundException";
}

export function awsSecrets(
  settings: Pick<Settings, "secretPrefix">,
  manifest: Pick<Manifest, "sources">,
  clientConfig: ClientConfig,
  clock: Pick<Clock, "now"> = systemClock,
): Secrets {
  const client = new SecretsManagerClient(clientConfig);
  const cache = new Map<string, { readonly at: number; readonly values: Promise<string[]> }>();

  /** The value at that stage, if any. A webhook's is followed by its previous value during a rotation's grace. */
  async function load(secret: SecretRef, stage: Stage): Promise<string[]> {
    const id = secretIdOf(settings.secretPrefix, secret);
    const current = await readVersion(client, id, stage);
    if (!current) return [];
    if (secret.kind === "app") return [current.value];
    const isRecent = clock.now() - current.createdAt < ROTATION_GRACE_MS;
    const previous = isRecent ? await readVersion(client, id, "AWSPREVIOUS") : undefined;
    // A secret stored from a file often ends in a newline that the sender's form dropped.
    return [current.value, previous?.value ?? ""].map((value) => value.trim()).filter((value) => value !== "");
  }

  function cached(secret: SecretRef, maxAgeMs: number, stage: Stage = "AWSCURRENT"): Promise<string[]> {
    const slot = `${secret.kind}/${nameOf(secret)}/${stage}`;
    const entry = cache.get(slot);
    if (entry && clock.now() - entry.at < maxAgeMs) return entry.values;
    const values = load(secret, stage);
    cache.set(slot, { at: clock.now(), values });
    // A failed read keeps what was known, so that a throttled recheck does not shut out the real sender.
    values.catch(() => (entry ? cache.set(slot, entry) : cache.delete(slot)));
    return values;
  }

  return {
    async app(name, version) {
      const secret = { kind: "app", name } as const;
      if (version) return (await cached(secret, RECHECK_MS, version === "current" ? "AWSCURRENT" : "AWSPREVIOUS"))[0];
      // That a secret is missing is believed only briefly, so one that has just been set is soon found.
      return (await cached(secret, CACHE_MS))[0] ?? (await cached(secret, RECHECK_MS))[0];
    },
    async webhook(name, freshness) {
      const source = findSource(manifest, name);
      return source ? cached({ kind: "webhook", source }, freshness === "fresh" ? RECHECK_MS : CACHE_MS) : [];
    },
  };
}
