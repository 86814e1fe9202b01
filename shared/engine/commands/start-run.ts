import { keyFromInput, needsDelivery } from "../../model/app/input-key.ts";
import type { WorkflowSpec } from "../../model/app/manifest.ts";
import { type DeliveryHead, headOf } from "../../model/deliveries/delivery.ts";
import { matchesEvent, sharesTeam } from "../../model/deliveries/routing.ts";
import { BelayError } from "../../model/errors.ts";
import type { Json } from "../../model/json.ts";
import { LIMITS } from "../../model/limits.ts";
import type { Run } from "../../model/runs/run.ts";
import { readerFor } from "../attempts/host.ts";
import { withinTime } from "../attempts/supervise.ts";
import { spellTypedKey } from "../deliveries/renames.ts";
import type { Ports } from "../ports.ts";
import { createRun } from "../runs/create-run.ts";
import { audit } from "../store/audit.ts";
import { storeValue } from "../store/blobs.ts";
import { readDelivery } from "../store/deliveries.ts";
import { deliveryRef, digest, runId } from "../store/ids.ts";
import { readHeader, runKey } from "../store/runs.ts";
import { refuseIfPaused, requireWorkflow } from "./find.ts";

/** Within the time that API Gateway gives a request. */
const SCHEMA_TIMEOUT_MS = 20_000;

export interface StartRequest {
  readonly input?: Json;
  readonly idempotencyKey?: string;
  /** Without `webhook`, it is looked for on the webhooks that start the workflow. */
  readonly delivery?: { readonly webhook?: string; readonly deliveryId: string };
  readonly scheduledAt?: number;
}

/** Gives the run's id. */
export async function startRun(
  ports: Ports,
  workflowId: string,
  request: StartRequest,
  actor: string,
): Promise<string> {
  const workflow = requireWorkflow(ports, workflowId);
  if (Buffer.byteLength(JSON.stringify(request.input ?? null)) > LIMITS.valueBytes) {
    const limit = `${LIMITS.valueBytes / 2 ** 20} MB`;
    throw new BelayError("too_large", `The input is over ${limit}. Store the data elsewhere and pass its address.`);
  }
  const { idempotencyKey, scheduledAt } = request;
  const id = runId(ports.deployment, workflow.id, "manual", idempotencyKey ?? [ports.random.token()]);
  const fingerprint = idempotencyKey === undefined ? undefined : digest(request.input, request.delivery, scheduledAt);
  const sameRequest = (run: Run): string => {
    if (run.fingerprint === fingerprint) return id;
    throw new BelayError("conflict", `That idempotency key started run ${id} with another request. Use a new key.`);
  };
  const earlier = fingerprint === undefined ? undefined : await readHeader(ports, id);
  if (earlier) return sameRequest(earlier.run);

  await refuseIfPaused(ports, workflow.id);
  const delivery = await chooseDelivery(ports, workflow, request.delivery);
  const input = delivery && request.input === undefined ? undefined : await parseInput(ports, workflow, request.input);
  // A schema that passes an input without a field makes it optional. A delivery or a schedule needs no input at all.
  const needsNone =
    delivery?.key !== undefined || (request.input === undefined && (delivery ?? workflow.cron) !== undefined);
  const typed =
    workflow.inputKey === undefined
      ? undefined
      : keyFromInput(workflow.inputKey, { given: request.input, parsed: input }, workflow.hasInput || needsNone);
  const inputKey = typed && (await spellTypedKey(ports, workflow, typed));
  if (delivery?.key !== undefined && inputKey !== undefined && inputKey !== delivery.key) {
    throw new BelayError(
      "invalid",
      `The input is about ${inputKey} and the delivery about ${delivery.key}. Give one of them.`,
    );
  }

  const createdAt = ports.clock.now();
  const run = await createRun(ports, workflow, {
    id,
    release: ports.deployed.id,
    createdAt,
    startedBy: "operator",
    delivery,
    fingerprint,
    key: delivery?.key ?? inputKey,
    input: await storeValue(ports, runKey(id).pk, input),
    scheduledAt: scheduledAt ?? (workflow.cron && createdAt),
  });
  await audit(ports, { event: "run_start", actor, workflow: workflow.id, run: id }, run.createdAt);
  return sameRequest(run);
}

async function chooseDelivery(
  ports: Ports,
  workflow: WorkflowSpec,
  named: StartRequest["delivery"],
): Promise<DeliveryHead | undefined> {
  if (!named) {
    if (!needsDelivery(workflow)) return undefined;
    const fix = "Name one with --delivery, send one with belay send, or give the workflow an input or inputKey.";
    throw new BelayError("invalid", `Workflow ${workflow.id} needs a delivery to start from. ${fix}`);
  }
  const { manifest } = ports.deployed;
  const webhooks = named.webhook === undefined ? new Set(workflow.on.map(({ webhook }) => webhook)) : [named.webhook];
  for (const webhook of webhooks) {
    const delivery = (await readDelivery(ports, deliveryRef(webhook, named.deliveryId)))?.value;
    if (!delivery) continue;
    // The payload's fields need not match, but its event decides the type that the workflow's code expects.
    if (matchesEvent(workflow.on, delivery) && sharesTeam(manifest, workflow, webhook)) return headOf(delivery);
    throw new BelayError(
      "invalid",
      `Workflow ${workflow.id} does not start on ${delivery.event} deliveries of ${webhook}.`,
    );
  }
  const where = `on a webhook that starts ${workflow.id}`;
  throw new BelayError(
    "not_found",
    `There is no delivery ${named.deliveryId} ${where}. List them with: belay deliveries`,
  );
}

async function parseInput(ports: Ports, workflow: WorkflowSpec, input: Json | undefined): Promise<Json | undefined> {
  if (!workflow.hasInput) return input;
  const session = await ports.runner.open(ports.deployed);
  const host = { read: readerFor(ports, ports.deployed.manifest), log: (): void => {} };
  try {
    let error = "";
    // No input also counts as an empty object, which takes a schema's defaults and names its missing fields.
    for (const value of input === undefined ? [undefined, {}] : [input]) {
      const execution = session.call({ kind: "parseInput", workflow: workflow.id, value }, host);
      const { result } = await withinTime(ports, execution, SCHEMA_TIMEOUT_MS, 0);
      if (result.kind === "returned") return result.value;
      if (result.kind !== "threw")
        throw new BelayError("unavailable", `The input schema of ${workflow.id} did not answer.`);
      error = result.error;
    }
    throw new BelayError("invalid", error);
  } finally {
    await session.close();
  }
}
