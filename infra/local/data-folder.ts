import { randomBytes } from "node:crypto";
import { chmodSync, existsSync, readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { BelayError } from "../../shared/model/errors.ts";
import { makePrivateFolder, readOrCreateJson } from "./private-files.ts";

/** Raise it when the folder's layout or the tables' indexes change. */
const FORMAT = 1;
const MARKER = "belay.json";

/** In the data folder, while a runtime uses it. */
export const DEV_FILE = "dev.json";

export interface DevFile {
  /** Origins. */
  readonly api: string;
  readonly webhooks: string;
  readonly pid: number;
}

export interface DataFolder {
  readonly path: string;
  /** Run ids and executor ids derive from it, so a fresh folder never repeats an idempotency token. */
  readonly deployment: string;
}

/** Makes the folder if need be. It holds secrets and payloads, so it is private and keeps itself out of git. */
export function openDataFolder(path: string): DataFolder {
  makeFolder(path);
  refuseOtherFolder(path);
  const { format, deployment } = readOrCreateJson(join(path, MARKER), () => ({
    format: FORMAT,
    deployment: `local-${randomBytes(8).toString("hex")}`,
  }));
  if (format !== FORMAT) {
    throw new BelayError(
      "invalid",
      `${path} is in format ${format}, and this version of Belay reads format ${FORMAT}.\n` +
        "Use the version that wrote it, name another folder with --data, or delete it to start afresh.",
    );
  }
  chmodSync(path, 0o700);
  writeFileSync(join(path, ".gitignore"), "*\n");
  return { path, deployment };
}

function makeFolder(path: string): void {
  try {
    makePrivateFolder(path);
  } catch (error) {
    const reason = (error as NodeJS.ErrnoException).code;
    throw new BelayError("invalid", `${path} cannot be made a folder (${reason}). Name another with --data.`);
  }
}

/** `--data .` must not hide a whole project from git. */
function refuseOtherFolder(path: string): void {
  const others = readdirSync(path).filter((name) => !name.startsWith(MARKER) && name !== "lost+found");
  if (others.length > 0 && !existsSync(join(path, MARKER))) {
    throw new BelayError("invalid", `${path} holds files that are not Belay's. Give --data a new or empty folder.`);
  }
}
