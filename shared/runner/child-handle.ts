import { type ChildProcess, spawn } from "node:child_process";
import type { Socket } from "node:net";
import type { ReadResult } from "../model/runs/calls.ts";
import { watchFolder } from "./folders.ts";
import { type OutputLine, OutputReader } from "./output.ts";
import { killGroups, MARK_VARIABLE, signalGroup } from "./process-groups.ts";
import { encode, FROM_PARENT_FD, onLines, type ParentMessage, REPORTS_FD, type Report } from "./protocol.ts";
import type { Place } from "./scratch.ts";
import type { Watchdog } from "./watchdog.ts";

export interface ChildOptions {
  /** The bundle of `child.ts`. */
  readonly childPath: string;
  /** What the code sees in `process.env`, besides what its place adds and its mark. */
  readonly env: NodeJS.ProcessEnv;
  /** Where a release that has no archive runs. By default, in the temporary folder. */
  readonly cwd?: string;
}

export type ChildEvent =
  | Exclude<Report, { kind: "spawning" | "group_ended" }>
  | ({ readonly kind: "line" } & OutputLine)
  | { readonly kind: "ended" };

/** How long the last output may take to arrive, should a process that escaped still hold the pipe. */
const LAST_OUTPUT_MS = 500;

/** Resolves to undefined if `promise` takes longer than `ms`. */
export function within<T>(ms: number, promise: Promise<T>): Promise<T | undefined> {
  let timer: NodeJS.Timeout;
  const late = new Promise<undefined>((resolve) => {
    // If it was this process that was held up, the answer is waiting in a pipe, which is read before an immediate runs.
    timer = setTimeout(() => setImmediate(resolve, undefined), ms);
  });
  return Promise.race([promise, late]).finally(() => clearTimeout(timer));
}

/** The parent's end of one child process, which leads a process group. */
export class ChildHandle {
  /** Says how the process ended, once it and all that it started are dead, their output is passed on and its folder is gone. */
  readonly ended: Promise<string>;
  /** Whoever has the child hears its events. */
  listener: (event: ChildEvent) => void = () => {};
  isDying = false;
  /** Whether its code has started a process or a thread. Such a child is never reused. */
  hasSpawned = false;
  /** Whether its folder is as it was once the release had loaded. */
  isFolderUnchanged: () => boolean = () => false;

  readonly #process: ChildProcess;
  readonly #place: Place;
  readonly #mark: string;
  readonly #watchdog: Watchdog;
  readonly #groups = new Set<number>();
  readonly #pipes: readonly Socket[];
  #killing: Promise<void> | undefined;
  /** The end of a load or a call comes down both pipes, and is passed on when both have brought it. */
  #ending: ChildEvent | undefined;
  #isOutputComplete = false;

  constructor({ childPath, env }: ChildOptions, place: Place, watchdog: Watchdog) {
    this.#place = place;
    this.#mark = `${place.folder}/`;
    this.#watchdog = watchdog;
    // The shell only joins stderr to stdout, and then becomes Node.
    this.#process = spawn("/bin/sh", ["-c", 'exec "$@" 2>&1', "sh", process.execPath, childPath, place.bundlePath], {
      env: { ...env, ...place.env, [MARK_VARIABLE]: this.#mark },
      cwd: place.cwd,
      detached: true,
      stdio: ["ignore", "pipe", "ignore", "pipe", "pipe"],
    });
    this.#pipes = (this.#process.stdio ?? []).filter((pipe) => pipe !== null) as Socket[];
    this.ended = this.#end();
    if (this.#process.pid === undefined) return;
    this.#watch(this.#process.pid);
    // A broken pipe means that the process is dead, which `ended` reports.
    for (const pipe of this.#pipes) pipe.on("error", () => {});
    this.#readOutput(this.#pipe(1));
    onLines(this.#pipe(REPORTS_FD), (line) => this.#onReport(JSON.parse(line)));
    this.#pipe(FROM_PARENT_FD).resume();
  }

  send(message: ParentMessage): void {
    this.#pipe(FROM_PARENT_FD).write(encode(message));
  }

  answer(result: ReadResult): void {
    this.#pipe(REPORTS_FD).write(encode(result));
  }

  /** An idle child does not keep this process alive. */
  setIdle(isIdle: boolean): void {
    for (const handle of [this.#process, ...this.#pipes]) handle[isIdle ? "unref" : "ref"]();
  }

  kill(): Promise<string> {
    if (!this.isDying) {
      this.isDying = true;
      this.setIdle(false);
      if (this.hasSpawned) this.#killing = killGroups(this.#groups, this.#mark);
      else for (const group of this.#groups) signalGroup(group, "SIGKILL");
    }
    return this.ended;
  }

  #pipe(fd: number): Socket {
    return this.#process.stdio[fd] as Socket;
  }

  #watch(group: number): void {
    this.#groups.add(group);
    this.#watchdog.add(group);
  }

  #forget(group: number): void {
    this.#groups.delete(group);
    this.#watchdog.delete(group);
  }

  async #end(): Promise<string> {
    const closed = (fd: number): Promise<unknown> => new Promise((resolve) => this.#pipe(fd).once("close", resolve));
    const [output, reports] = this.#process.pid === undefined ? [] : [closed(1), closed(REPORTS_FD)];
    const how = await new Promise<string>((resolve) => {
      this.#process.on("error", (error) => resolve(`could not start (${error.message})`));
      this.#process.on("exit", (code, signal) =>
        resolve(signal ? `was killed by ${signal}` : `exited with code ${code}`),
      );
    });
    this.isDying = true;
    // Its last reports can name more groups.
    await within(LAST_OUTPUT_MS, Promise.resolve(reports));
    await this.#killing;
    if (this.hasSpawned) await killGroups(this.#groups, this.#mark);
    for (const group of this.#groups) this.#forget(group);
    await within(LAST_OUTPUT_MS, Promise.resolve(output));
    for (const pipe of this.#pipes) pipe?.destroy();
    await this.#place.remove();
    this.listener({ kind: "ended" });
    return how;
  }

  #readOutput(pipe: Socket): void {
    const reader = new OutputReader({
      onLine: (line) => this.listener({ kind: "line", ...line }),
      onEnd: () => {
        this.#isOutputComplete = true;
        this.#passOnEnding();
      },
    });
    pipe.setEncoding("utf8");
    pipe.on("data", (chunk: string) => reader.push(chunk)).on("end", () => reader.close());
  }

  #onReport(report: Report): void {
    if (report.kind === "spawning") {
      this.hasSpawned = true;
      if (report.group !== undefined) this.#watch(report.group);
    } else if (report.kind === "group_ended") this.#forget(report.group);
    else if (report.kind === "loaded" || report.kind === "result") this.#ending = report;
    else this.listener(report);
    this.#passOnEnding();
  }

  #passOnEnding(): void {
    const ending = this.#ending;
    if (!ending || !this.#isOutputComplete) return;
    this.#ending = undefined;
    this.#isOutputComplete = false;
    if (ending.kind === "loaded") this.isFolderUnchanged = watchFolder(this.#place.folder);
    this.listener(ending);
  }
}
