/** Makes the `ctx` that the user's functions are given. */
import { format } from "node:util";
import { isRecord } from "../authoring/definition.ts";
import type { Json } from "../model/json.ts";
import type { LogLine, Read, ReadResult, RunFacts, TaskFacts } from "../model/runs/calls.ts";

/** What a call may do to the world outside its code. */
export interface Io {
  readonly signal: AbortSignal;
  /** Synchronous, as `ctx.output` is. */
  read(read: Read): ReadResult;
  log(level: LogLine["level"], text: string): void;
  /** For code in the engine's own process, which cannot block on a read, and whose GitHub is in memory. */
  readonly github?: { read(read: Read): Promise<ReadResult>; readonly fetch?: typeof fetch };
  /** Added to each `ctx` that is about a run. */
  readonly extras?: object;
}

/** Thrown by `ctx.skip()`. */
export class Skip extends Error {
  override readonly message = "ctx.skip() ends a task by throwing this error. Let it pass through `catch`.";
}

/** Asks once for each thing, since a payload or an output can be megabytes long. */
function cached(io: Io): (read: Read) => ReadResult {
  const results = new Map<string, ReadResult>();
  return (read) => {
    const name = JSON.stringify(read);
    const result = results.get(name) ?? io.read(read);
    results.set(name, result);
    return result;
  };
}

function valueOrThrow(result: ReadResult): Json | undefined {
  if (result.kind !== "found") throw new Error(result.message);
  return result.value;
}

/** What every function gets, triggers included. */
export function baseContext(io: Io): object {
  const read = cached(io);
  return {
    signal: io.signal,
    secret: (name: unknown) => valueOrThrow(read({ kind: "secret", name: String(name) })),
    log: (...parts: unknown[]) => io.log("info", format(...parts)),
  };
}

/** `caller` names the code in messages, as in `task "build"`. */
export function runContext(facts: RunFacts, io: Io, caller: string): object {
  const read = cached(io);

  function readTask(kind: "output" | "settled", handle: unknown): ReadResult {
    if (!isRecord(handle) || typeof handle.id !== "string") {
      throw new Error(`In ${caller}, an output was asked of something that is not a task. Pass the task's handle.`);
    }
    if (handle.workflow !== facts.workflow) {
      throw new Error(
        `In ${caller}, the task "${handle.id}" belongs to the workflow "${handle.workflow}". Read only this workflow's outputs.`,
      );
    }
    if (kind === "settled" && !(isRecord(handle.options) && handle.options.each)) {
      throw new Error(
        `In ${caller}, settled was asked of the task "${handle.id}", which has no \`each\`. Use maybeOutput.`,
      );
    }
    return read({ kind, taskId: handle.id });
  }

  return {
    ...facts,
    ...baseContext(io),
    ...io.extras,
    event: facts.event && {
      ...facts.event,
      get payload() {
        return valueOrThrow(read({ kind: "payload" }));
      },
    },
    output: (handle: unknown) => valueOrThrow(readTask("output", handle)),
    settled: (handle: unknown) => valueOrThrow(readTask("settled", handle)),
    maybeOutput: (handle: unknown) => {
      const result = readTask("output", handle);
      return result.kind === "absent" ? undefined : valueOrThrow(result);
    },
  };
}

export function taskContext(facts: TaskFacts, io: Io, isTeardown: boolean): object {
  const skip = (): never => {
    throw new Skip();
  };
  const output = (): never => {
    throw new Error(`The teardown "${facts.taskId}" also runs when its setup failed. Use maybeOutput, not output.`);
  };
  const read = cached(io);
  return {
    ...runContext(facts, io, `task "${facts.taskId}"`),
    skip,
    ...(isTeardown && { output }),
    get resource() {
      return valueOrThrow(read({ kind: "resource" }));
    },
  };
}
