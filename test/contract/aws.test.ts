import { DynamoDBClient } from "@aws-sdk/client-dynamodb";
import { DeleteMessageCommand, ReceiveMessageCommand } from "@aws-sdk/client-sqs";
import { beforeAll, describe } from "vitest";
import { localClientConfig, withoutNodeWarning } from "../../infra/local/client-config.ts";
import { startDynoxide } from "../../infra/local/dynoxide.ts";
import { startQueueServer } from "../../infra/local/queue-server.ts";
import { createTables } from "../../infra/local/tables.ts";
import { sqsClientOf } from "../../shared/aws/connect-inbox.ts";
import { sqsQueues } from "../../shared/aws/queues.ts";
import { systemClock } from "../../shared/aws/system.ts";
import { dynamoTable } from "../../shared/aws/table.ts";
import type { Table } from "../../shared/engine/ports.ts";
import { type QueuesUnderTest, queuesContract } from "./queues-contract.ts";
import { tableContract } from "./table-contract.ts";

describe("the DynamoDB adapter, on dynoxide", () => {
  let table: Table;
  beforeAll(async () => {
    const server = await startDynoxide([0, 0, 0]);
    await createTables(server.endpoint, { inbox: "inbox", runs: "runs" });
    const client = withoutNodeWarning(() => new DynamoDBClient(localClientConfig(server.endpoint)));
    table = dynamoTable(client, "runs");
    return () => {
      client.destroy();
      return server.stop();
    };
  });
  tableContract(() => table);
});

describe("the SQS adapter, on fauxqs", () => {
  let subject: QueuesUnderTest;
  beforeAll(async () => {
    const server = await startQueueServer();
    const client = sqsClientOf({ sqs: localClientConfig(server.endpoint) });
    async function receive(QueueUrl, count) {
      const hints = [];
      while (hints.length < count) {
        const request = { QueueUrl, MaxNumberOfMessages: 10, WaitTimeSeconds: 1 };
        for (const { Body, ReceiptHandle } of (await client.send(new ReceiveMessageCommand(request))).Messages ?? []) {
          hints.push(JSON.parse(Body));
          await client.send(new DeleteMessageCommand({ QueueUrl, ReceiptHandle }));
        }
      }
      return hints;
    }
    subject = {
      queues: sqsQueues(client, server.urls, systemClock),
      now: Date.now,
      receive: async (counts) =>
        Object.fromEntries(
          await Promise.all(
            Object.entries(counts).map(async ([name, n]) => [name, await receive(server.urls[name], n)]),
          ),
        ),
    };
    return () => {
      client.destroy();
      return server.close();
    };
  });
  queuesContract(() => subject);
});
