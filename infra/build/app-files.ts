/** Finds and reads what `defineApp({ files })` lists. */
import { readdirSync, readFileSync, realpathSync, type Stats, statSync } from "node:fs";
import { dirname, join, posix } from "node:path";
import picomatch from "picomatch";
import { LIMITS } from "../../shared/model/limits.ts";
import type { Entry } from "../../shared/runner/archive.ts";
import { ConfigError, megabytes, shownPath } from "./config-error.ts";

/** What tools keep in a project. A wildcard never enters these, and `.belay` holds secrets. */
const TOOLS_FOLDERS = new Set(["node_modules", "cdk.out", ".git", ".belay"]);

export interface AppFiles {
  readonly entries: Entry[];
  /** Absolute paths: the files, and the folders in which a new file could match. */
  readonly watched: string[];
}

interface Pattern {
  /** The file itself, or the folder below which every match lies. */
  readonly base: string;
  /** How many levels below `base` a match can lie. */
  readonly depth: number;
  readonly namesDotFiles: boolean;
  readonly matches: (path: string) => boolean;
}

/** Undefined for a path that leads nowhere, such as a broken link. */
export function statOf(path: string): Stats | undefined {
  try {
    return statSync(path);
  } catch {
    return undefined;
  }
}

export function entryOf(path: string, source: string, stats: Stats): Entry {
  return { path, data: readFileSync(source), isExecutable: (stats.mode & 0o100) !== 0 };
}

/** A path that exists is taken as it is written, even if it has brackets in it. A folder stands for all that it holds. */
function parse(root: string, written: string): Pattern {
  const text = posix.normalize(written).replace(/\/$/, "");
  const stats = statOf(join(root, text));
  const { base, glob } = stats ? { base: text, glob: stats.isDirectory() ? "**" : "" } : picomatch.scan(text);
  const fits = glob === "" ? (rest: string): boolean => rest === "" : picomatch(glob);
  return {
    base: posix.normalize(base),
    depth: glob.includes("**") ? Infinity : glob.split("/").length,
    namesDotFiles: /(^|[/{,])\./.test(glob),
    matches: (path) => {
      const rest = posix.relative(base, path);
      return !/^\.\.(\/|$)/.test(rest) && fits(rest);
    },
  };
}

/**
 * Goes one file at a time, so that a pattern that matches far too much is refused before it has all been seen.
 * `above` holds the real paths of the folders that led to `path`.
 */
function* walk(root: string, pattern: Pattern, path: string, above: readonly string[]): Generator<[string, Stats]> {
  const stats = statOf(join(root, path));
  if (stats?.isFile()) yield [path, stats];
  if (!stats?.isDirectory() || above.length >= pattern.depth) return;
  const real = realpathSync(join(root, path));
  // A link can lead back to a folder above it.
  if (above.includes(real)) return;
  yield [path, stats];
  for (const name of readdirSync(real).sort()) {
    if (TOOLS_FOLDERS.has(name) || (name.startsWith(".") && !pattern.namesDotFiles)) continue;
    yield* walk(root, pattern, posix.join(path, name), [...above, real]);
  }
}

/** It throws a `ConfigError`. */
export function readAppFiles(config: string, patterns: readonly string[]): AppFiles {
  const root = dirname(config);
  const exclusions = patterns.filter((text) => text.startsWith("!")).map((text) => parse(root, text.slice(1)));
  const found = new Map<string, Stats>();
  const watched = new Set<string>();
  const refuse = (problem: string): never => {
    throw new ConfigError(`${shownPath(config)}: ${problem}`, [config, ...watched]);
  };
  let bytes = 0;
  for (const written of patterns.filter((text) => !text.startsWith("!"))) {
    const pattern = parse(root, written);
    let hasMatch = false;
    watched.add(join(root, pattern.base));
    for (const [path, stats] of walk(root, pattern, pattern.base, [])) {
      if (stats.isDirectory()) watched.add(join(root, path));
      if (stats.isDirectory() || !pattern.matches(path)) continue;
      hasMatch = true;
      if (found.has(path) || exclusions.some(({ matches }) => matches(path))) continue;
      found.set(path, stats);
      watched.add(join(root, path));
      bytes += stats.size;
      if (bytes <= LIMITS.appFileBytes && found.size <= LIMITS.appFiles) continue;
      const limit = bytes > LIMITS.appFileBytes ? megabytes(LIMITS.appFileBytes) : `${LIMITS.appFiles} files`;
      refuse(`\`files\` passes its limit of ${limit} at ${path}. List less, and have a task fetch large data from S3.`);
    }
    if (!hasMatch) refuse(`\`files\` lists "${written}", which matches no file in ${root}. Correct it, or remove it.`);
  }
  const sorted = [...found].sort(([a], [b]) => (a < b ? -1 : 1));
  return { entries: sorted.map(([path, stats]) => entryOf(path, join(root, path), stats)), watched: [...watched] };
}
