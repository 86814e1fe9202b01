import { copyFileSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Architecture, Code, Runtime } from "aws-cdk-lib/aws-lambda";
import type { Release } from "../../shared/model/app/manifest.ts";
import { ASSETS, FUNCTIONS, type FunctionName } from "../../shared/model/topology.ts";
import { CHILD_PATH, GITHUB_PATH, handlerPath } from "../build/paths.ts";

/** What every prebuilt function runs on. */
export const PLATFORM = { handler: "index.handler", runtime: Runtime.NODEJS_24_X, architecture: Architecture.ARM_64 };

/** Lays out a function's files for the length of `use`, in which CDK copies them into the cloud assembly. */
export function withCode<T>(name: FunctionName, release: Release, use: (code: Code) => T): T {
  const folder = mkdtempSync(join(tmpdir(), "belay-"));
  try {
    copyFileSync(handlerPath(name), join(folder, "index.mjs"));
    const { id, manifest, archive, bundle } = release;
    if (name === "ingress") {
      writeFileSync(join(folder, ASSETS.release), JSON.stringify({ id, manifest }));
    } else if (name !== "gate") {
      writeFileSync(join(folder, ASSETS.release), JSON.stringify({ id, manifest, archive }));
      writeFileSync(join(folder, ASSETS.bundle), bundle);
    }
    if (FUNCTIONS[name].runsCode) {
      copyFileSync(CHILD_PATH, join(folder, ASSETS.child));
      // Even if this release has no credential for GitHub, the runs of an earlier one may need it.
      copyFileSync(GITHUB_PATH, join(folder, ASSETS.github));
    }
    return use(Code.fromAsset(folder));
  } finally {
    rmSync(folder, { recursive: true });
  }
}
