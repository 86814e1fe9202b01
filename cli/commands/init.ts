import { appendFileSync, existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { type Command, Option } from "commander";
import { PACKAGE_ROOT } from "../../infra/build/paths.ts";
import { BelayError } from "../../shared/model/errors.ts";
import { type Output, outputOf } from "../output.ts";
import { CONFIG_FILE, configAt, targetFlagsOf } from "../target.ts";

const TEST_FILE = "belay.config.test.ts";
const FILES = [CONFIG_FILE, TEST_FILE, "belay.cdk.ts", "cdk.json", "tsconfig.json"];

/** For `.gitignore`. `.belay/` holds the local secrets. */
const IGNORED = ["node_modules/", "cdk.out/", ".belay/"];

/** Later majors of vitest need a newer Node than Belay does. */
const TOOLS = ["typescript", "@types/node", "tsx", "vitest@4", "aws-cdk", "aws-cdk-lib", "constructs"];

interface Template {
  readonly folder: string;
  /** The files that it has beyond `FILES`, and the packages that it needs beyond `TOOLS`. */
  readonly files: readonly string[];
  readonly packages: readonly string[];
  /** What starts it on this machine. */
  readonly dev: string;
}

const TEMPLATES = {
  starter: { folder: "examples/starter", files: [], packages: [], dev: "npx belay dev" },
  preview: {
    folder: "examples/preview",
    files: ["hosting.ts", "storage.ts", "serve.ts"],
    packages: ["@aws-sdk/client-s3", "hono", "@hono/node-server@1"],
    dev: "npx tsx serve.ts & PREVIEW_REPOSITORY=/path/to/your/site npx belay dev",
  },
} satisfies Record<string, Template>;

interface Summary {
  readonly created: string[];
  readonly kept: string[];
  /** The lines added to `.gitignore`. */
  readonly ignored: string[];
  /** The packages that the new files need and the project lacks. */
  readonly install: string[];
}

export function register(program: Command): void {
  program
    .command("init")
    .description("add an example workflow, its test and a CDK app to this project")
    .addOption(
      new Option("--template <name>", "preview is a site for each pull request, on S3 and CloudFront")
        .choices(Object.keys(TEMPLATES))
        .default("starter"),
    )
    .action((options: { readonly template: keyof typeof TEMPLATES }, command: Command) => {
      const template: Template = TEMPLATES[options.template];
      // Not the nearest config, as for other commands: that would be another project's.
      const flags = targetFlagsOf(command);
      const config = configAt(flags.config ?? CONFIG_FILE);
      const folder = dirname(config);
      const summary: Summary = {
        ...copyTemplate(template, config, stackName(flags.stack, folder)),
        ignored: ignore(join(folder, ".gitignore")),
        install: [...TOOLS, ...template.packages].filter((tool) => !isListed(tool.replace(/@\d+$/, ""), folder)),
      };
      const out = outputOf(command);
      out.result(summary, () => describe(summary, template, out));
    });
}

/** Named for the project, so that deploying a second one does not replace the first. */
function stackName(given: string | undefined, folder: string): string {
  // The runs of letters and digits in the folder's name, from its first letter on.
  const words = basename(folder).match(/[A-Za-z][A-Za-z0-9]*|(?<=[A-Za-z].*)[A-Za-z0-9]+/g) ?? [];
  const name = given ?? [...words, "belay"].join("-");
  if (/^[A-Za-z][A-Za-z0-9-]{0,127}$/.test(name)) return name;
  throw new BelayError(
    "invalid",
    "A stack's name is a letter, then up to 127 letters, digits or -. Give one with --stack.",
  );
}

function copyTemplate(template: Template, config: string, stack: string): Pick<Summary, "created" | "kept"> {
  const created: string[] = [];
  const kept: string[] = [];
  // The example's test would fail against the user's own config.
  const files = [...FILES, ...template.files].filter((file) => file !== TEST_FILE || !existsSync(config));
  mkdirSync(dirname(config), { recursive: true });
  for (const file of files) {
    const name = file === CONFIG_FILE ? basename(config) : file;
    const path = join(dirname(config), name);
    if (existsSync(path)) {
      kept.push(name);
      continue;
    }
    // The template names its own config and stack, which become this project's.
    const text = readFileSync(join(PACKAGE_ROOT, template.folder, file), "utf8")
      .replace(`${CONFIG_FILE}"`, () => JSON.stringify(basename(config)).slice(1))
      .replace(/(?<=new Stack\(new App\(\), ")[^"]+/, stack);
    writeFileSync(path, text, { flag: "wx" });
    created.push(name);
  }
  return { created, kept };
}

function ignore(path: string): string[] {
  const text = existsSync(path) ? readFileSync(path, "utf8") : "";
  const bare = (line: string): string => line.trim().replace(/^\/|\/$/g, "");
  const present = new Set(text.split("\n").map(bare));
  const missing = IGNORED.filter((line) => !present.has(bare(line)));
  if (missing.length > 0) appendFileSync(path, `${/[^\n]$/.test(text) ? "\n" : ""}${missing.join("\n")}\n`);
  return missing;
}

/** Whether a package.json names it. `node_modules` would not do, since Belay's own dependencies are there too. */
function isListed(name: string, folder: string): boolean {
  const manifest = join(folder, "package.json");
  if (existsSync(manifest) && readFileSync(manifest, "utf8").includes(`"${name}":`)) return true;
  return dirname(folder) !== folder && isListed(name, dirname(folder));
}

function describe({ created, kept, ignored, install }: Summary, { dev }: Template, out: Output): void {
  if (created.length > 0) out.line("Created", created.join(", "));
  if (kept.length > 0) out.line("Kept your", kept.join(", "));
  if (ignored.length > 0) out.line("Added to .gitignore:", ignored.join(" "));
  if (kept.includes("cdk.json") && created.includes("belay.cdk.ts")) {
    out.line("Your cdk.json runs another app. Move the construct in belay.cdk.ts into that one.");
  }
  out.line();
  out.table(
    ["NEXT", "RUN"],
    [
      ...(install.length > 0 ? [["Install the tools", `npm install --save-dev ${install.join(" ")}`]] : []),
      ["Test the workflow", "npx vitest run"],
      ["Run it here", dev],
      ["Start a run, from another terminal", "npx belay send github pull_request.opened"],
      ["Deploy it", "npx cdk bootstrap && npx cdk deploy"],
    ],
  );
}
