import { chmodSync, existsSync, rmSync, symlinkSync, truncateSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { buildRelease, loadRelease } from "../../infra/build/release.ts";
import { openConfig } from "../../infra/local/watch-config.ts";
import { readArchive } from "../../shared/runner/archive.ts";
import { scratchProjects } from "../support/project.ts";
import { buildAndRun, CONFIG, configOf, refusalOf, runHello, runSessions } from "../support/release.ts";
import { until } from "../support/until.ts";

const project = scratchProjects();
const FS = 'import * as fs from "node:fs"; import { execSync } from "node:child_process";';
const pathsIn = async ({ archive }) => (await readArchive(archive)).files.map(({ path }) => path);

describe.concurrent("an app's files", () => {
  it("are all that each session's folder holds, whatever the one before did, and keep their run bits", async () => {
    const run = `{
      const seen = [fs.readdirSync(".", { recursive: true }).sort(), fs.readFileSync("prompts/é 1.md", "utf8"), process.cwd()];
      fs.writeFileSync("prompts/é 1.md", "spoilt");
      return [...seen, String(execSync("./deploy.sh")), fs.statSync("prompts/é 1.md").mode & 0o111];
    }`;
    const folder = project({
      [CONFIG]: configOf(FS, run, ["prompts/**", "deploy.sh"]),
      "prompts/é 1.md": "\uFEFFfirst\r\n",
      "deploy.sh": "#!/bin/sh\ntouch litter; echo deployed",
      "unlisted.md": "",
    });
    chmodSync(join(folder, "deploy.sh"), 0o755);
    const release = buildRelease(join(folder, CONFIG));
    rmSync(folder, { recursive: true });
    for (const { value } of await runSessions(release, 2)) {
      expect(value).toEqual([
        ["deploy.sh", "prompts", "prompts/é 1.md"],
        "\uFEFFfirst\r\n",
        expect.any(String),
        "deployed\n",
        0,
      ]);
      expect(existsSync(value[2])).toBe(false);
    }
  });

  it("are found beside the source that reads them, even as it loads", async () => {
    const folder = project({
      [CONFIG]: configOf('import a from "./lib/a.ts"; import b from "./lib/b.cjs";', "[a, b]", ["lib/*.txt"]),
      "lib/a.ts": `#!/usr/bin/env node\n${FS} export default [new URL("x.txt", import.meta.url), import.meta.dirname + "/x.txt"].map((at) => fs.readFileSync(at, "utf8")).concat("import.meta");`,
      "lib/b.cjs": 'module.exports = require("fs").readFileSync(__dirname + "/x.txt", "utf8");',
      "lib/x.txt": "x",
    });
    expect((await buildAndRun(folder)).value).toEqual([["x", "x", "import.meta"], "x"]);
  });

  const TREE = [
    "a.md",
    "[id].md",
    ".env",
    "p/b.md",
    "p/.hidden",
    "p/q/c.md",
    "p/q/d.txt",
    "node_modules/m/e.md",
    ".belay/f.md",
  ];
  it.for([
    [["./p/"], "p/b.md p/q/c.md p/q/d.txt"],
    [["p", "p/b.md", "!p/q"], "p/b.md"],
    [["**/*.md", "!**/c.md"], "[id].md a.md p/b.md"],
    [["p/*", "p/.*"], "p/.hidden p/b.md"],
    [["[id].md", ".env", "p/q/*.{md,txt}"], ".env [id].md p/q/c.md p/q/d.txt"],
    [["linked/*.txt"], "linked/d.txt"],
  ])("are chosen by %j", async ([patterns, expected]) => {
    const folder = project({
      [CONFIG]: configOf("", "0", patterns),
      ...Object.fromEntries(TREE.map((path) => [path, ""])),
    });
    symlinkSync(folder, join(folder, "circle"));
    if (patterns[0].startsWith("linked")) symlinkSync("p/q", join(folder, "linked"));
    expect((await pathsIn((await loadRelease(join(folder, CONFIG))).release)).join(" ")).toBe(expected);
  });

  it("make a new release under belay dev when one is changed, added, made runnable or removed", async (test) => {
    const folder = project({ [CONFIG]: configOf("", "0", ["p/**"]), "p/q/a.md": "one" });
    const { release, watch } = await openConfig(join(folder, CONFIG));
    const stop = new AbortController();
    let latest = release;
    const onRelease = async (next) => {
      latest = next;
    };
    void watch({ onRelease, onError: () => {} }, stop.signal);
    test.onTestFinished(() => stop.abort());
    const [a, b] = [join(folder, "p/q/a.md"), join(folder, "p/q/b.md")];
    for (const change of [
      () => writeFileSync(a, "two"),
      () => writeFileSync(b, ""),
      () => chmodSync(b, 0o755),
      () => rmSync(a),
    ]) {
      const { id } = latest;
      change();
      await until("a new release", () => latest.id !== id, 30_000);
    }
    expect((await readArchive(latest.archive)).files).toMatchObject([{ path: "p/q/b.md", isExecutable: true }]);
  });

  it.for([
    ["is read", 'fs.readFileSync("deploy.sh")'],
    ["is run", 'execSync("./deploy.sh")'],
    ["is given to a shell", 'execSync("sh ./deploy.sh")'],
  ])("are named as the way out when one that is not listed %s", async ([, run]) => {
    const { error } = await buildAndRun(project({ [CONFIG]: configOf(FS, run), "deploy.sh": "true" }));
    expect(error).toMatch(/deploy\.sh[\s\S]*list it: defineApp\(\{ files/);
  });
});

it("a release from before there were files runs in the config's folder, as it did", async () => {
  const folder = project({ [CONFIG]: configOf(FS, 'fs.readFileSync("prompt.md", "utf8")'), "prompt.md": "here" });
  const { archive: _, ...earlier } = (await loadRelease(join(folder, CONFIG))).release;
  expect((await runHello(earlier, { cwd: folder })).value).toBe("here");
  expect((await runHello({ ...earlier, archive: "" }, { cwd: folder })).kind).toBe("threw");
});

describe.concurrent("the build refuses", () => {
  it.for([
    ["a pattern that matches nothing", ["promts/**"], /lists "promts\/\*\*", which matches no file/],
    ["a path outside", ["../a.md"], /holds "\.\.\/a\.md"\. A path starts at the config's folder/],
    ["an absolute path", ["/a.md"], /holds "\/a\.md"\. A path starts/],
    ["backslashes", ["p\\a.md"], /Write "\/" between folders/],
    ["a pattern that is not in a list", "a.md", /`files` is "a\.md"\. Make it a list/],
    ["an empty path", [""], /holds ""\. List paths/],
  ])("%s", async ([, files, message]) => {
    expect(await refusalOf(project({ [CONFIG]: configOf("", "0", files), "a.md": "" }))).toMatch(message);
  });

  it("a config that reads a file as it loads, and does not list it", async () => {
    const folder = project({ [CONFIG]: configOf(`${FS} fs.readFileSync("a.md");`, "0"), "a.md": "" });
    expect(await refusalOf(folder)).toMatch(/belay\.config\.ts:2:\d+: ENOENT.*'a\.md'\n.*list it/);
  });

  it("a config whose tasks depend on a file that it does not list", async () => {
    const extra = 'if (fs.existsSync("a.md")) wf.sleep("nap", { for: "1s" });';
    const folder = project({ [CONFIG]: configOf(FS, "0") + extra, "a.md": "" });
    expect(await refusalOf(folder)).toMatch(/Workflow "wf" has other tasks .* `files`/);
  });

  it("one byte too many, and a huge file without reading it", async () => {
    const folder = project({ [CONFIG]: configOf("", "0", ["data"]), data: "" });
    truncateSync(join(folder, "data"), 10 * 1024 ** 2);
    expect(await refusalOf(folder)).toBe("It was built.");
    // Node could not read the larger one into a buffer at all.
    for (const size of [10 * 1024 ** 2 + 1, 5 * 1024 ** 3]) {
      truncateSync(join(folder, "data"), size);
      expect(await refusalOf(folder)).toMatch(/^invalid: .*passes its limit of 10 MB at data\./);
    }
  });

  it("one file too many", async () => {
    const many = Object.fromEntries(Array.from({ length: 1001 }, (_, n) => [`p/${1000 + n}`, ""]));
    expect(await refusalOf(project({ [CONFIG]: configOf("", "0", ["p"]), ...many }))).toMatch(
      /limit of 1000 files at p\/2000\./,
    );
  });
});
