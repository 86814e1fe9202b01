/** Builds a release from a config. The config runs in a process of its own, which keeps its effects out of this one. */

import { spawn, spawnSync } from "node:child_process";
import { createHash } from "node:crypto";
import { once } from "node:events";
import { existsSync, mkdtempSync, readFileSync, realpathSync, rmSync, statSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join, resolve } from "node:path";
import type { Release } from "../../shared/model/app/manifest.ts";
import { LIMITS } from "../../shared/model/limits.ts";
import { withAdvice, withModuleAdvice } from "../../shared/runner/advice.ts";
import { compress, type Entry, toBytes, writeEntries } from "../../shared/runner/archive.ts";
import { removeFolder } from "../../shared/runner/folders.ts";
import { readAppFiles } from "./app-files.ts";
import { bundleConfig, type ConfigBundle } from "./bundle-config.ts";
import { bundleError, ConfigError, megabytes, shownPath } from "./config-error.ts";
import type { Evaluation } from "./evaluate.ts";
import { PACKAGE_ROOT } from "./paths.ts";

const EVALUATE = join(PACKAGE_ROOT, "dist/infra/build/evaluate.js");
const BUILD = join(PACKAGE_ROOT, "dist/infra/build/build-main.js");
const TIMEOUT_MS = 30_000;

type Defined = Extract<Evaluation, { kind: "defined" }>;

export interface Built {
  readonly release: Release;
  /** The paths to watch for changes: the project's own sources, and what `files` lists. */
  readonly files: string[];
}

/** What build-main.ts writes. */
export type BuildOutcome = Pick<Built, "release"> | { readonly message: string; readonly files: readonly string[] };

function locate(configPath: string): string {
  const path = resolve(configPath);
  if (statSync(path, { throwIfNoEntry: false })?.isFile()) return realpathSync(path);
  throw new ConfigError(`There is no config file at ${path}. Check the path, or run \`belay init\` to make one.`, [
    path,
  ]);
}

/** For a process that left no result. `code` is null if it was killed. */
function unfinished(code: number | null): Evaluation {
  const what = code === null ? `did not load within ${TIMEOUT_MS / 1000} s` : `exited with code ${code} as it loaded`;
  return { kind: "failed", message: `It ${what}. A config only defines workflows: move other work into a task.` };
}

/** Runs the bundle that lies in `folder`. */
async function evaluate(folder: string, cwd: string): Promise<Evaluation> {
  const resultPath = join(folder, "result.json");
  rmSync(resultPath, { force: true });
  const options = { cwd, stdio: "ignore", timeout: TIMEOUT_MS, killSignal: "SIGKILL" } as const;
  const [code] = await once(
    spawn(process.execPath, [EVALUATE, join(folder, "bundle.mjs"), resultPath], options),
    "exit",
  );
  return existsSync(resultPath) ? JSON.parse(readFileSync(resultPath, "utf8")) : unfinished(code);
}

function checkNeeded({ needed, files: sources }: ConfigBundle, files: readonly Entry[]): void {
  for (const { path, by } of needed) {
    // Node completes a path with an ending, or with a folder's index.
    const starts = [`${path}.`, `${path}/`];
    if (files.some((file) => file.path === path || starts.some((start) => file.path.startsWith(start)))) continue;
    const problem = `It asks Node for ${path}, which is not in the release. Load it with an \`import\`, or list it in \`files\`.`;
    throw new ConfigError(`${shownPath(by)}: ${problem}`, sources);
  }
}

/**
 * The config is evaluated in its own folder, as Node would run it, and that defines the app. It is then evaluated as
 * a task's process will, with only its `files`, so that a release that could not load is never made.
 */
async function assemble(config: string, bundle: ConfigBundle, folder: string): Promise<Built> {
  const watched = [...bundle.files];
  const refuse = (message: string, place = config): never => {
    throw new ConfigError(`${shownPath(resolve(dirname(config), place))}: ${message}`, watched);
  };
  const defined = (evaluation: Evaluation, explain: (message: string) => string): Defined =>
    evaluation.kind === "defined" ? evaluation : refuse(explain(evaluation.message), evaluation.place);

  writeFileSync(join(folder, "bundle.mjs"), bundle.code + bundle.sourceMap);
  await writeEntries(folder, bundle.packages);
  // In its own folder, a missing file is not one that `files` could bring.
  const first = defined(await evaluate(folder, dirname(config)), withModuleAdvice);
  const listed = readAppFiles(config, first.files);
  watched.push(...listed.watched);
  checkNeeded(bundle, listed.entries);

  await writeEntries(join(folder, "work"), listed.entries);
  const second = defined(await evaluate(folder, join(folder, "work")), withAdvice);
  const changed = first.outline.find(
    ({ id, graph }) => second.outline.find((other) => other.id === id)?.graph !== graph,
  );
  if (changed) {
    refuse(
      `Workflow "${changed.id}" has other tasks when the config loads with only the app's \`files\`. List what it reads.`,
    );
  }

  const { manifest, outline } = first;
  const text = `${bundle.code}export const builtOutline = ${JSON.stringify(outline)};\n${bundle.sourceMap}`;
  const contents = toBytes({ files: listed.entries, packages: bundle.packages });
  const archive = await compress(contents);
  const size = Buffer.byteLength(archive, "base64");
  if (size > LIMITS.archiveBytes) {
    const sizes = `${megabytes(size)} once compressed, and the limit is ${megabytes(LIMITS.archiveBytes)}`;
    refuse(`Its \`files\` and packages take ${sizes}. ${bundle.sizeAdvice}`);
  }
  const id = createHash("sha256").update(JSON.stringify(manifest)).update(text).update(contents).digest("hex");
  return {
    release: { id: id.slice(0, 16), manifest, bundle: text, archive },
    files: watched,
  };
}

/** It throws a `ConfigError`. */
export async function loadRelease(configPath: string): Promise<Built> {
  const config = locate(configPath);
  const bundle = await bundleConfig(config).catch((error: unknown) => Promise.reject(bundleError(config, error)));
  const folder = realpathSync(mkdtempSync(join(tmpdir(), "belay-build-")));
  try {
    return await assemble(config, bundle, folder);
  } finally {
    await removeFolder(folder);
  }
}

/** Synchronous, because a CDK construct's constructor is, so another process does the work. It throws a `ConfigError`. */
export function buildRelease(configPath: string): Release {
  const { output, status, error } = spawnSync(process.execPath, [BUILD, configPath], {
    stdio: ["ignore", "ignore", "pipe", "pipe"],
    encoding: "utf8",
    maxBuffer: Infinity,
  });
  if (status !== 0) throw new Error(`The build of ${configPath} crashed. ${error?.message ?? output[2]}`);
  const outcome: BuildOutcome = JSON.parse(output[3] ?? "");
  if ("release" in outcome) return outcome.release;
  throw new ConfigError(outcome.message, outcome.files);
}
