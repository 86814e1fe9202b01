/** What AWS charges in us-east-1, in dollars and with no free tier, and the times that the benchmark assumes. */
import { FUNCTIONS, type FunctionName } from "../shared/model/topology.ts";

export const PER_MILLION = {
  writeUnit: 0.625,
  readUnit: 0.125,
  queueRequest: 0.4,
  invocation: 0.2,
  gbSecond: 13.3334,
  httpRequest: 1,
};

export const PER_MONTH = { secret: 0.4, alarm: 0.1, metric: 0.3, tableGb: 0.25, backupGb: 0.2, logGb: 0.03 };

export const PER_GB_LOGGED = 0.5;

export const FARGATE_PER_SECOND = { vCpu: 0.000011244, gb: 0.000001235, publicAddress: 0.005 / 3_600 };

/** Assumed, not measured: a function's time for each storage call, and for the rest of a task or an invocation. */
export const LAMBDA_MS = { call: 8, rest: 10 };

/** What AWS charges for by use. */
export interface Metered {
  readUnits: number;
  writeUnits: number;
  queueRequests: number;
  invocations: number;
  gbSeconds: number;
}

export function dollarsOf({ readUnits, writeUnits, queueRequests, invocations, gbSeconds }: Metered): number {
  const millionths =
    readUnits * PER_MILLION.readUnit +
    writeUnits * PER_MILLION.writeUnit +
    queueRequests * PER_MILLION.queueRequest +
    invocations * PER_MILLION.invocation +
    gbSeconds * PER_MILLION.gbSecond;
  return millionths / 1e6;
}

/** For one write of this size, outside a transaction. */
export const writeUnitsOf = (bytes: number): number => Math.max(1, Math.ceil(bytes / 1_024));

/** For one strongly consistent read of this size. */
export const readUnitsOf = (bytes: number): number => Math.max(1, Math.ceil(bytes / 4_096));

/** At the function's default memory. */
export function gbSecondsOf(name: FunctionName, ms: number): number {
  return ((ms / 1_000) * FUNCTIONS[name].memoryMb) / 1_024;
}
