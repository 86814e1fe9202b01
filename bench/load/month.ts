/** A month's bill for a team's builds. One day is played through the real handlers on the virtual clock, and counted 30 times. */
import { randomBytes } from "node:crypto";
import type { APIGatewayProxyEventV2, Context } from "aws-lambda";
import { type App, defineApp, github, workflow } from "belay-workflows";
import { createIngress } from "../../functions/ingress/handler.ts";
import { capsFor, FUNCTIONS, QUOTAS, TABLES, TTL_FIELD } from "../../shared/model/topology.ts";
import { standingDollars } from "../counted/cost.ts";
import { countIdleResources } from "../deployed.ts";
import { type Figure, noted, range, sum } from "../figure.ts";
import { SECRET, signedDelivery } from "../github.ts";
import { FARGATE_PER_SECOND, gbSecondsOf, LAMBDA_MS, PER_GB_LOGGED, PER_MILLION, PER_MONTH } from "../prices.ts";
import { CloudWatch } from "./cloudwatch.ts";
import { Fargate } from "./fargate.ts";
import { DAY, HOUR, MINUTE, SECOND, Stack } from "./stack.ts";
import { sizeOf } from "./storage.ts";

const DAYS = 30;

/** Each day. Of ten deliveries one starts a run, and of ten runs one is cancelled while its container is at work. */
const TRAFFIC = { deliveries: 1_000, runs: 100, cancels: 10, withinMs: 10 * HOUR };

/** A run has three of these and one container. */
const FUNCTION_TASK = { ms: 20 * SECOND, logLines: 20 };
const CONTAINER = { cpu: 1024, memory: 2048, startMs: 30 * SECOND, ms: 5 * MINUTE, logBytes: 50_000 } as const;

/** Assumed, since AWS writes them: Lambda's three lines for an invocation, and a line of the API's access log. */
const LOG_BYTES = { invocation: 350, request: 250 };

/** What DynamoDB adds to the stored size of each item and each index entry. */
const OVERHEAD_BYTES = 100;

const GB = 2 ** 30;

function buildsOn(stack: Stack, onOwnTime: (ms: number) => void): App {
  const gh = github("github");
  const when = (action: "labeled" | "unlabeled") => [gh.on("pull_request", { action, "label.name": "build" })];
  const run = async ({ log }: { log(line: string): void }): Promise<void> => {
    for (const _ of range(FUNCTION_TASK.logLines)) {
      log(randomBytes(50).toString("hex"));
      await stack.sleep(FUNCTION_TASK.ms / FUNCTION_TASK.logLines);
    }
    onOwnTime(FUNCTION_TASK.ms);
  };
  const build = workflow("build", { on: when("labeled"), cancelOn: when("unlabeled") });
  const prepare = build.task("prepare", { run });
  const size = { cpu: CONTAINER.cpu, memory: CONTAINER.memory };
  const test = build.container("test", { after: [prepare], image: "node:24", command: ["npm", "test"], ...size });
  build.task("publish", { after: [test], run });
  build.task("clean", { teardownOf: prepare, run });
  return defineApp({ webhooks: [gh], workflows: [build] });
}

async function playDay(stack: Stack): Promise<void> {
  const endsAt = stack.now + DAY;
  const ingress = createIngress({ ...stack.ports, secrets: { webhook: async () => [SECRET] } });
  const context = { getRemainingTimeInMillis: () => FUNCTIONS.ingress.timeoutSeconds * SECOND } as Context;
  const [perRun, perCancel] = [TRAFFIC.deliveries / TRAFFIC.runs, TRAFFIC.deliveries / TRAFFIC.cancels];
  for (const index of range(TRAFFIC.deliveries)) {
    const action = index % perRun === 0 ? "labeled" : index % perCancel === perRun / 2 ? "unlabeled" : "edited";
    const signed = signedDelivery(action, 1 + Math.floor(index / perRun), "build", stack.now);
    const event = { ...signed, rawPath: "/webhooks/github", requestContext: { http: { method: "POST" } } };
    const answer = await stack.answer(stack.invoked("ingress", ingress(event as APIGatewayProxyEventV2, context)));
    if (answer.statusCode !== 202) throw new Error(`A delivery was answered ${answer.statusCode}: ${answer.body}`);
    await stack.pass(TRAFFIC.withinMs / TRAFFIC.deliveries);
  }
  await stack.pass(endsAt - stack.now);

  const count = (state: string): number => stack.runs().filter(({ outcome }) => outcome?.state === state).length;
  const [succeeded, cancelled] = [count("success"), count("cancelled")];
  if (stack.troubles.length > 0 || cancelled !== TRAFFIC.cancels || succeeded + cancelled !== TRAFFIC.runs) {
    throw new Error([`${succeeded} runs succeeded and ${cancelled} were cancelled.`, ...stack.troubles].join("\n"));
  }
}

/** What the tables hold once every day is like this one: each record counts once for each day that it is kept. */
function storedBytes(stack: Stack): number {
  const daysUntil = (expiry: unknown): number =>
    typeof expiry === "number" ? Math.max(1, Math.ceil((expiry * SECOND - stack.now) / DAY)) : 1;
  const sizes = Object.values(stack.stores).flatMap((store) =>
    [undefined, ...TABLES[store.name].indexes]
      .flatMap((index) => store.scan(index))
      .map((entry) => (sizeOf(entry) + OVERHEAD_BYTES) * daysUntil(store.get(entry)?.[TTL_FIELD])),
  );
  return sum(sizes);
}

export async function monthFigures(folder: string): Promise<Figure[]> {
  const cloudWatch = new CloudWatch(() => stack.now);
  const fargate = new Fargate(() => stack, CONTAINER);
  const stack: Stack = new Stack({
    caps: capsFor(QUOTAS.usual),
    loadMs: LAMBDA_MS.rest,
    containers: fargate,
    onMetric: cloudWatch.metric,
  });
  let ownGbSeconds = 0;
  stack.deploy(
    buildsOn(stack, (ms) => {
      ownGbSeconds += gbSecondsOf("worker", ms);
    }),
  );
  await playDay(stack);

  const { usage } = stack;
  const monthly = (perDay: number, perMillion: number): number => (DAYS * perDay * perMillion) / 1e6;
  const requests = TRAFFIC.deliveries + usage.line("gate: invocations").invocations;
  const invocations = usage.total("invocations");
  const loggedGb =
    (DAYS *
      (cloudWatch.bytes +
        invocations * LOG_BYTES.invocation +
        requests * LOG_BYTES.request +
        TRAFFIC.runs * CONTAINER.logBytes)) /
    GB;
  const storedGb = storedBytes(stack) / GB;
  const metrics = cloudWatch.metricHours / (DAY / HOUR);
  const { vCpu, gb, publicAddress } = FARGATE_PER_SECOND;

  const belay = {
    "queues' long polls, alarms and one secret": standingDollars(countIdleResources(folder)),
    "DynamoDB calls": monthly(usage.writeUnits, PER_MILLION.writeUnit) + monthly(usage.readUnits, PER_MILLION.readUnit),
    "DynamoDB storage and backups": storedGb * (PER_MONTH.tableGb + PER_MONTH.backupGb),
    "Lambda, without the tasks' own time":
      monthly(invocations, PER_MILLION.invocation) +
      monthly(usage.total("gbSeconds") - ownGbSeconds, PER_MILLION.gbSecond),
    "SQS and API Gateway":
      monthly(usage.total("queueRequests"), PER_MILLION.queueRequest) + monthly(requests, PER_MILLION.httpRequest),
    metrics: metrics * PER_MONTH.metric,
    logs: loggedGb * (PER_GB_LOGGED + PER_MONTH.logGb),
  };
  const own = {
    "the function tasks' own time": monthly(ownGbSeconds, PER_MILLION.gbSecond),
    "Fargate, with public addresses":
      DAYS * fargate.billedSeconds * ((CONTAINER.cpu * vCpu + CONTAINER.memory * gb) / 1_024 + publicAddress),
  };
  const lines = Object.entries({ ...belay, ...own });
  return [
    ...lines.map(([name, dollars]) => noted(`A month of builds, dollars: ${name}`, dollars)),
    noted("A month of builds, dollars: all but the tasks' own time and Fargate", sum(Object.values(belay))),
    noted("A month of builds, dollars: all", sum(lines.map(([, dollars]) => dollars))),
    noted("Stored in the tables (MB)", storedGb * 1_024),
    noted("Logged in a month (MB)", loggedGb * 1_024),
    noted("Of that, Belay's own lines (MB)", (DAYS * cloudWatch.bytes * 1_024) / GB),
    noted("Metrics that get a value in an average hour", metrics),
  ];
}
