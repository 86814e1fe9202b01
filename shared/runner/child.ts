/**
 * The process in which a release's code runs, one call at a time. Its argument is the path of the bundle. Given
 * `REAP_FLAG` instead, it only kills processes for the watchdog.
 */

import { Socket } from "node:net";
import type { Call, CallResult } from "../model/runs/calls.ts";
import { withAdvice } from "./advice.ts";
import { type Bundle, type Drift, driftOf, importBundle } from "./bundle.ts";
import { block, captureOutput, log, markEndOfCall, readFromParent, report } from "./child-io.ts";
import type { Io } from "./context.ts";
import { loadGitHub } from "./github.ts";
import { failure, invoke, subjectOf } from "./invoke.ts";
import { reportSpawns, watchLeftovers } from "./leftovers.ts";
import { killGroups } from "./process-groups.ts";
import { FROM_PARENT_FD, onLines, type ParentMessage, REAP_FLAG } from "./protocol.ts";

const WATCHDOG_MS = 5_000;

let controller = new AbortController();

function crash(error: unknown): void {
  report({ kind: "crashed", result: failure(error, { log, signal: controller.signal }) });
  // The parent kills this process with its children. Until then, no more of the code may run.
  block(Infinity);
}

/** The watchdog goes first, because it finds descendants through their living parents. This is for when it has died too. */
function dieWithoutParent(): void {
  block(WATCHDOG_MS);
  process.kill(0, "SIGKILL");
}

async function perform(bundle: Bundle, drift: Drift | undefined, call: Call): Promise<CallResult> {
  if (drift?.isFatal) return { kind: "threw", error: drift.message, uncertain: false };
  if (drift && call.kind !== "poll") log("error", drift.message);
  controller = new AbortController();
  const io: Io = { signal: controller.signal, read: readFromParent, log };
  const result = await invoke(bundle.config.default, call, io);
  // A promise that the code rejected and forgot is reported on the next turn, and belongs to this call.
  await new Promise(setImmediate);
  return result.kind === "threw" ? { ...result, error: withAdvice(result.error) } : result;
}

async function serve(path: string): Promise<void> {
  const parent = new Socket({ fd: FROM_PARENT_FD, writable: false });
  parent.on("close", dieWithoutParent).resume();
  const bundle = await importBundle(path);
  await loadGitHub(bundle.config.default);
  const drifts = driftOf(bundle);
  const isClean = watchLeftovers(parent);
  onLines(parent, async (line) => {
    const message: ParentMessage = JSON.parse(line);
    if (message.kind === "abort") {
      return controller.abort(new DOMException(`The task was stopped: ${message.cause}.`, "AbortError"));
    }
    const result = await perform(bundle, drifts.get(subjectOf(message.call).workflow), message.call);
    markEndOfCall();
    report({ kind: "result", result });
    // Unasked, because a busy parent would keep this process waiting for the question.
    report({ kind: "inspected", isClean: await isClean() });
  });
  markEndOfCall();
  report({ kind: "loaded" });
}

const [first = "", mark = "", ...groups] = process.argv.slice(2);
if (first === REAP_FLAG) {
  await killGroups(groups.map(Number), mark);
} else {
  captureOutput();
  reportSpawns();
  process.on("uncaughtException", crash);
  serve(first).catch(crash);
}
