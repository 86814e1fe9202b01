/** A data folder as files that can be read and compared: its tables as JSON lines, and its other files as they are. */
import { cpSync, mkdirSync, readdirSync, readFileSync, utimesSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { DynamoDB, paginateScan } from "@aws-sdk/client-dynamodb";
import { localClientConfig, withoutNodeWarning } from "../../infra/local/client-config.ts";
import { startDynoxide } from "../../infra/local/dynoxide.ts";

const DATABASE = "tables.sqlite";

export const writeLines = (path, values) =>
  writeFileSync(path, values.map((value) => `${JSON.stringify(value)}\n`).join(""));

export const readLines = (path) =>
  readFileSync(path, "utf8")
    .split("\n")
    .slice(0, -1)
    .map((line) => JSON.parse(line));

/** An item in DynamoDB's own JSON, whose only binary field is `data`. */
const withData = (item, change) => (item.data?.B ? { ...item, data: { B: change(item.data.B) } } : item);

async function withDatabase(data, work) {
  const server = await startDynoxide([0, 0, 0], join(data, DATABASE));
  const client = withoutNodeWarning(() => new DynamoDB(localClientConfig(server.endpoint)));
  try {
    await work(client);
  } finally {
    client.destroy();
    await server.stop();
  }
}

/** A table's file has its definition, then its items in order of key. */
export async function freeze(data, fixture) {
  // A .gitignore would hide the fixture, and the runtime writes it anew at each start.
  const isKept = (path) => !basename(path).startsWith(DATABASE) && basename(path) !== ".gitignore";
  cpSync(data, join(fixture, "folder"), { recursive: true, filter: isKept });
  mkdirSync(join(fixture, "tables"));
  await withDatabase(data, async (client) => {
    for (const TableName of (await client.listTables()).TableNames) {
      const { KeySchema, AttributeDefinitions, GlobalSecondaryIndexes } = (await client.describeTable({ TableName }))
        .Table;
      const indexes = GlobalSecondaryIndexes.map(({ IndexName, KeySchema, Projection }) => ({
        IndexName,
        KeySchema,
        Projection,
      }));
      const items = [];
      for await (const { Items } of paginateScan({ client }, { TableName })) {
        for (const { pk, sk, ...rest } of Items) {
          items.push(withData({ pk, sk, ...rest }, (bytes) => Buffer.from(bytes).toString("base64")));
        }
      }
      items.sort((a, b) => (`${a.pk.S} ${a.sk.S}` < `${b.pk.S} ${b.sk.S}` ? -1 : 1));
      const definition = { TableName, KeySchema, AttributeDefinitions, GlobalSecondaryIndexes: indexes };
      writeLines(join(fixture, "tables", `${TableName.split("-").at(-1)}.jsonl`), [definition, ...items]);
    }
  });
}

function frozenTables(fixture) {
  return readdirSync(join(fixture, "tables")).map((file) => {
    const [definition, ...items] = readLines(join(fixture, "tables", file));
    return { definition, items: items.map((item) => withData(item, (text) => Buffer.from(text, "base64"))) };
  });
}

/** Makes the data folder again, with the indexes that it had and every item byte for byte. */
export async function thaw(fixture, data) {
  cpSync(join(fixture, "folder"), data, { recursive: true });
  // The runtime deletes containers' logs by their files' age.
  const now = new Date(Date.now());
  for (const file of readdirSync(data, { recursive: true })) utimesSync(join(data, file), now, now);
  await withDatabase(data, async (client) => {
    for (const { definition, items } of frozenTables(fixture)) {
      await client.createTable({ ...definition, BillingMode: "PAY_PER_REQUEST" });
      while (items.length > 0) {
        const puts = items.splice(0, 25).map((Item) => ({ PutRequest: { Item } }));
        await client.batchWriteItem({ RequestItems: { [definition.TableName]: puts } });
      }
    }
  });
}
