/** What `belay check` can tell from facts about a running system. */

import type { DeliverySummary, RunSummary, WebhookView } from "../api/views.ts";
import { findHeir, findSource, type Manifest } from "../app/manifest.ts";
import { formProblemOf, nameOf, type SecretRef } from "../deliveries/secrets.ts";
import { parseAppSecret } from "../github/app.ts";
import type { Finding } from "./config.ts";

/** How many of a webhook's latest deliveries are searched for a key. */
export const LATEST_DELIVERIES = 100;

/** How many invocations the queues must leave to ingress, the API, the gate and the sweeper, and how many are plenty. */
const SPARE = { least: 2, plenty: 10 };

const NAMED_RUNS = 3;

export function checkSecret(secret: SecretRef, value: string | undefined): Finding[] {
  const flaw = value === undefined ? "is not set" : formProblemOf(secret, value);
  if (flaw === undefined) return [];
  const name = nameOf(secret);
  const webhook = secret.kind === "webhook" ? name : undefined;
  const subject = webhook ? `The secret of webhook ${name}` : `The app's secret ${name}`;
  return [{ kind: "problem", webhook, text: `${subject} ${flaw}. Run \`belay secret set ${name}\`.` }];
}

/** Finds the runs whose webhook or workflow the config no longer has. There is one finding for each of those. */
export function checkUnfinishedRuns(
  manifest: Manifest,
  runs: readonly Pick<RunSummary, "id" | "workflow" | "delivery" | "resource">[],
): Finding[] {
  const groups = new Map<string, { readonly gone: Gone; readonly ids: string[] }>();
  for (const run of runs) {
    const gone = whatIsGone(manifest, run);
    if (!gone) continue;
    const label = `${gone.kind} ${gone.name}`;
    const group = groups.get(label) ?? { gone, ids: [] };
    groups.set(label, group);
    const { id, resource } = run;
    group.ids.push(resource?.ownedUntil === null ? `${id} (which keeps resource ${resource.id})` : id);
  }
  return [...groups.values()].map(({ gone, ids }) => findingAbout(gone, ids));
}

/** A part of a run that the config no longer has. */
interface Gone {
  readonly kind: "webhook" | "workflow";
  readonly name: string;
}

function whatIsGone(
  manifest: Manifest,
  { workflow, delivery }: Pick<RunSummary, "workflow" | "delivery">,
): Gone | undefined {
  if (delivery && !findSource(manifest, delivery.webhook)) return { kind: "webhook", name: delivery.webhook };
  return findHeir(manifest, workflow) ? undefined : { kind: "workflow", name: workflow };
}

function findingAbout({ kind, name }: Gone, ids: readonly string[]): Finding {
  const more = ids.length > NAMED_RUNS ? ` and ${ids.length - NAMED_RUNS} more` : "";
  const named = ids.slice(0, NAMED_RUNS).join(", ") + more;
  if (kind === "webhook") {
    const text = `The config no longer has the webhook ${name}, so no delivery can cancel its unfinished runs: ${named}. Keep the webhook until they have ended.`;
    return { kind: "problem", webhook: name, text };
  }
  const text = `The config no longer has the workflow ${name}, so the \`cancelOn\` of their own release cancels its unfinished runs: ${named}. If it was renamed, give the new one \`formerly: ["${name}"]\`, or their teardowns can remove what it builds.`;
  return { kind: "note", text };
}

export function checkGitHubCalls({ name, problems }: WebhookView): Finding[] {
  return problems.map(({ doing, message, since }) => {
    const text = `Webhook ${name} has been failing at ${doing} since ${since}. ${message}`;
    return { kind: "problem", webhook: name, text };
  });
}

export function checkGitHubApp(webhook: string, value: string | undefined): Finding[] {
  if (parseAppSecret(value ?? "")) return [];
  const text = `Webhook ${webhook} has no GitHub App yet. Run \`belay github setup ${webhook}\`.`;
  return [{ kind: "problem", webhook, text }];
}

export function checkLatestDeliveries(webhook: string, latest: readonly Pick<DeliverySummary, "key">[]): Finding[] {
  if (latest.length === 0 || latest.some((delivery) => delivery.key !== null)) return [];
  const subject = latest.length === 1 ? "The only delivery" : `None of the latest ${latest.length} deliveries`;
  const text = `${subject} to webhook ${webhook} has ${latest.length === 1 ? "no" : "a"} key, and only one with a key can cancel or resume. Check the events that the sender sends, or the source's keyField or keys.`;
  return [{ kind: "note", webhook, text }];
}

/** `available` is the account's unreserved concurrency in the Region, and `quota` what the last deploy took it to be. */
export function checkConcurrency(consumers: number, available: number, quota = available): Finding[] {
  const spare = available - consumers;
  const used = `The queue consumers can use ${consumers} of the account's ${available} concurrent Lambdas`;
  if (spare < SPARE.least) {
    const text = `${used}, so a burst can starve ingress and lose deliveries. Lower the construct's concurrency or have AWS raise the quota, then deploy again.`;
    return [{ kind: "problem", text }];
  }
  if (spare < SPARE.plenty) {
    const text = `${used}. Ingress shares the other ${spare} with the API, the gate and the sweeper, so a burst of webhooks can be refused. Have AWS raise the quota, then deploy again.`;
    return [{ kind: "note", text }];
  }
  if (available < 2 * quota) return [];
  const text = `The stack is sized for ${quota} concurrent Lambdas, and the account allows ${available}. Deploy again to use them. If this stays, read the log of Belay's lifecycle function.`;
  return [{ kind: "note", text }];
}

export function checkAlarms(unheard = 0): Finding[] {
  if (unheard === 0) return [];
  const text = `Nobody is notified of ${unheard} of the stack's alarms, so a leak or a failed cancel can go unseen. Give the construct an alarmTopic, and subscribe to it.`;
  return [{ kind: "note", text }];
}
