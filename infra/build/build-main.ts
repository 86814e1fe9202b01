/** The process behind `buildRelease`. Its argument is the config, and it writes its outcome to descriptor 3. */
import { writeFileSync } from "node:fs";
import { ConfigError } from "./config-error.ts";
import { type BuildOutcome, loadRelease } from "./release.ts";

const outcome: BuildOutcome = await loadRelease(process.argv[2] ?? "").then(
  ({ release }) => ({ release }),
  (error: unknown) =>
    error instanceof ConfigError ? { message: error.message, files: error.files } : Promise.reject(error),
);
writeFileSync(3, JSON.stringify(outcome));
