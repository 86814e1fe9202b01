/** The process that stands in for DynamoDB. */
import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import { createRequire } from "node:module";
import { dirname, join } from "node:path";
import { BelayError } from "../../shared/model/errors.ts";
import { freePort, LOOPBACK, originOf } from "./listen.ts";

/**
 * Dynoxide takes any credentials and lets any web page call it, and its tables hold code that Belay runs.
 * These are among the ports to which browsers refuse to connect (the Fetch standard's "bad ports").
 */
export const PORTS_CLOSED_TO_BROWSERS = [6665, 6666, 6667, 6668, 6669, 6697, 6566, 10080, 4045, 3659, 1719, 1720, 1723];

/**
 * A shell script that becomes the command, and leaves a watcher that kills their process group when standard input
 * closes. That is a pipe from this process, so it closes however this process ends.
 */
const TETHER = 'exec 3<&0; (read -r _ <&3; kill -9 0) >/dev/null 2>&1 & exec "$@"';

const IS_WINDOWS = process.platform === "win32";

export interface Dynoxide {
  readonly endpoint: string;
  readonly pid: number | undefined;
  /** Resolves, with the last that it printed, once the process is gone for any reason. */
  readonly exited: Promise<string>;
  stop(): Promise<void>;
}

function binaryPath(): string {
  const name = `@dynoxide/${process.platform}-${process.arch}`;
  try {
    const folder = dirname(createRequire(import.meta.url).resolve(`${name}/package.json`));
    return join(folder, IS_WINDOWS ? "dynoxide.exe" : "dynoxide");
  } catch (cause) {
    throw new BelayError(
      "unavailable",
      `The local database, ${name}, is not installed. Run \`npm install --include=optional\`.\n` +
        "It exists for Linux and macOS on x64 and arm64, and for Windows on x64.",
      { cause },
    );
  }
}

function spawnTethered(binary: string, args: readonly string[]): ChildProcessWithoutNullStreams {
  // Windows ends a child with its parent. Elsewhere, a group of its own keeps Ctrl-C from reaching it too early.
  if (IS_WINDOWS) return spawn(binary, args, { windowsHide: true });
  return spawn("/bin/sh", ["-c", TETHER, "sh", binary, ...args], { detached: true });
}

function launch(binary: string, port: number, file: string | undefined): Promise<Dynoxide | { failure: string }> {
  const child = spawnTethered(binary, ["--host", LOOPBACK, "--port", `${port}`, ...(file ? ["--db-path", file] : [])]);
  let printed = "";
  const exited = new Promise<string>((resolve) => {
    child.on("error", (error) => resolve(error.message));
    child.on("close", (code, signal) => resolve(printed.trim() || `It ended with ${signal ?? `status ${code}`}.`));
  });
  const stop = async (): Promise<void> => {
    child.kill("SIGTERM");
    // It waits for open connections. Its journal makes a kill safe, so the wait is short.
    const impatience = setTimeout(() => child.kill("SIGKILL"), 500);
    await exited;
    clearTimeout(impatience);
  };
  child.stdout.resume();
  return new Promise((resolve) => {
    child.stderr.setEncoding("utf8").on("data", (text: string) => {
      printed = (printed + text).slice(-2_000);
      if (!/listening on .*\n/.test(printed)) return;
      printed = "";
      resolve({ endpoint: originOf(port), pid: child.pid, exited, stop });
    });
    void exited.then((failure) => resolve({ failure }));
  });
}

/** Takes the first of `ports` that is free, where 0 is any. Without a file, the data stays in memory. */
export async function startDynoxide(ports: readonly number[], file?: string): Promise<Dynoxide> {
  const binary = binaryPath();
  for (const wanted of ports) {
    const port = await freePort(wanted);
    if (port === undefined) continue;
    const started = await launch(binary, port, file);
    if (!("failure" in started)) return started;
    // Another process can take the port between the look and the launch.
    if (!/in use/i.test(started.failure)) {
      throw new BelayError(
        "unavailable",
        `The local database did not start: ${started.failure}\nIf ${file} is damaged, delete it to start afresh.`,
      );
    }
  }
  throw new BelayError(
    "unavailable",
    `The local database needs one of the ports ${ports.join(", ")}, and all are taken. Stop another \`belay dev\`.`,
  );
}
