/** Removing folders that workflow code has written to, and noticing that it has. */
import { execFile } from "node:child_process";
import { lstatSync, readdirSync } from "node:fs";
import { rm } from "node:fs/promises";
import { join } from "node:path";
import { promisify } from "node:util";

/** Never rejects. Tools such as Go leave folders read-only, which only root could empty as they are. */
export async function removeFolder(path: string): Promise<void> {
  const remove = (): Promise<void> => rm(path, { recursive: true, force: true });
  await remove()
    .catch(() => promisify(execFile)("chmod", ["-R", "u+rwX", path]).then(remove))
    .catch(() => {});
}

/** A folder's stamp leaves out its time, so that a file that was made and removed again counts for nothing. */
function stampOf(path: string): { readonly stamp: string; readonly names: readonly string[] } {
  try {
    const stats = lstatSync(path);
    const names = stats.isDirectory() ? readdirSync(path) : [];
    const state = stats.isDirectory() ? names : [stats.size, stats.ctimeMs];
    return { stamp: JSON.stringify([stats.ino, stats.mode, state]), names };
  } catch {
    return { stamp: "unreadable", names: [] };
  }
}

/** Gives a check that the folder is still as it is now. The check never walks through what has been added since. */
export function watchFolder(folder: string): () => boolean {
  const stamps = new Map<string, string>();
  function record(path: string): void {
    const { stamp, names } = stampOf(path);
    stamps.set(path, stamp);
    for (const name of names) record(join(path, name));
  }
  record(folder);
  return () => [...stamps].every(([path, stamp]) => stampOf(path).stamp === stamp);
}
