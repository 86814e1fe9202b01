/** The child's end of its pipes. Every write is synchronous, so what was said survives a blocked loop or a kill. */
import { readSync, writeSync } from "node:fs";
import { Writable } from "node:stream";
import type { LogLine, Read, ReadResult } from "../model/runs/calls.ts";
import { END_MARK, ERROR_MARK, encode, REPORTS_FD, type Report } from "./protocol.ts";

const STDOUT = 1;
const NEWLINE = 10;

/** Sleeps without letting any other code run. */
export function block(ms: number): void {
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms);
}

function writeAll(fd: number, data: string | Buffer): void {
  const bytes = typeof data === "string" ? Buffer.from(data) : data;
  for (let written = 0; written < bytes.length; ) {
    try {
      written += writeSync(fd, bytes, written);
    } catch (error) {
      // A subprocess that shares the pipe can make it non-blocking.
      if ((error as NodeJS.ErrnoException).code !== "EAGAIN") throw error;
      block(1);
    }
  }
}

export function report(message: Report): void {
  writeAll(REPORTS_FD, encode(message));
}

export function readFromParent(read: Read): ReadResult {
  report({ kind: "read", read });
  const chunks: Buffer[] = [];
  while (chunks.at(-1)?.at(-1) !== NEWLINE) {
    const chunk = Buffer.allocUnsafe(65_536);
    const length = readSync(REPORTS_FD, chunk);
    if (length === 0) process.exit(1);
    chunks.push(chunk.subarray(0, length));
  }
  return JSON.parse(Buffer.concat(chunks).toString());
}

function markAsError(bytes: Buffer): Buffer {
  // Latin-1 keeps each byte as it is, even half of a character.
  return Buffer.from(bytes.toString("latin1").replaceAll("\n", `${ERROR_MARK}\n`), "latin1");
}

function write(level: LogLine["level"], bytes: Buffer): void {
  writeAll(STDOUT, level === "error" ? markAsError(bytes) : bytes);
}

export function log(level: LogLine["level"], text: string): void {
  write(level, Buffer.from(`${text}\n`));
}

export function markEndOfCall(): void {
  writeAll(STDOUT, `${END_MARK}\n`);
}

/** Node's own streams buffer when a pipe is full, which would move lines into a later call. */
export function captureOutput(): void {
  for (const [name, fd, level] of [
    ["stdout", 1, "info"],
    ["stderr", 2, "error"],
  ] as const) {
    const stream = new Writable({
      write(chunk: Buffer, _encoding, done): void {
        write(level, chunk);
        done();
      },
    });
    // As with the real ones, it outlasts a pipeline that ends it, and a subprocess can be given it.
    const end = (last?: unknown): Writable => {
      if (typeof last === "string" || last instanceof Uint8Array) stream.write(last);
      process.nextTick(() => {
        stream.emit("finish");
        stream.emit("close");
      });
      return stream;
    };
    Object.assign(stream, { fd, end });
    Object.defineProperty(process, name, { value: stream, configurable: true });
  }
}
