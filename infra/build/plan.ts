/** Decides which of a config's modules are compiled into the bundle, and which are left for Node to load. */
import { existsSync, readFileSync } from "node:fs";
import { isBuiltin } from "node:module";
import { basename, dirname, relative, resolve, sep } from "node:path";
import { transformSync } from "esbuild";
import { ConfigError, shownPath } from "./config-error.ts";
import { Installed, isInstalled, packageNameIn } from "./installed.ts";
import { type Copied, PackageCopier } from "./packages.ts";
import { type Graph, type Import, isBelay, isOwn, type Module } from "./trace.ts";

/** A package's module that the bundle imports. */
export interface Loaded {
  /** In the release. */
  readonly path: string;
  readonly isEsm: boolean;
}

export interface Plan extends Copied {
  /** By `importKey`. */
  readonly loaded: ReadonlyMap<string, Loaded>;
  /** By path, the source of each compiled file that asks where it lies, as with `import.meta` or `__dirname`. */
  readonly located: ReadonlyMap<string, string>;
  /** Files that the code asks Node for by their path, and that `files` must therefore list. */
  readonly needed: readonly { readonly path: string; readonly by: string }[];
}

export const importKey = (importer: string, specifier: string, kind: string): string =>
  JSON.stringify([importer, specifier, kind]);

const ASKS_WHERE = /\b__(dir|file)name\b|\bimport\.meta\b|\brequire\.resolve\b/;
const READS_DISK = /^(node:)?(fs|fs\/promises|child_process|worker_threads)$/;

/** In an ES module, Node wants a relative import to name its file in full, and JSON to be marked as such. */
function isForBundlers({ specifier, kind, target, hasAttributes }: Import): boolean {
  if (kind !== "import-statement" || target === undefined) return false;
  const isShortened = /^\.\.?(\/|$)/.test(specifier) && basename(specifier) !== basename(target);
  return isShortened || (target.endsWith(".json") && !hasAttributes);
}

/** The modules that Node cannot load from a release as they are, and all that import them. */
function needingCompilation({ modules }: Graph): Set<string> {
  const importers = new Map<string, string[]>([...modules.keys()].map((path) => [path, []]));
  const needing = new Set<string>();
  for (const [path, { imports }] of modules) {
    for (const { target = "" } of imports) importers.get(target)?.push(path);
    // Yarn's Plug'n'Play keeps packages in zip files, which only esbuild reads.
    const isCopyable = isInstalled(path) && !isBelay(path) && existsSync(path);
    if (!isCopyable || /\.([cm]?tsx?|jsx)$/.test(path) || imports.some(isForBundlers)) needing.add(path);
  }
  for (const path of needing) for (const importer of importers.get(path) ?? []) needing.add(importer);
  return needing;
}

/** What the source asks for through `createRequire` or a `resolve`, which Node answers only at run time. */
function lookupsIn(source: string): string[] {
  const names = [...source.matchAll(/([\w$]+)\s*=\s*(?:\w+\.)?createRequire\(/g)].map(([, name = ""]) => name);
  const requires = ["createRequire\\([^()]*\\)", ...names.map((name) => `(?<![\\w$.])${name.replaceAll("$", "\\$")}`)];
  const callers = [`(?:${requires.join("|")})(?:\\.resolve)?`, "\\brequire\\.resolve", "import\\.meta\\.resolve"];
  const calls = new RegExp(`(?:${callers.join("|")})\\(\\s*["'\`]([^"'\`$\\n]+)["'\`]\\s*[,)]`, "g");
  return [...source.matchAll(calls)].map(([, specifier = ""]) => specifier).filter((name) => !isBuiltin(name));
}

/** It drops types too. A mention of `import.meta` or the like in either counts for nothing. */
function withoutComments(path: string, source: string): string {
  return transformSync(source, {
    loader: path.endsWith("x") ? "tsx" : "ts",
    minifyWhitespace: true,
    legalComments: "none",
  }).code;
}

/** Compiled code finds its neighbours in the working folder, which can hold only files from the config's folder. */
function checkNeighbours(config: string, path: string, { imports }: Module): void {
  const isListable = !isInstalled(path) && path.startsWith(dirname(config) + sep);
  if (isListable || !imports.some(({ specifier }) => READS_DISK.test(specifier))) return;
  const owner = new Installed().packageOf(path);
  const problem = owner
    ? `The package ${owner.name} reads its own files, but Belay has to compile it, because it imports belay-workflows ` +
      "or Node cannot load it as it is. Have it import its data, or do this work in a container task."
    : "It reads files beside itself, and lies outside the config's folder, where `files` cannot reach. " +
      "Have it import its data, or move the config to a folder above it and list the data in `files`.";
  throw new ConfigError(`${shownPath(path)}: ${problem}`, [config, path]);
}

/** It throws a `ConfigError`. */
export function planOf(config: string, graph: Graph): Plan {
  const needing = needingCompilation(graph);
  const copier = new PackageCopier(config, graph);
  const loaded = new Map<string, Loaded>();
  const located = new Map<string, string>();
  const needed: { path: string; by: string }[] = [];
  // In an order that does not depend on where the project lies, because the order numbers the copies of a package.
  const near = (path: string): string => relative(dirname(config), path);
  const compiled = new Set([...graph.modules.keys()].filter(isOwn).sort((a, b) => (near(a) < near(b) ? -1 : 1)));

  for (const path of compiled) {
    const module = graph.modules.get(path);
    if (!module || !/\.[cm]?[jt]sx?$/.test(path)) continue;
    for (const { specifier, kind, target } of module.imports) {
      if (target === undefined || isBelay(target)) continue;
      if (target.endsWith(".node")) copier.refuseAddon(path, target);
      else if (needing.has(target) || !/\.[cm]?js$/.test(target)) compiled.add(target);
      else {
        const isEsm = graph.modules.get(target)?.isEsm ?? false;
        loaded.set(importKey(path, specifier, kind), { path: copier.addImport(path, specifier, target), isEsm });
      }
    }

    const source = existsSync(path) ? readFileSync(path, "utf8") : "";
    const code = ASKS_WHERE.test(source) ? withoutComments(path, source) : "";
    if (!ASKS_WHERE.test(code)) continue;
    checkNeighbours(config, path, module);
    located.set(path, source);
    for (const specifier of lookupsIn(code)) {
      const name = packageNameIn(specifier);
      if (name !== undefined) copier.addLookup(path, name);
      else needed.push({ path: near(resolve(dirname(path), specifier)), by: path });
    }
  }
  return { loaded, located, needed, ...copier.finish() };
}
