/** What Belay's work costs, from counted calls. */
import { type FunctionName, QUEUE_NAMES } from "../../shared/model/topology.ts";
import { atMost, type Figure } from "../figure.ts";
import { dollarsOf, gbSecondsOf, LAMBDA_MS, PER_MILLION, PER_MONTH } from "../prices.ts";
import type { Usage } from "./meter.ts";
import type { CountedSystem, Measured } from "./system.ts";

/** An idle event source mapping keeps two pollers, each in 20 s long polls, or five if its concurrency is capped. */
const IDLE_POLLERS = 5;

const POLLS_A_MINUTE = 3;
const MINUTES_A_MONTH = 30 * 24 * 60;

type Counts = Omit<Usage, "partitions">;

export interface Costs {
  readonly chainedTask: Counts;
  readonly webhookRun: Measured;
  readonly threeTaskRun: Counts;
  readonly idleSweep: Counts;
  /** The same sweep, with a sleeping and a waiting run in the tables. */
  readonly parkedSweep: Counts;
}

export async function countCosts({ runtime, label, measure }: CountedSystem): Promise<Costs> {
  const run = (workflow: string): Promise<Measured> => measure(() => label(workflow));
  // A function's first run also stores or finds its release.
  await run("chain_1");
  const webhookRun = await run("chain_1");
  const threeTaskRun = await run("chain_3");
  const [short, long] = [await run("chain_5"), await run("chain_15")];
  const each = (field: keyof Counts): number => (long[field] - short[field]) / 10;
  // A sweeper that starts cold also checks that its release is stored.
  await runtime.functions.sweep();
  const idleSweep = await measure(runtime.functions.sweep);
  for (const workflow of ["sleeper_1", "waiter"]) await run(workflow);
  return {
    chainedTask: {
      calls: each("calls"),
      writeUnits: each("writeUnits"),
      readUnits: each("readUnits"),
      messages: each("messages"),
    },
    webhookRun,
    threeTaskRun,
    idleSweep,
    parkedSweep: await measure(runtime.functions.sweep),
  };
}

/**
 * With all its time at the memory of `name`. A message is sent, received and deleted, and is one invocation.
 * `otherInvocations` are those that no message causes.
 */
function dollars({ calls, writeUnits, readUnits, messages }: Counts, name: FunctionName, otherInvocations = 0): number {
  const invocations = messages + otherInvocations;
  const gbSeconds = gbSecondsOf(name, calls * LAMBDA_MS.call + Math.max(1, invocations) * LAMBDA_MS.rest);
  return dollarsOf({ readUnits, writeUnits, queueRequests: 3 * messages, invocations, gbSeconds });
}

interface Standing {
  readonly alarms: number;
  readonly secrets: number;
}

/** What a month costs even if no function ever runs. */
export function standingDollars({ alarms, secrets }: Standing): number {
  const polls = QUEUE_NAMES.length * IDLE_POLLERS * POLLS_A_MINUTE * MINUTES_A_MONTH;
  return (polls * PER_MILLION.queueRequest) / 1e6 + alarms * PER_MONTH.alarm + secrets * PER_MONTH.secret;
}

export function idleDollars(sweep: Counts, stack: Standing): number {
  return MINUTES_A_MONTH * dollars(sweep, "sweeper", 1) + standingDollars(stack);
}

export function costFigures({ chainedTask, webhookRun, threeTaskRun, idleSweep, parkedSweep }: Costs): Figure[] {
  const extra = (field: keyof Counts): number => parkedSweep[field] - idleSweep[field];
  return [
    atMost("Chained task: DynamoDB calls", chainedTask.calls, 6),
    atMost("Chained task: write units", chainedTask.writeUnits, 5),
    atMost("Chained task: messages", chainedTask.messages, 1),
    atMost("Chained task: dollars a million", dollars(chainedTask, "worker") * 1e6, 6),
    atMost("24 KB webhook to a finished run: DynamoDB calls", webhookRun.calls, 18),
    atMost("24 KB webhook to a finished run: write units", webhookRun.writeUnits, 28),
    atMost("24 KB webhook to a finished run: messages", webhookRun.messages, 2),
    atMost(
      "24 KB webhook to a finished run: dollars a million, before API Gateway's 1",
      dollars(webhookRun, "worker", 1) * 1e6,
      16,
    ),
    atMost("Three-task run: calls to DynamoDB and to SQS", threeTaskRun.calls + threeTaskRun.messages, 20),
    atMost("Sleeping or waiting run: calls and messages before it is due", extra("calls") + extra("messages"), 0),
  ];
}
