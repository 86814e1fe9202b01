import type { Hooks } from "../../infra/local/functions.ts";
import type { FunctionName } from "../../shared/model/topology.ts";

/** One `send` by one function's SDK client, whatever the SDK's own retries. */
export interface SdkCall {
  readonly function: FunctionName;
  /** Such as "PutItemCommand". */
  readonly command: string;
  readonly input: Record<string, unknown>;
  /** One of these. A failed condition is an error. */
  readonly output?: Record<string, unknown>;
  readonly error?: string;
}

/** The SDK tells its logger of each call as it ends. */
export function observeSdk(observe: (call: SdkCall) => void): NonNullable<Hooks["sdkLogger"]> {
  return (name) => {
    const log = ({ commandName, input, output, error }) => {
      if (commandName) observe({ function: name, command: commandName, input, output, error: error?.name });
    };
    return { info: log, error: log, warn() {} } as never;
  };
}
