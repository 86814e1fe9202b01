/** Follows every import from a config, by Node's rules, to learn which files its code is made of. */
import { basename, dirname, join, resolve, sep } from "node:path";
import { type BuildFailure, type BuildOptions, build, type ImportKind, type Metafile, type Plugin } from "esbuild";
import { Installed, isInstalled } from "./installed.ts";
import { PACKAGE_ROOT } from "./paths.ts";

export const DIST: string = join(PACKAGE_ROOT, "dist");
export const ENTRY = "<entry>";

export interface Import {
  /** As it is written. */
  readonly specifier: string;
  readonly kind: ImportKind;
  readonly hasAttributes: boolean;
  /** The absolute path, unless Node provides it or it is not installed. */
  readonly target?: string;
}

export interface Module {
  readonly isEsm: boolean;
  readonly imports: readonly Import[];
}

export interface Graph {
  /** By absolute path. */
  readonly modules: ReadonlyMap<string, Module>;
  /** Files of packages whose imports could not all be followed. */
  readonly untraced: ReadonlySet<string>;
  /** Whether a `sideEffects: false` would have esbuild drop an import that Node runs. */
  readonly dropsImports: boolean;
}

export const isBelay = (path: string): boolean => path.startsWith(DIST + sep);

/** The user's own code, which includes the linked packages of a workspace. */
export const isOwn = (path: string): boolean => !isInstalled(path) && !isBelay(path) && basename(path) !== ENTRY;

/** The entry gives what `Bundle` in shared/runner/bundle.ts describes. */
export function baseOptions(config: string): BuildOptions & { write: false; metafile: true } {
  const contents = [
    "export const format = 1;",
    `export * as config from ${JSON.stringify(`./${basename(config)}`)};`,
    'export { outlineOf } from "belay-workflows/outline";',
  ].join("\n");
  return {
    stdin: { contents, sourcefile: ENTRY, resolveDir: dirname(config) },
    absWorkingDir: dirname(config),
    outfile: "bundle.mjs",
    // The Belay that builds a release is the one that reads its definitions.
    alias: {
      "belay-workflows": join(DIST, "shared/authoring/index.js"),
      "belay-workflows/triggers": join(DIST, "shared/triggers/index.js"),
      "belay-workflows/outline": join(DIST, "shared/runner/outline.js"),
    },
    bundle: true,
    platform: "node",
    target: "node20",
    format: "esm",
    // Node ignores `module`, both the field and the condition. The field is only for a package that has no `main`.
    mainFields: ["main", "module"],
    conditions: ["module-sync", "node-addons"],
    write: false,
    metafile: true,
    logLevel: "silent",
    logLimit: 0,
  };
}

/** Has esbuild read these texts in place of the files. */
export function replacing(texts: ReadonlyMap<string, string>): Plugin {
  const paths = [...texts.keys()].map((path) => path.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"));
  return {
    name: "replace",
    setup(plugin) {
      const filter = new RegExp(`^(${paths.join("|")})$`);
      plugin.onLoad({ filter, namespace: "file" }, ({ path }) => ({ contents: texts.get(path), loader: "default" }));
    },
  };
}

/** Stands in for a file that esbuild cannot read. esbuild lets any name be imported from either text. */
function standInFor(path: string): string {
  const isEsm =
    path.endsWith(".mjs") || (path.endsWith(".js") && new Installed().packageOf(path)?.json.type === "module");
  return isEsm ? 'export * from "node:os"; export default 0;' : "module.exports = {};";
}

/** What esbuild says about an import that it cannot follow. */
const UNFOLLOWED = ["unsupported-require-call", "unsupported-dynamic-import", "indirect-require", "direct-eval"];

function modulesOf({ inputs }: Metafile, absolute: (input: string) => string): Map<string, Module> {
  const modules = new Map<string, Module>();
  for (const [input, { format, imports }] of Object.entries(inputs)) {
    modules.set(absolute(input), {
      isEsm: format === "esm",
      imports: imports.map(({ path, original = path, kind, external, with: attributes }) => ({
        specifier: original,
        kind,
        hasAttributes: attributes !== undefined,
        target: external ? undefined : absolute(path),
      })),
    });
  }
  return modules;
}

/** It throws esbuild's failure for a mistake in the user's own code. */
export async function trace(config: string): Promise<Graph> {
  // The metafile adds an import's attributes to its path.
  const absolute = (input: string): string => resolve(dirname(config), input.replace(/ with \{.*\}$/, ""));
  const replaced = new Map<string, string>();
  for (;;) {
    const before = replaced.size;
    try {
      const { metafile, warnings } = await build({
        ...baseOptions(config),
        loader: { ".node": "empty" },
        logOverride: Object.fromEntries(UNFOLLOWED.map((id) => [id, "warning"])),
        plugins: [replacing(replaced)],
      });
      const unfollowed = warnings.filter(({ id }) => UNFOLLOWED.includes(id));
      const untraced = [...replaced.keys(), ...unfollowed.map(({ location }) => absolute(location?.file ?? ""))];
      const dropsImports = warnings.some(({ id }) => id === "ignored-bare-import");
      return { modules: modulesOf(metafile, absolute), untraced: new Set(untraced.filter(isInstalled)), dropsImports };
    } catch (error) {
      // A package may well run in Node though esbuild rejects it, as when it names a driver that is not installed.
      for (const { location } of (error as Partial<BuildFailure>).errors ?? []) {
        const path = absolute(location?.file ?? "");
        if (isInstalled(path) && !isBelay(path)) replaced.set(path, standInFor(path));
      }
      if (replaced.size === before) throw error;
    }
  }
}
