import { randomUUID } from "node:crypto";
import { createReadStream } from "node:fs";
import type { Command } from "commander";
import { readAnswer } from "../../infra/client/api.ts";
import { eventName } from "../../shared/model/api/summaries.ts";
import type { Receipt } from "../../shared/model/api/views.ts";
import type { Manifest, Source } from "../../shared/model/app/manifest.ts";
import { describeUse, usesOf } from "../../shared/model/check/config.ts";
import { coversEvent, matches } from "../../shared/model/deliveries/match.ts";
import { route } from "../../shared/model/deliveries/routing.ts";
import { composeDelivery } from "../../shared/model/deliveries/samples/compose.ts";
import { suggestSample } from "../../shared/model/deliveries/samples/suggest.ts";
import { secretVariable } from "../../shared/model/deliveries/secrets.ts";
import { type Description, describeDelivery, headersOf } from "../../shared/model/deliveries/sources/describe.ts";
import { textAt } from "../../shared/model/deliveries/sources/fields.ts";
import { requireSource } from "../../shared/model/deliveries/sources/require.ts";
import { OUTCOME_HEADER, type Outgoing } from "../../shared/model/deliveries/sources/scheme.ts";
import { hasUrl, schemeOf } from "../../shared/model/deliveries/sources/schemes.ts";
import { signDelivery } from "../../shared/model/deliveries/sources/sign.ts";
import { BelayError, messageOf } from "../../shared/model/errors.ts";
import { id, suggestionsOf } from "../action.ts";
import { manifestAt, type OpenedTarget, openTarget } from "../app.ts";
import { connect } from "../client.ts";
import { status } from "../format.ts";
import { outputOf } from "../output.ts";
import { readBounded } from "../read-input.ts";
import { findRuntime, type Target, targetOf } from "../target.ts";

interface Options {
  readonly file?: string;
  readonly set?: readonly string[];
  readonly id?: string;
}

type Answer = Receipt | { readonly deliveryId: string; readonly outcome: "handshake" };

type Sender = (outgoing: Outgoing) => Promise<{ readonly delivery: Description; readonly answer: Answer }>;

const TIMEOUT_MS = 30_000;

const EXAMPLES = `
Examples:
  belay send github pull_request.labeled
  belay send github pull_request.closed --set pull_request.number=57 --set pull_request.merged=true
  belay send github push --file push.json
  belay send stripe invoice.paid --set data.object.id=in_123
  belay send slack block_actions --set actions.0.value=release-7`;

export function register(program: Command): void {
  program
    .command("send")
    .description("sign and send a delivery, from a file or a built-in sample dated now")
    .argument("<webhook>", "a webhook's name", id)
    .argument("[event]", "EVENT, or EVENT.ACTION for GitHub and GitLab (default: the first that a condition names)", id)
    .option("-f, --file <file>", "the payload, or - for standard input")
    .option("--set <path=value>", "change one field of the payload (repeatable)", collect)
    .option("--id <id>", "the delivery's id; repeat one to redeliver", id)
    .addHelpText("after", EXAMPLES)
    .action(send);
}

function collect(value: string, earlier: readonly string[] = []): string[] {
  return [...earlier, value];
}

async function send(webhook: string, event: string | undefined, options: Options, command: Command): Promise<void> {
  const target = targetOf(command);
  const manifest = await manifestAt(target);
  const source = requireSource(manifest, webhook);
  const file = await readFile(source, options.file);
  const sender = await (hasUrl(source) ? signingSender : apiSender)(target, source);

  const name = event ?? (file ? undefined : firstEvent(manifest, source));
  const draft = { name, file, changes: options.set ?? [], id: options.id, freshId: randomUUID(), now: Date.now() };
  const { delivery, answer } = await sender(composeDelivery(source, draft));

  const out = outputOf(command);
  out.result(answer, () => {
    const about = delivery.key === undefined ? "with no key" : `about ${delivery.key}`;
    const outcome = answer.outcome === "handshake" ? answer.outcome : status(answer.outcome);
    out.line(`Sent ${titleOf(source, delivery)} ${about}:`, outcome);
    if (answer.outcome === "handshake") return;
    const surprise = nearMisses(manifest, delivery) ?? heldBack(manifest, delivery, answer);
    for (const remark of [delivery.timeNote, surprise]) if (remark) out.note(remark);
    out.note(`See what it did with ${suggestionsOf(command)("deliveries", webhook, answer.deliveryId)}.`);
  });
}

/** Posts to the webhook's URL, as its real sender does. */
async function signingSender(target: Target, source: Source): Promise<Sender> {
  const opened = await openTarget(target);
  const url = urlOf(target, opened, source);
  const secret = await opened.secrets.get({ kind: "webhook", source });
  if (secret === undefined) {
    throw new BelayError("not_found", `The webhook has no secret. Run \`belay secret set ${source.name}\`.`);
  }
  return async (outgoing) => {
    const headers = signDelivery(source, secret, outgoing);
    const body = Buffer.from(outgoing.body);
    const delivery = describeDelivery(source, { headers: headersOf(headers), body });
    const answer = await post(url, headers, body, delivery).catch((error) => explainRefusal(error, target, source));
    return { delivery, answer };
  };
}

/** A source with no URL is reached through the API, which IAM guards. */
async function apiSender(target: Target, source: Source): Promise<Sender> {
  const api = await connect(target);
  return async ({ body }) => {
    const delivery = describeDelivery(source, { headers: new Map(), body: Buffer.from(body) });
    const request = { params: { webhook: source.name }, body: { event: delivery.payload } };
    return { delivery, answer: await api.post("/webhooks/{webhook}/events", request) };
  };
}

function firstEvent(manifest: Manifest, source: Source): string | undefined {
  const uses = usesOf(manifest).filter(({ condition }) => condition.webhook === source.name);
  return uses.flatMap(({ condition }) => suggestSample(source, condition) ?? [])[0]?.name;
}

function titleOf(source: Source, { event, payload }: Description): string {
  const action = textAt(payload, schemeOf(source).samples.layout(source).action ?? "action");
  return eventName({ event, action: action ?? null });
}

async function readFile(source: Source, path: string | undefined): Promise<Buffer | undefined> {
  if (path === undefined) return undefined;
  const subject = path === "-" ? "Standard input" : `The file ${path}`;
  const bytes = await readBounded(subject, path === "-" ? process.stdin : createReadStream(path));
  // Refused here, a bad payload is named as the user knows it.
  schemeOf(source).parse(bytes, subject);
  return bytes;
}

function urlOf(target: Target, { stack }: OpenedTarget, { name }: Source): string {
  if (target.kind === "local") return `${findRuntime(target).webhooks}/webhooks/${name}`;
  const url = stack?.webhooks.get(name)?.url;
  if (url !== undefined) return url;
  throw new BelayError("not_found", `The stack ${target.name} has no webhook ${name} yet. Run \`cdk deploy\` first.`);
}

async function post(
  url: string,
  headers: Record<string, string>,
  body: Buffer,
  { deliveryId }: Description,
): Promise<Answer> {
  // A redirect would carry a token to wherever it points.
  const init = { method: "POST", headers, body, redirect: "error", signal: AbortSignal.timeout(TIMEOUT_MS) } as const;
  const response = await fetch(url, init).catch((error: Error) => {
    // An error with no cause is about a header, and quotes its value, which may be the secret.
    const problem =
      error.name === "TypeError" && !error.cause ? "a header is not ASCII" : messageOf(error.cause ?? error);
    throw new BelayError("unavailable", `Could not send to ${url}: ${problem}. Check it, and send again.`);
  });
  const outcome = response.headers.get(OUTCOME_HEADER);
  return outcome === null ? readAnswer(response) : ({ deliveryId, outcome } as Answer);
}

function explainRefusal(error: unknown, target: Target, { name }: Source): never {
  if (!(error instanceof BelayError) || error.code !== "unauthorized" || target.kind !== "local") throw error;
  const next = `Give ${secretVariable(name)} the same value here as where \`belay dev\` runs, or unset it in both.`;
  throw new BelayError("unauthorized", `The runtime has another secret for ${name}. ${next}`);
}

/** A mistyped action or label looks like any other delivery that nobody wants, so this shows what was wanted. */
function nearMisses(manifest: Manifest, delivery: Description): string | undefined {
  const uses = usesOf(manifest).filter(({ condition }) => condition.webhook === delivery.webhook);
  if (uses.some(({ condition }) => matches(condition, delivery))) return undefined;
  const near = uses.filter(({ condition }) => coversEvent(condition, delivery.event));
  if (near.length === 0) return `No condition is on the event ${delivery.event}. \`belay check\` lists them.`;
  return ["It matches none of these:", ...near.map((use) => `  ${describeUse(use)}`)].join("\n");
}

/** A delivery with a key is `early` even when a pause or a team kept it from starting a run, which hides the cause. */
function heldBack(manifest: Manifest, delivery: Description, { outcome }: Receipt): string | undefined {
  if (outcome !== "early" && outcome !== "no_subscribers") return undefined;
  const ended = route(manifest, delivery).declined.find(({ decision }) => decision === "already_ended");
  if (ended) return `It did not start ${ended.workflow}, because what it is about is already closed or deleted.`;
  const start = usesOf(manifest).find(({ role, condition }) => role === "start" && matches(condition, delivery));
  return start && `It did not start ${start.workflow.id}, which is paused, of another team, or not deployed like this.`;
}
