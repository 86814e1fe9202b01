/** The in-process server that stands in for SQS. It keeps nothing across a restart, and hints can be lost. */
import type { AddressInfo } from "node:net";
import { CreateQueueCommand } from "@aws-sdk/client-sqs";
import { buildApp } from "fauxqs";
import { sqsClientOf } from "../../shared/aws/connect-inbox.ts";
import { FUNCTIONS, QUEUE_NAMES, REDELIVERY, type Settings } from "../../shared/model/topology.ts";
import { localClientConfig, withoutNodeWarning } from "./client-config.ts";
import { LOOPBACK, originOf } from "./listen.ts";
import { foreignReason } from "./origin-guard.ts";

export interface QueueServer {
  readonly endpoint: string;
  readonly urls: Settings["queues"];
  /** Comes back at the same address, with every message gone. */
  restart(): Promise<void>;
  close(): Promise<void>;
}

async function createQueues(endpoint: string): Promise<Settings["queues"]> {
  const client = withoutNodeWarning(() => sqsClientOf({ sqs: localClientConfig(endpoint) }));
  const urls: Record<string, string | undefined> = {};
  for (const name of QUEUE_NAMES) {
    const Attributes = { VisibilityTimeout: String(REDELIVERY.hiddenForTimeouts * FUNCTIONS[name].timeoutSeconds) };
    urls[name] = (await client.send(new CreateQueueCommand({ QueueName: name, Attributes }))).QueueUrl;
  }
  client.destroy();
  return urls as Settings["queues"];
}

async function open(wantedPort: number): Promise<{ port: number; urls: Settings["queues"]; close(): Promise<void> }> {
  const app = buildApp({ logger: false });
  app.addHook("onRequest", ({ headers }, reply, next) => {
    const message = foreignReason(headers.host, headers.origin);
    if (message) reply.code(403).send({ message });
    else next();
  });
  await app.listen({ host: LOOPBACK, port: wantedPort });
  const { port } = app.server.address() as AddressInfo;
  return { port, urls: await createQueues(originOf(port)), close: () => app.close() };
}

export async function startQueueServer(): Promise<QueueServer> {
  let server = await open(0);
  return {
    endpoint: originOf(server.port),
    urls: server.urls,
    async restart() {
      await server.close();
      server = await open(server.port);
    },
    close: () => server.close(),
  };
}
