// package.json also names undici, because this handler accepts undici 8, which pnpm would pick and Node 20 cannot load.
import { UndiciHttpHandler } from "@smithy/undici-http-handler";
import type { ClientConfig } from "../../shared/aws/client-config.ts";

/** Longer than a long poll, and than any pause of a busy laptop. */
const TIMEOUT_MS = 30_000;

/** The embedded servers want a signature but check none, and making one for each call would slow `belay dev` by a fifth. */
const SIGNED = {
  authorization:
    "AWS4-HMAC-SHA256 Credential=local/20260101/us-east-1/local/aws4_request, SignedHeaders=host, Signature=0",
  "x-amz-date": "20260101T000000Z",
};

const QUIET_VARIABLE = "AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED";

/** For an embedded server. Everything is spelt out, so that the user's own AWS profile has no say. */
export function localClientConfig(endpoint: string): ClientConfig {
  return {
    // Here one process makes every function's calls, and each takes a quarter less CPU time than with `node:http`.
    requestHandler: new UndiciHttpHandler({ dispatcher: { headersTimeout: TIMEOUT_MS, bodyTimeout: TIMEOUT_MS } }),
    endpoint,
    region: "us-east-1",
    credentials: { accessKeyId: "local", secretAccessKey: "local" },
    signer: { sign: async (request) => ({ ...request, headers: { ...request.headers, ...SIGNED } }) },
    defaultsMode: "standard",
    useFipsEndpoint: false,
    useDualstackEndpoint: false,
  };
}

/** The SDK's first client warns that later versions drop Node 20. Belay pins the version, so users need do nothing. */
export function withoutNodeWarning<T>(makeClient: () => T): T {
  if (QUIET_VARIABLE in process.env) return makeClient();
  process.env[QUIET_VARIABLE] = "true";
  try {
    return makeClient();
  } finally {
    delete process.env[QUIET_VARIABLE];
  }
}
