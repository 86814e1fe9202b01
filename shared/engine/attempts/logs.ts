import { LIMITS } from "../../model/limits.ts";
import { LOG_IS_FULL, LOG_LINE_OVERHEAD } from "../../model/log-limit.ts";
import type { LogLine } from "../../model/runs/calls.ts";
import type { Ports } from "../ports.ts";
import { appendLogs } from "../store/attempts.ts";

/** In characters. A batch can reach twice this, which fits in an item even if each is escaped and none compresses. */
const BATCH_LENGTH = 30_000;

export interface LogWriter {
  /** How much of the limit the lines given to this writer have used. */
  readonly bytes: number;
  log(line: LogLine): void;
  /** Never throws: lines that could not be stored wait for the next flush. */
  flush(): Promise<void>;
}

/** Collects an attempt's lines in batches, so that a task that prints nothing costs no write. `used` is what its earlier visits logged. */
export function logWriter(ports: Ports, executorId: string, used = 0): LogWriter {
  const batches: { name: string; lines: LogLine[]; length: number; sealed?: true }[] = [];
  let writer: string | undefined;
  let count = 0;
  let room = LIMITS.logBytes - used;

  const add = (line: LogLine): void => {
    let batch = batches.at(-1);
    if (!batch || batch.sealed || batch.length > BATCH_LENGTH) {
      writer ??= ports.random.token().slice(0, 8);
      batch = { name: `${String(count++).padStart(6, "0")}#${writer}`, lines: [], length: 0 };
      batches.push(batch);
    }
    batch.lines.push(line);
    batch.length += line.text.length + LOG_LINE_OVERHEAD;
    room -= Buffer.byteLength(line.text) + LOG_LINE_OVERHEAD;
  };

  return {
    get bytes() {
      return LIMITS.logBytes - used - room;
    },
    log(line) {
      if (room <= 0) return;
      for (let from = 0; room > 0 && (from === 0 || from < line.text.length); from += BATCH_LENGTH) {
        add({ ...line, text: line.text.slice(from, from + BATCH_LENGTH) });
      }
      if (room <= 0) add({ at: line.at, level: "error", text: LOG_IS_FULL });
    },
    async flush() {
      try {
        for (let batch = batches[0]; batch; batch = batches[0]) {
          batch.sealed = true;
          await appendLogs(ports, executorId, batch.name, batch.lines);
          batches.shift();
        }
      } catch (error) {
        ports.telemetry.warn("Could not store an attempt's log.", error);
      }
    },
  };
}
