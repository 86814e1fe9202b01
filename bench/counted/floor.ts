/** The floor: one run's storage and queue calls, sent again through bare SDK clients with no engine between them. */
import { setTimeout as delay } from "node:timers/promises";
import * as dynamodb from "@aws-sdk/client-dynamodb";
import { CreateQueueCommand, ReceiveMessageCommand, SendMessageCommand, SQSClient } from "@aws-sdk/client-sqs";
import pMap from "p-map";
import { localClientConfig } from "../../infra/local/client-config.ts";
import { type Figure, noted, percentile, range } from "../figure.ts";
import { monotonic } from "../mark.ts";
import type { SdkCall } from "./meter.ts";
import type { CountedSystem } from "./system.ts";

const TIMED_RUNS = 400;

type Command = new (input: unknown) => dynamodb.GetItemCommand;

/** The same call about items of its own. Those would not meet a put's condition, so it is left out. */
function copyOf(input: unknown, suffix: number): unknown {
  if (Array.isArray(input)) return input.map((element) => copyOf(element, suffix));
  if (typeof input !== "object" || input === null || input instanceof Uint8Array) return input;
  const isPut = "Item" in input;
  const fields = Object.entries(input).filter(([name]) => !isPut || name === "Item" || name === "TableName");
  return Object.fromEntries(
    fields
      .filter(([name]) => name !== "ClientRequestToken")
      .map(([name, value]) => [name, name === "pk" ? { S: `${value.S}#${suffix}` } : copyOf(value, suffix)]),
  );
}

export async function floorFigures({ runtime, label, measure }: CountedSystem): Promise<Figure[]> {
  await measure(() => label("chain_3"));
  const { trace } = await measure(() => label("chain_3"));
  const { endpoints } = runtime.wiring;
  const tables = new dynamodb.DynamoDBClient({ ...localClientConfig(endpoints.dynamodb), cacheMiddleware: true });
  const queues = new SQSClient({ ...localClientConfig(endpoints.sqs), cacheMiddleware: true });
  const { QueueUrl } = await queues.send(new CreateQueueCommand({ QueueName: "floor" }));
  let copies = 0;

  async function replay(calls: readonly SdkCall[]): Promise<number> {
    const copy = copies++;
    const startedAt = monotonic();
    for (const { commandName, input } of calls) {
      const TableCommand = (dynamodb as unknown as Record<string, Command | undefined>)[commandName];
      if (TableCommand) await tables.send(new TableCommand(copyOf(input, copy)));
      else {
        await queues.send(new SendMessageCommand({ QueueUrl, MessageBody: "hint" }));
        await queues.send(new ReceiveMessageCommand({ QueueUrl, WaitTimeSeconds: 5, VisibilityTimeout: 900 }));
      }
    }
    return monotonic() - startedAt;
  }

  // The task's first line follows the worker's second write of the header, which claims it.
  const [, claim] = trace.filter(({ input }) => input.Item?.sk?.S === "run");
  const toFirstLine = trace.slice(0, trace.indexOf(claim as (typeof trace)[number]) + 1);
  await pMap(range(100), () => replay(trace), { concurrency: 32 });
  const latencies: number[] = [];
  for (const _ of range(50)) latencies.push(await delay(300).then(() => replay(toFirstLine)));
  const startedAt = monotonic();
  await pMap(range(TIMED_RUNS), () => replay(trace), { concurrency: 32 });
  return [
    noted(
      `Floor: the ${toFirstLine.length} calls before the first task line, in turn, p50 (ms)`,
      percentile(latencies, 0.5),
    ),
    noted(
      `Floor: a three-task run's ${trace.length} calls, runs a second, 32 in flight`,
      (TIMED_RUNS * 1_000) / (monotonic() - startedAt),
    ),
  ];
}
