/** What the shared flags point at: the local runtime, or a deployed stack. */
import { existsSync, readFileSync, statSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import type { Command } from "commander";
import { DEV_FILE, type DevFile } from "../infra/local/data-folder.ts";
import { isAlive } from "../infra/local/lock.ts";
import { BelayError } from "../shared/model/errors.ts";

export const CONFIG_FILE = "belay.config.ts";

/** Paths are absolute, and need not exist. */
export type Target = LocalTarget | StackTarget;

export interface LocalTarget {
  readonly kind: "local";
  readonly config: string;
  readonly data: string;
}

export interface StackTarget {
  readonly kind: "stack";
  readonly config: string;
  readonly name: string;
}

interface TargetFlags {
  readonly config?: string;
  readonly stack?: string;
  readonly data?: string;
}

export function targetFlagsOf(command: Command): TargetFlags {
  const flags = command.optsWithGlobals<TargetFlags>();
  // An unset shell variable must not turn a command that is meant for one deployment on another.
  const empty = (["config", "stack", "data"] as const).find((name) => flags[name]?.trim() === "");
  if (empty) throw new BelayError("invalid", `--${empty} is empty. Give it a value, or leave it out.`);
  return flags;
}

export function targetOf(command: Command): Target {
  const flags = targetFlagsOf(command);
  const config = configAt(flags.config ?? nearestConfig(process.cwd()) ?? CONFIG_FILE);
  if (flags.stack === undefined) {
    return { kind: "local", config, data: resolve(flags.data ?? join(dirname(config), ".belay")) };
  }
  if (flags.data !== undefined) {
    throw new BelayError("invalid", "--data is for the local runtime and --stack is for AWS. Give only one of them.");
  }
  return { kind: "stack", config, name: flags.stack.trim() };
}

/** A folder stands for the config in it. Taken as a file, it would lead to the data of the folder above. */
export function configAt(path: string): string {
  return existsSync(path) && statSync(path).isDirectory() ? resolve(path, CONFIG_FILE) : resolve(path);
}

function nearestConfig(folder: string): string | undefined {
  const path = join(folder, CONFIG_FILE);
  if (existsSync(path)) return path;
  return dirname(folder) === folder ? undefined : nearestConfig(dirname(folder));
}

/** Where the `belay dev` that uses this data folder listens. Throws if there is none. */
export function findRuntime(target: LocalTarget): DevFile {
  const path = join(target.data, DEV_FILE);
  const runtime = existsSync(path) ? (JSON.parse(readFileSync(path, "utf8")) as DevFile) : undefined;
  // The file outlives a killed runtime, and another app's may have taken the port since.
  if (runtime && isAlive(runtime.pid)) return runtime;
  throw new BelayError(
    "unavailable",
    `No local runtime is using ${target.data}.\n` +
      "Start one with `belay dev`, point at a running one with --config or --data, or use --stack NAME for AWS.",
  );
}
