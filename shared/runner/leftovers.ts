/** In the child: notices whatever a call leaves behind that could act during a later one. */
import childProcess, { type ChildProcess } from "node:child_process";
import { syncBuiltinESMExports } from "node:module";
import { Server, type Socket } from "node:net";
import threads, { Worker } from "node:worker_threads";
import { report } from "./child-io.ts";
import { groupExists } from "./process-groups.ts";

/** Time for sockets and files that are already closing. */
const DRAIN_MS = 20;

/** Runs `around` in place of a method. It is given the original call, ready to make. */
function wrap<Self>(
  owner: object,
  name: string,
  around: (proceed: () => unknown, self: Self, args: unknown[]) => unknown,
): void {
  const original: (...args: unknown[]) => unknown = Reflect.get(owner, name);
  Reflect.set(owner, name, function (this: Self, ...args: unknown[]) {
    return around(() => original.apply(this, args), this, args);
  });
}

/** Tells the parent of new processes, so that it searches for them only after the calls that start any. */
export function reportSpawns(): void {
  const announce = (proceed: () => unknown): unknown => {
    report({ kind: "spawning" });
    return proceed();
  };
  for (const name of ["spawnSync", "execSync", "execFileSync"]) wrap(childProcess, name, announce);
  wrap<ChildProcess>(childProcess.ChildProcess.prototype, "spawn", (proceed, child, [options]) => {
    const outcome = announce(proceed);
    const group = child.pid;
    if (group !== undefined && (options as childProcess.SpawnOptions).detached) {
      report({ kind: "spawning", group });
      // The system may give the number of an empty group to a stranger.
      child.once("exit", () => groupExists(group) || report({ kind: "group_ended", group }));
    }
    return outcome;
  });
  // A thread has its own copy of `child_process`, which is not wrapped, so any thread may have started a process.
  threads.Worker = new Proxy(Worker, {
    construct: (...args) => announce(() => Reflect.construct(...args)) as Worker,
  });
  syncBuiltinESMExports();
}

/** An unreferenced timer does not hold the event loop, yet it fires. Node's own, as for idle sockets, are harmless. */
function watchUnreferencedTimers(): () => boolean {
  const timers = new Set<NodeJS.Timeout>();
  const sample = setTimeout(() => {});
  clearTimeout(sample);
  wrap<NodeJS.Timeout>(Object.getPrototypeOf(sample), "unref", (proceed, timer) => {
    const trace = { stack: "" };
    Error.captureStackTrace(trace, timer.unref);
    if (!/^ +at (.* \()?node:/.test(trace.stack.split("\n")[1] ?? "")) timers.add(timer);
    return proceed();
  });
  return () => {
    for (const timer of timers) if (Reflect.get(timer, "_destroyed")) timers.delete(timer);
    return timers.size > 0;
  };
}

/** The same goes for a server or a thread. */
function watchUnreferencedHandles(): () => boolean {
  let isAny = false;
  for (const { prototype } of [Server, Worker]) {
    wrap(prototype, "unref", (proceed) => {
      isAny = true;
      return proceed();
    });
  }
  return () => isAny;
}

/** Whether the event loop runs out of work once the parent's pipe no longer holds it, and before another message comes. */
function drains(parent: Socket): Promise<boolean> {
  return new Promise((resolve) => {
    const finish = (isDrained: boolean): void => {
      parent.ref();
      clearInterval(timer);
      process.off("beforeExit", onDrained);
      parent.off("data", onBusy);
      resolve(isDrained);
    };
    const onDrained = (): void => finish(true);
    const onBusy = (): void => finish(false);
    // On a busy machine a tick can come before the loop has had the chance to run out. So the verdict is left to an
    // immediate, which runs only if the loop goes on, and at the latest when the next tick wakes it.
    const timer = setInterval(() => setImmediate(onBusy).unref(), DRAIN_MS).unref();
    parent.once("data", onBusy);
    process.once("beforeExit", onDrained);
    parent.unref();
  });
}

const surroundings = (): string => JSON.stringify([process.cwd(), process.env]);

/** Call it once the release has loaded. It gives a check that the process is still as it was then. */
export function watchLeftovers(parent: Socket): () => Promise<boolean> {
  const hasTimers = watchUnreferencedTimers();
  const hasHandles = watchUnreferencedHandles();
  const atFirst = surroundings();
  return async () => (await drains(parent)) && !hasTimers() && !hasHandles() && surroundings() === atFirst;
}
