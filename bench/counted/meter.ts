/** Prices SDK calls in DynamoDB's units, index writes included, by keeping a copy of every item that they write. */
import type { AttributeValue, TransactWriteItem } from "@aws-sdk/client-dynamodb";
import { INDEXES } from "../../shared/model/topology.ts";
import { sum } from "../figure.ts";
import { readUnitsOf, writeUnitsOf } from "../prices.ts";

type Item = Record<string, AttributeValue>;

/** What the SDK tells its logger of a call, cut down to the fields that cost something. */
export interface SdkCall {
  readonly commandName: string;
  readonly input: {
    readonly TableName?: string;
    readonly IndexName?: string;
    readonly Item?: Item;
    readonly Key?: Item;
    readonly TransactItems?: TransactWriteItem[];
    readonly RequestItems?: Record<string, { readonly Keys: unknown[] }>;
    readonly Entries?: unknown[];
  };
  /** Absent when the call failed. A failed condition is still charged. */
  readonly output?: { Item?: Item; Items?: Item[]; Attributes?: Item; Responses?: Record<string, Item[]> };
}

export interface Usage {
  /** To DynamoDB. */
  calls: number;
  writeUnits: number;
  readUnits: number;
  messages: number;
  /** Write units by table or index partition. */
  readonly partitions: Map<string, number>;
}

export interface Meter {
  record(call: SdkCall): void;
  /** The usage since the last taking. */
  take(): Usage;
  /** The stored items that pass a test. */
  count(test: (item: Item) => boolean): number;
}

/** DynamoDB's overhead for each item in an index. */
const INDEX_OVERHEAD_BYTES = 100;

function bytesOf(value: AttributeValue): number {
  if (value.S !== undefined) return Buffer.byteLength(value.S);
  if (value.N !== undefined) return Math.ceil(value.N.length / 2) + 1;
  if (value.L) return 3 + sum(value.L.map((element) => bytesOf(element) + 1));
  return value.B?.length ?? sum((value.SS ?? []).map((text) => Buffer.byteLength(text)));
}

function sizeOf(item: Item | undefined): number {
  return sum(Object.entries(item ?? {}).map(([name, value]) => name.length + bytesOf(value)));
}

const noUsage = (): Usage => ({ calls: 0, writeUnits: 0, readUnits: 0, messages: 0, partitions: new Map() });

export function createMeter(): Meter {
  const items = new Map<string, Item>();
  let usage = noUsage();

  function charge(partition: string, writeUnits: number): void {
    usage.writeUnits += writeUnits;
    usage.partitions.set(partition, (usage.partitions.get(partition) ?? 0) + writeUnits);
  }

  /** `after` is undefined for a delete. A change of an index's key is a delete and a put there. */
  function write(table: string, key: Item, after: Item | undefined, applied: boolean, factor = 1): void {
    const id = `${table} ${key.pk?.S} ${key.sk?.S}`;
    const before = items.get(id);
    charge(`${table} ${key.pk?.S}`, factor * writeUnitsOf(Math.max(sizeOf(before), sizeOf(after))));
    if (!applied) return;
    for (const [index, { partition, sort }] of Object.entries(INDEXES)) {
      const entryOf = (item?: Item): string | undefined => item?.[partition] && `${item[partition].S} ${item[sort]?.S}`;
      if (entryOf(before) === entryOf(after)) continue;
      for (const item of [before, after]) {
        const entry = entryOf(item);
        if (!entry) continue;
        const bytes = INDEX_OVERHEAD_BYTES + id.length + entry.length;
        charge(`${table} ${index} ${item?.[partition]?.S}`, writeUnitsOf(bytes));
      }
    }
    // Answers can arrive in another order than the writes were made in.
    if (!after) items.delete(id);
    else if (!(Number(before?.rev?.N) > Number(after.rev?.N))) items.set(id, after);
  }

  function record({ commandName, input, output }: SdkCall): void {
    const { TableName: table = "", Item: item = {}, Key: key = {} } = input;
    const applied = output !== undefined;
    if (commandName === "SendMessageBatchCommand") usage.messages += input.Entries?.length ?? 0;
    if (!/Item|Query/.test(commandName)) return;
    usage.calls++;
    if (commandName === "PutItemCommand") write(table, item, item, applied);
    else if (commandName === "UpdateItemCommand") write(table, key, output?.Attributes, applied);
    else if (commandName === "DeleteItemCommand") write(table, key, undefined, applied);
    else if (commandName === "TransactWriteItemsCommand") {
      for (const { Put } of input.TransactItems ?? [])
        write(Put?.TableName ?? "", Put?.Item ?? {}, Put?.Item, applied, 2);
    } else if (commandName === "QueryCommand") {
      usage.readUnits += readUnitsOf(sum((output?.Items ?? []).map(sizeOf))) * (input.IndexName ? 0.5 : 1);
    } else {
      const found = Object.values(output?.Responses ?? {})[0] ?? [output?.Item];
      // A key that has no item costs a unit too.
      const asked = Object.values(input.RequestItems ?? {})[0]?.Keys.length ?? 1;
      usage.readUnits += sum(found.map((one) => readUnitsOf(sizeOf(one)))) + asked - found.length;
    }
  }

  return {
    record,
    take() {
      const taken = usage;
      usage = noUsage();
      return taken;
    },
    count: (test) => [...items.values()].filter(test).length,
  };
}
