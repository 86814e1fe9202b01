import type { DynamoDBClientConfig } from "@aws-sdk/client-dynamodb";

/** What every SDK client accepts. On Lambda, the region and the credentials come from the environment. */
export type ClientConfig = Pick<
  DynamoDBClientConfig,
  | "region"
  | "credentials"
  | "signer"
  | "logger"
  | "requestHandler"
  | "useFipsEndpoint"
  | "useDualstackEndpoint"
  | "defaultsMode"
> & { readonly endpoint?: string };

/** By default the SDK waits for ever, and a timeout alone only logs. The last setting covers a body that stalls. */
export function timeoutsOf(ms: number): ClientConfig {
  return { requestHandler: { requestTimeout: ms, throwOnRequestTimeout: true, socketTimeout: ms } };
}

/** DynamoDB and SQS answer in milliseconds. This leaves ingress time for a second and a third try. */
export const STORAGE_TIMEOUT_MS = 2_500;

/** For the slower control APIs: ECS, CloudWatch Logs and Secrets Manager. */
export const CONTROL_TIMEOUT_MS = 8_000;
