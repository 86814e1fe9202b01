import {
  BatchGetItemCommand,
  ConditionalCheckFailedException,
  DeleteItemCommand,
  type DynamoDBClient,
  GetItemCommand,
  PutItemCommand,
  QueryCommand,
  TransactionCanceledException,
  TransactionConflictException,
  TransactWriteItemsCommand,
  UpdateItemCommand,
} from "@aws-sdk/client-dynamodb";
import type { Item, Key, Query, Refused, Table } from "../engine/ports.ts";
import { backOff } from "./backoff.ts";
import { inBatches } from "./batches.ts";
import { conditionOf, keyConditionOf, updateOf } from "./expressions.ts";
import { type Attributes, marshal, marshalKey, unmarshal } from "./marshal.ts";

const KEYS_PER_BATCH = 100;
const WRITTEN = { kind: "written" } as const;

/** Why DynamoDB cancels a transaction that could succeed a moment later. */
const PASSING_REASONS = ["TransactionConflict", "ThrottlingError", "ProvisionedThroughputExceeded"];

/** The SDK retries none of these. Each is a definite "not applied", so another go cannot write twice. */
function isPassing(error: unknown): boolean {
  if (error instanceof TransactionConflictException) return true;
  if (!(error instanceof TransactionCanceledException)) return false;
  return (error.CancellationReasons ?? []).some(({ Code }) => PASSING_REASONS.includes(Code ?? ""));
}

async function outlastConflicts<T>(write: () => Promise<T>): Promise<T> {
  for (let failures = 1; ; failures++) {
    try {
      return await write();
    } catch (error) {
      if (!isPassing(error)) throw error;
      await backOff(failures, error);
    }
  }
}

/** Turns a failed expectation into a result, and throws anything else again. */
function refusalOf(error: unknown): Refused {
  const failed =
    error instanceof TransactionCanceledException
      ? error.CancellationReasons?.find(({ Code }) => Code === "ConditionalCheckFailed")
      : error instanceof ConditionalCheckFailedException && error;
  if (!failed) throw error;
  return { kind: "refused", current: failed.Item && unmarshal(failed.Item) };
}

/** A batch can succeed in part, under throttling or past 16 MB. Only rounds that bring nothing count as failures. */
async function getBatch(client: DynamoDBClient, name: string, keys: readonly Key[]): Promise<Item[]> {
  const items: Item[] = [];
  let wanted = keys.map(marshalKey);
  for (let failures = 1; ; failures++) {
    const { Responses, UnprocessedKeys } = await client.send(
      new BatchGetItemCommand({ RequestItems: { [name]: { Keys: wanted, ConsistentRead: true } } }),
    );
    items.push(...(Responses?.[name] ?? []).map(unmarshal));
    const left = UnprocessedKeys?.[name]?.Keys ?? [];
    if (left.length === 0) return items;
    if (left.length < wanted.length) failures = 1;
    wanted = left;
    await backOff(failures, new Error(`DynamoDB keeps leaving ${left.length} keys of ${name} unread.`));
  }
}

const nameOf = ({ pk, sk }: Key): string => JSON.stringify([pk, sk]);

/** Reads that are begun together, with no `await` between them, go in one call. Each gets back only its own items. */
function sharingCalls(getMany: Table["getMany"]): Table["getMany"] {
  // By name, because DynamoDB refuses a batch that has a key twice.
  const gathered = new Map<string, Key>();
  let nextCall: Promise<Item[]> | undefined;

  async function readGathered(): Promise<Item[]> {
    // The other reads add their keys during this pause. Any that come after it start a new call.
    await Promise.resolve();
    const keys = [...gathered.values()];
    gathered.clear();
    nextCall = undefined;
    return getMany(keys);
  }

  return async (keys) => {
    for (const key of keys) gathered.set(nameOf(key), key);
    nextCall ??= readGathered();
    const own = new Set(keys.map(nameOf));
    const items = await nextCall;
    return items.filter((item) => own.has(nameOf(item)));
  };
}

/** A page ends at 1 MB whatever the limit, and can be empty with more to come. */
async function queryPages(client: DynamoDBClient, name: string, query: Query): Promise<Item[]> {
  const condition = keyConditionOf(query);
  const { limit = Number.POSITIVE_INFINITY } = query;
  const items: Item[] = [];
  let after: Attributes | undefined;
  while (condition && items.length < limit) {
    const page = await client.send(
      new QueryCommand({
        TableName: name,
        IndexName: query.index,
        ConsistentRead: query.index === undefined,
        ScanIndexForward: !query.descending,
        Limit: Number.isFinite(limit) ? limit - items.length : undefined,
        ExclusiveStartKey: after,
        ...condition,
      }),
    );
    for (const attributes of page.Items ?? []) items.push(unmarshal(attributes));
    after = page.LastEvaluatedKey;
    if (!after) break;
  }
  return items;
}

export function dynamoTable(client: DynamoDBClient, name: string): Table {
  const put: Table["put"] = (item, expect) =>
    outlastConflicts(() =>
      client.send(new PutItemCommand({ TableName: name, Item: marshal(item), ...conditionOf(expect) })),
    ).then(() => WRITTEN, refusalOf);

  return {
    async get(key) {
      const { Item } = await client.send(
        new GetItemCommand({ TableName: name, Key: marshalKey(key), ConsistentRead: true }),
      );
      return Item && unmarshal(Item);
    },

    getMany: sharingCalls(async (keys) =>
      (await inBatches(keys, KEYS_PER_BATCH, (batch) => getBatch(client, name, batch))).flat(),
    ),

    query: (query) => queryPages(client, name, query),

    put,

    update: (key, change, expect) =>
      outlastConflicts(() =>
        client.send(
          new UpdateItemCommand({
            TableName: name,
            Key: marshalKey(key),
            ReturnValues: "ALL_NEW",
            ...updateOf(change, expect),
          }),
        ),
      ).then(({ Attributes }) => ({ ...WRITTEN, item: unmarshal(Attributes ?? marshalKey(key)) }), refusalOf),

    async putAll(puts) {
      const [first] = puts;
      if (!first) return WRITTEN;
      // One put is atomic as it is, at half a transaction's price.
      if (puts.length === 1) return put(first.item, first.expect);
      const TransactItems = puts.map(({ item, expect }) => ({
        Put: { TableName: name, Item: marshal(item), ...conditionOf(expect) },
      }));
      return outlastConflicts(() => client.send(new TransactWriteItemsCommand({ TransactItems }))).then(
        () => WRITTEN,
        refusalOf,
      );
    },

    async delete(key) {
      await outlastConflicts(() => client.send(new DeleteItemCommand({ TableName: name, Key: marshalKey(key) })));
    },
  };
}
