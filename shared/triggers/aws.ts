import { AwsV4Signer } from "aws4fetch";
import type { CallContext } from "./credential.ts";
import { call, type Service } from "./http.ts";

export interface AwsCredentials {
  readonly accessKeyId: string;
  readonly secretAccessKey: string;
  readonly sessionToken?: string;
}

export interface AwsOptions {
  /** By default, the function's own. */
  readonly region?: string;
  /** By default, the function's role. The AWS SDK's credential providers fit here. */
  readonly credentials?:
    | ((context: CallContext) => AwsCredentials | Promise<AwsCredentials>)
    | (() => Promise<AwsCredentials>);
  /** By default, `AWS_ENDPOINT_URL` or the service's own in the region. */
  readonly endpoint?: string;
}

/** `id` begins the service's host name, and is its name in signatures. `target` is for `awsActions`. */
export function awsService(name: string, id: string, options: AwsOptions, target?: string): Service {
  return {
    name,
    baseUrl: () => options.endpoint ?? process.env.AWS_ENDPOINT_URL ?? awsOrigin(id, options),
    async authorize(context, { method, url, body, headers }) {
      const signer = new AwsV4Signer({
        ...(await signingOf(id, options, context)),
        method,
        url,
        body: body as string | undefined,
        headers: target ? { "content-type": "application/x-amz-json-1.1", "x-amz-target": target } : headers,
      });
      return Object.fromEntries((await signer.sign()).headers);
    },
  };
}

export type AwsAction = <T>(context: CallContext, action: string, input: object) => Promise<T>;

/** For the services that speak AWS's JSON protocol, in which a header names the action. */
export function awsActions(name: string, id: string, prefix: string, options: AwsOptions): AwsAction {
  return (context, action, input) =>
    call(awsService(name, id, options, `${prefix}.${action}`), context, "POST /", input);
}

/** The bearer token that EKS accepts: a presigned GetCallerIdentity, which the cluster itself sends. */
export function eksToken(
  cluster: string,
  options: Omit<AwsOptions, "endpoint"> = {},
): (context: CallContext) => Promise<string> {
  return async (context) => {
    const signer = new AwsV4Signer({
      ...(await signingOf("sts", options, context)),
      url: `${awsOrigin("sts", options)}/?Action=GetCallerIdentity&Version=2011-06-15&X-Amz-Expires=60`,
      headers: { "x-k8s-aws-id": cluster },
      signQuery: true,
    });
    return `k8s-aws-v1.${Buffer.from((await signer.sign()).url.href).toString("base64url")}`;
  };
}

function awsOrigin(id: string, options: AwsOptions): string {
  const region = regionOf(options);
  return `https://${id}.${region}.amazonaws.com${region.startsWith("cn-") ? ".cn" : ""}`;
}

function regionOf(options: AwsOptions): string {
  const region = options.region ?? process.env.AWS_REGION ?? process.env.AWS_DEFAULT_REGION;
  if (!region) throw new Error("There is no AWS region. Set AWS_REGION, or give the trigger a region.");
  return region;
}

async function signingOf(
  service: string,
  options: AwsOptions,
  context: CallContext,
): Promise<AwsCredentials & { service: string; region: string }> {
  const { accessKeyId, secretAccessKey, sessionToken } = await (options.credentials ?? roleCredentials)(context);
  return { accessKeyId, secretAccessKey, sessionToken, service, region: regionOf(options) };
}

/** Lambda puts its role's credentials in the environment. */
function roleCredentials(): AwsCredentials {
  const { AWS_ACCESS_KEY_ID: accessKeyId, AWS_SECRET_ACCESS_KEY: secretAccessKey, AWS_SESSION_TOKEN } = process.env;
  if (accessKeyId && secretAccessKey) return { accessKeyId, secretAccessKey, sessionToken: AWS_SESSION_TOKEN };
  throw new Error(
    'There are no AWS credentials. Before belay dev, run eval "$(aws configure export-credentials --format env)", ' +
      "or give the trigger credentials.",
  );
}
