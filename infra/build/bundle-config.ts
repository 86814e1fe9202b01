/** Compiles a config and the user's code that it imports into one ES module that is the same wherever the project lies. */
import { dirname, relative, resolve, sep } from "node:path";
import { type BuildResult, build, type Plugin } from "esbuild";
import { SOURCE_ROOT } from "../../shared/runner/thrown.ts";
import { REQUIRE_BANNER } from "./paths.ts";
import { importKey, type Plan, planOf } from "./plan.ts";
import { baseOptions, DIST, ENTRY, isOwn, replacing, trace } from "./trace.ts";

interface Texts {
  readonly code: string;
  /** An inline source map, as the comment that must end the file. */
  readonly sourceMap: string;
}

export interface ConfigBundle extends Texts, Pick<Plan, "packages" | "needed" | "sizeAdvice"> {
  /** The absolute paths of the project's own sources. */
  readonly files: string[];
}

/**
 * Gives a compiled file the `import.meta` that it would have in the folder where its process starts, so that it finds
 * the app's `files` beside itself.
 */
const META_BANNER = `
import * as __belayPath from "node:path";
import * as __belayUrl from "node:url";
const __belayRoot = process.cwd();
function __belayMetaOf(path) {
  const filename = __belayPath.join(__belayRoot, path), url = __belayUrl.pathToFileURL(filename).href;
  const resolve = (name) => (/^[./]/.test(name) ? new URL(name, url).href : import.meta.resolve(name));
  return Object.defineProperty({ url, filename, dirname: __belayPath.dirname(filename), resolve }, "require", { value: __belayRequire(url) });
}`;

const META_NAMES = {
  "import.meta": "__belayMeta",
  __dirname: "__belayMeta.dirname",
  __filename: "__belayMeta.filename",
  "require.resolve": "__belayMeta.require.resolve",
};

/** The declaration joins the first line, so that every line keeps its number. */
function withMeta(config: string, path: string, source: string): string {
  const name = libraryName(path) ?? relative(dirname(config), path);
  return `const __belayMeta = __belayMetaOf(${JSON.stringify(name)});${source.replace(/^\uFEFF?#!.*/, "")}`;
}

const STUB = "package";

/** Where a `-load` stub leaves the ES module that it has loaded, by path, for the `-exports` stub. */
const STUB_BANNER = "\nconst __belayLoaded = new Map();";

/**
 * Modules that stand for a package's module in the bundle, by namespace. A plain `import` would not do, because it
 * would run before all the bundled code, and not in its turn. Going through CommonJS keeps exported variables live.
 */
const STUBS: Readonly<Record<string, (path: string) => string>> = {
  [`${STUB}-cjs`]: (path) => `module.exports = require(${path});`,
  [`${STUB}-esm`]: () => `export { default } from "${STUB}-load"; export * from "${STUB}-exports";`,
  [`${STUB}-load`]: (path) =>
    `const all = await import(${path}); __belayLoaded.set(${path}, all); export default all.default;`,
  [`${STUB}-exports`]: (path) => `module.exports = __belayLoaded.get(${path});`,
};

function loadingPackages({ loaded }: Plan): Plugin {
  return {
    name: "packages",
    setup(plugin) {
      plugin.onResolve({ filter: /./ }, ({ importer, namespace, path, kind }) => {
        if (namespace in STUBS) return path in STUBS ? { path: importer, namespace: path } : { path, external: true };
        const target = loaded.get(importKey(importer, path, kind));
        if (!target) return undefined;
        if (target.isEsm && kind === "dynamic-import") return { path: `./${target.path}`, external: true };
        // A stub's path is quoted, which also keeps esbuild from taking its format from the package's file name.
        const stub = target.isEsm && kind !== "require-call" ? `${STUB}-esm` : `${STUB}-cjs`;
        return { path: JSON.stringify(`./${target.path}`), namespace: stub };
      });
      for (const [namespace, stub] of Object.entries(STUBS)) {
        plugin.onLoad({ filter: /./, namespace }, ({ path }) => ({ contents: stub(path) }));
      }
    },
  };
}

/** A library is named from its package, since its path from the config differs between machines. */
function libraryName(path: string): string | undefined {
  if (path.startsWith(DIST + sep)) return `node_modules/belay-workflows/${relative(DIST, path)}`;
  const start = path.lastIndexOf(`${sep}node_modules${sep}`);
  return start < 0 ? undefined : path.slice(start + 1);
}

function textsOf(config: string, result: BuildResult<{ write: false; metafile: true }>): Texts {
  const absolute = (input: string): string => resolve(dirname(config), input);
  const inputs = new Set(
    Object.keys(result.metafile.inputs).filter((input) => input !== ENTRY && !input.startsWith(STUB)),
  );
  const rename = (input: string): string => (inputs.has(input) && libraryName(absolute(input))) || input;
  const output = (ending: string): string => result.outputFiles.find(({ path }) => path.endsWith(ending))?.text ?? "";

  // esbuild puts a module's path in a comment and in the name of its wrapper, neither of which is mapped.
  const code = output(".mjs").replace(
    /^(\/\/ )(.+)$|^( {2}(?:async )?")(.+?)(?="\()/gm,
    (_, comment = "", commented = "", quote = "", quoted = "") => comment + quote + rename(commented + quoted),
  );
  const map: { sources: string[] } = JSON.parse(output(".map"));
  const sources = map.sources.map((source) => SOURCE_ROOT + encodeURI(rename(decodeURI(source))));
  const encoded = Buffer.from(JSON.stringify({ ...map, sources })).toString("base64");
  return {
    code,
    // Split, so that no tool takes it for this file's own source map.
    sourceMap: `//# source${"MappingURL"}=data:application/json;base64,${encoded}\n`,
  };
}

/** It throws esbuild's failure, or a `ConfigError`. */
export async function bundleConfig(config: string): Promise<ConfigBundle> {
  const graph = await trace(config);
  const plan = planOf(config, graph);
  const hasPackages = plan.loaded.size > 0;
  const hasMeta = plan.located.size > 0;
  const located = new Map([...plan.located].map(([path, source]) => [path, withMeta(config, path, source)]));
  const result = await build({
    ...baseOptions(config),
    plugins: [replacing(located), ...(hasPackages ? [loadingPackages(plan)] : [])],
    define: META_NAMES,
    banner: { js: REQUIRE_BANNER + (hasMeta ? META_BANNER : "") + (hasPackages ? STUB_BANNER : "") },
    // esbuild renames a class or a function whose name another file also has, and code can see names.
    keepNames: true,
    ignoreAnnotations: graph.dropsImports,
    sourcemap: "external",
    sourcesContent: false,
  });
  const files = [...graph.modules.keys()].filter(isOwn);
  return {
    ...textsOf(config, result),
    files,
    packages: plan.packages,
    needed: plan.needed,
    sizeAdvice: plan.sizeAdvice,
  };
}
