/** What the commands that read the config share: the app, and its secrets. */

import type { Stack } from "../infra/client/stack.ts";
import { secretStore } from "../infra/local/secrets.ts";
import type { Manifest } from "../shared/model/app/manifest.ts";
import { appSecretNames, type SecretRef } from "../shared/model/deliveries/secrets.ts";
import { hasUrl } from "../shared/model/deliveries/sources/schemes.ts";
import type { Target } from "./target.ts";

/** The local store, which is synchronous, or Secrets Manager. */
export interface SecretKeeper {
  get(secret: SecretRef): string | undefined | Promise<string | undefined>;
  set(secret: SecretRef, value: string): void | Promise<void>;
  rotate(secret: SecretRef, value: string): void | Promise<void>;
}

export interface OpenedTarget {
  readonly secrets: SecretKeeper;
  /** Absent for the local runtime. */
  readonly stack?: Stack;
}

export async function manifestAt({ config }: Target): Promise<Manifest> {
  const { loadRelease } = await import("../infra/build/release.ts");
  return (await loadRelease(config)).release.manifest;
}

/** Reaches the target's secrets, and its stack if it is one. `belay dev` need not be running. */
export async function openTarget(target: Target): Promise<OpenedTarget> {
  if (target.kind === "local") return { secrets: secretStore(target.data) };
  const [{ openStack }, { awsSecretStore }, { CONTROL_TIMEOUT_MS, timeoutsOf }] = await Promise.all([
    import("../infra/client/stack.ts"),
    import("../shared/aws/secret-store.ts"),
    import("../shared/aws/client-config.ts"),
  ]);
  const stack = await openStack(target.name);
  return { stack, secrets: awsSecretStore(stack.secretPrefix, timeoutsOf(CONTROL_TIMEOUT_MS)) };
}

export function secretsOf({ sources, secrets }: Manifest): SecretRef[] {
  return [
    ...sources.filter(hasUrl).map((source): SecretRef => ({ kind: "webhook", source })),
    ...appSecretNames({ sources, secrets }).map((name): SecretRef => ({ kind: "app", name })),
  ];
}
