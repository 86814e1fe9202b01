#!/usr/bin/env node
import { runCli } from "./program.ts";

for (const stream of [process.stdout, process.stderr]) {
  // A reader such as `head` closes the pipe once it has seen enough. The command's work must still be finished.
  stream.on("error", (error: NodeJS.ErrnoException) => {
    if (error.code !== "EPIPE") throw error;
  });
}

process.exitCode = await runCli(process.argv.slice(2));
