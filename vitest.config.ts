import { fileURLToPath } from "node:url";
import { defineConfig } from "vitest/config";
import { OFFLINE } from "./test/support/offline.ts";

const source = (path: string): string => fileURLToPath(new URL(path, import.meta.url));

export default defineConfig({
  resolve: {
    alias: {
      "belay-workflows/triggers": source("shared/triggers/index.ts"),
      "belay-workflows/testing": source("shared/testing/index.ts"),
      "belay-workflows/client": source("infra/client/index.ts"),
      "belay-workflows/cdk": source("infra/cdk/index.ts"),
      "belay-workflows": source("shared/authoring/index.ts"),
    },
  },
  test: {
    env: OFFLINE,
    testTimeout: 60_000,
    hookTimeout: 120_000,
    maxWorkers: 2,
    projects: [
      {
        extends: true,
        test: {
          name: "isolated",
          include: ["{test,examples}/**/*.test.ts"],
          exclude: ["test/{integration,unit,permissions,slow}/**"],
        },
      },
      // The files of each share their processes, which saves loading the engine and the SDKs again. The two stay apart
      // because the test kit waits longer for a task while any socket is open.
      { extends: true, test: { name: "integration", include: ["test/integration/**/*.test.ts"], isolate: false } },
      { extends: true, test: { name: "unit", include: ["test/unit/**/*.test.ts"], isolate: false } },
      // Last, because it checks the AWS calls of every system that the others started.
      {
        extends: true,
        test: {
          name: "permissions",
          include: ["test/permissions/*.test.ts"],
          globalSetup: "test/support/needs.ts",
          sequence: { groupOrder: 1 },
        },
      },
      // These need more than Node and npm, or more than a minute. Each folder has a script of its own.
      {
        extends: true,
        test: { name: "slow", include: ["test/slow/**/*.test.ts"], testTimeout: 600_000, hookTimeout: 600_000 },
      },
    ],
  },
});
