/** Gathers the facts that `belay check` cannot read from the config. */

import pMap from "p-map";
import type { Api } from "../infra/client/api.ts";
import type { Stack } from "../infra/client/stack.ts";
import type { RunSummary } from "../shared/model/api/views.ts";
import { findSource, type Manifest } from "../shared/model/app/manifest.ts";
import type { Finding } from "../shared/model/check/config.ts";
import {
  checkAlarms,
  checkConcurrency,
  checkGitHubApp,
  checkGitHubCalls,
  checkLatestDeliveries,
  checkSecret,
  checkUnfinishedRuns,
  LATEST_DELIVERIES,
} from "../shared/model/check/system.ts";
import { hasUrl } from "../shared/model/deliveries/sources/schemes.ts";
import { BelayError, messageOf } from "../shared/model/errors.ts";
import { EVENT_QUEUE } from "../shared/model/event-queue.ts";
import { RUN_STATES, runHasEnded } from "../shared/model/states.ts";
import { type OpenedTarget, openTarget, secretsOf } from "./app.ts";
import { connect } from "./client.ts";
import type { Target } from "./target.ts";

export async function inspect(target: Target, manifest: Manifest): Promise<Finding[]> {
  const opened = await openTarget(target);
  const groups = await Promise.all([
    inspectSecrets(opened, manifest),
    inspectSystem(target, manifest),
    opened.stack ? inspectConcurrency(opened.stack, manifest) : [],
    checkAlarms(opened.stack?.unheardAlarms),
  ]);
  return groups.flat();
}

async function inspectSecrets({ secrets, stack }: OpenedTarget, manifest: Manifest): Promise<Finding[]> {
  const findings = secretsOf(manifest).map(async (secret): Promise<Finding[]> => {
    if (secret.kind === "webhook") {
      // Locally a webhook always has a secret, because one is generated.
      if (!stack) return [];
      const { name } = secret.source;
      const text = `The stack has no webhook ${name} yet. Run \`cdk deploy\`.`;
      if (!stack.webhooks.has(name)) return [{ kind: "problem", webhook: name, text }];
    }
    const value = await secrets.get(secret);
    const app = manifest.sources.find(
      ({ github }) => secret.kind === "app" && github?.isApp && github.secret === secret.name,
    );
    return app ? checkGitHubApp(app.name, value) : checkSecret(secret, value);
  });
  return (await Promise.all(findings)).flat();
}

async function inspectSystem(target: Target, manifest: Manifest): Promise<Finding[]> {
  const api = await connect(target).catch((error: unknown) => {
    if (target.kind === "local" && error instanceof BelayError) return undefined;
    throw error;
  });
  if (!api) return [{ kind: "note", text: "`belay dev` is not running, so runs and deliveries were not checked." }];
  return [...checkUnfinishedRuns(manifest, await unfinishedRuns(api)), ...(await inspectDeliveries(api, manifest))];
}

async function unfinishedRuns(api: Api): Promise<RunSummary[]> {
  const states = RUN_STATES.filter((state) => !runHasEnded(state));
  const pages = await Promise.all(states.map((state) => api.list("/runs", { query: { state } })));
  // A resource's owner may have ended, but it has a teardown to run, and waits for a delivery that orders it.
  const resources = (await api.list("/resources", {})).items.filter(({ state }) => state === "kept");
  const owners = await pMap(resources, ({ run }) => api.get("/runs/{run}", { params: { run } }), { concurrency: 4 });
  return [...pages.flatMap((page) => page.items), ...owners];
}

async function inspectDeliveries(api: Api, manifest: Manifest): Promise<Finding[]> {
  const deployed = await api.list("/webhooks", {});
  const findings = deployed.items
    .filter(({ name }) => findSource(manifest, name))
    .map(async (webhook) => {
      const { name } = webhook;
      const latest = await api.list("/webhooks/{webhook}/deliveries", { params: { webhook: name } }, LATEST_DELIVERIES);
      return [...checkGitHubCalls(webhook), ...checkLatestDeliveries(name, latest.items)];
    });
  return (await Promise.all(findings)).flat();
}

async function inspectConcurrency(stack: Stack, { sources }: Manifest): Promise<Finding[]> {
  const { GetAccountSettingsCommand, LambdaClient } = await import("@aws-sdk/client-lambda");
  const { CONTROL_TIMEOUT_MS, timeoutsOf } = await import("../shared/aws/client-config.ts");
  try {
    const client = new LambdaClient(timeoutsOf(CONTROL_TIMEOUT_MS));
    const available = (await client.send(new GetAccountSettingsCommand())).AccountLimit?.UnreservedConcurrentExecutions;
    if (available === undefined) throw new Error("the answer has no limit");
    const consumers = stack.concurrency + (sources.every(hasUrl) ? 0 : EVENT_QUEUE.cap);
    return checkConcurrency(consumers, available, stack.quota);
  } catch (error) {
    const text = `Lambda's concurrency was not checked (${messageOf(error)}). It needs lambda:GetAccountSettings.`;
    return [{ kind: "note", text }];
  }
}
