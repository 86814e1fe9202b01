/**
 * A preview's files, from its source to its site:
 *
 *   sources/SITE/ID/code.tgz   the commit, which the build may read
 *   builds/SITE/ID/            what the build made, which it may write
 *   sites/SITE/                what is served, which it may not touch
 *
 * All builds share one role. ID is random and the role may list nothing, so a build can find only its own files.
 */
import { execFileSync } from "node:child_process";
import { createHash, randomUUID } from "node:crypto";
import { isAbsolute } from "node:path";
import { NonRetryableError } from "belay-workflows";
import { openStorage } from "./storage.ts";

export const origin = (): string => process.env.PREVIEW_ORIGIN ?? "http://127.0.0.1:4202";

/** The commit that `belay send` makes up. On your machine it stands for the repository's latest. */
export const SAMPLE_COMMIT = "5b1f0c7e9a3d4f6b8c2e1a0d9f7b5c3e1a2d4f60";

export type Build = { readonly site: string; readonly id: string };

/** A name that is safe in a path and an address. The hash keeps `a/b-c#1` and `a-b/c#1` apart. */
function siteOf(key: string | undefined): string {
  if (key === undefined) throw new NonRetryableError("This run is not about a pull request.");
  return `${key.replace(/\W/g, "-")}-${createHash("sha256").update(key).digest("hex").slice(0, 8)}`;
}

const sourceOf = ({ site, id }: Build): string => `sources/${site}/${id}/code.tgz`;
const resultOf = ({ site, id }: Build): string => `builds/${site}/${id}/`;

/** The build gets the code from here, so it never sees a credential for GitHub. */
export async function storeSource(
  key: string | undefined,
  commit: string,
  download: () => Promise<ArrayBuffer>,
): Promise<Build> {
  const storage = openStorage();
  const build = { site: siteOf(key), id: randomUUID() };
  const code = storage.isLocal ? archiveOf(commit) : new Uint8Array(await download());
  // Earlier pushes' files are no longer needed.
  for (const kind of ["sources", "builds"]) await storage.remove(`${kind}/${build.site}/`);
  await storage.write(sourceOf(build), code);
  return build;
}

function archiveOf(commit: string): Uint8Array {
  const repository = process.env.PREVIEW_REPOSITORY ?? "";
  if (!isAbsolute(repository)) {
    throw new NonRetryableError("Start `belay dev` with PREVIEW_REPOSITORY set to the full path of a git repository.");
  }
  const archive = ["archive", "--format=tgz", "--prefix=code/", "--end-of-options"];
  try {
    const args = ["-C", repository, ...archive, commit === SAMPLE_COMMIT ? "HEAD" : commit];
    return execFileSync("git", args, { maxBuffer: Infinity, stdio: "pipe" });
  } catch (cause) {
    const { stderr, message } = cause as Error & { stderr?: Buffer };
    throw new NonRetryableError(`Could not read ${commit} from ${repository}: ${String(stderr ?? message).trim()}`);
  }
}

export function buildVariables(build: Build): Record<string, string> {
  const { root } = openStorage();
  return { SOURCE: `${root}/${sourceOf(build)}`, BUILD: `${root}/${resultOf(build)}`, BASE_PATH: `/${build.site}/` };
}

/** Makes the site the same as the build's result, and gives its address. */
export async function publishBuild(build: Build): Promise<string> {
  const storage = openStorage();
  if (!(await storage.has(`${resultOf(build)}index.html`))) {
    throw new NonRetryableError("The build's files are gone. Push again, or clear the task `source`.");
  }
  await storage.mirror(resultOf(build), `sites/${build.site}/`);
  return `${origin()}/${build.site}/`;
}

/** It accepts a preview that was never made, as a teardown must. */
export async function removePreview(key: string | undefined): Promise<void> {
  const storage = openStorage();
  for (const kind of ["sites", "builds", "sources"]) await storage.remove(`${kind}/${siteOf(key)}/`);
}
