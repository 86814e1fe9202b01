/** The local runtime in this process, with a meter on every function's SDK clients. */
import { join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import pMap from "p-map";
import { loadRelease } from "../../infra/build/release.ts";
import { type Runtime, startRuntime } from "../../infra/local/runtime.ts";
import type { Queues } from "../../shared/engine/ports.ts";
import type { FunctionName } from "../../shared/model/topology.ts";
import { delivery, SECRET_ENV } from "../github.ts";
import { monotonic } from "../mark.ts";
import { createMeter, type SdkCall, type Usage } from "./meter.ts";

const PATIENCE_MS = 600_000;
const STALL_MS = 20_000;

export interface Measured extends Usage {
  readonly ms: number;
  /** The calls in the order in which they ended, if they were few. */
  readonly trace: readonly (SdkCall & { readonly by: FunctionName })[];
}

export interface CountedSystem {
  readonly runtime: Runtime;
  /** Adds or removes the label that starts or cancels the workflow of that name. A new number is a new key. */
  label(workflow: string, number?: number): Promise<number>;
  unlabel(workflow: string, number: number): Promise<void>;
  /** What the action costs, up to the moment when nothing is left to do before tomorrow. */
  measure(action: () => Promise<unknown>): Promise<Measured>;
}

export async function startCounted(folder: string): Promise<CountedSystem> {
  const meter = createMeter();
  let trace: Measured["trace"][number][] = [];
  let lastCallAt = 0;
  let lastNumber = 0;
  let secondHintsUnread = 0;
  const hear = (by: FunctionName) => (call: Partial<SdkCall>) => {
    if (!call.commandName) return;
    meter.record(call as SdkCall);
    if (by === "apply" && call.input?.Key?.sk?.S === "delivery") secondHintsUnread--;
    lastCallAt = monotonic();
    if (trace.length < 100) trace.push({ ...(call as SdkCall), by });
  };
  // A delivery's second hint comes when the work is over. It is kept until then, so that no count depends on a race.
  const kept: (() => Promise<void>)[] = [];
  const keepingSecondHints = (queues: Queues): Queues => ({
    ...queues,
    send(hints) {
      for (const { at, ...hint } of hints) if (at !== undefined) kept.push(() => queues.send([hint]));
      return queues.send(hints.filter(({ at }) => at === undefined));
    },
  });
  const runtime = await startRuntime({
    release: (await loadRelease(join(import.meta.dirname, "belay.config.ts"))).release,
    data: join(folder, "data"),
    cwd: folder,
    env: { ...process.env, ...SECRET_ENV },
    telemetry: { metric: () => {}, warn: (message, error) => console.error(message, error) },
    sweepEveryMs: false,
    // Any free port, with three tries.
    databasePorts: [0, 0, 0],
    // The tasks take no time, so these timers fire only if the machine stalls, and would then add calls.
    timing: { stopCheck: STALL_MS, slowStopCheck: STALL_MS, headStart: STALL_MS },
    wrap: (name, ports) => (name === "ingress" ? { ...ports, queues: keepingSecondHints(ports.queues) } : ports),
    sdkLogger: (name) => ({ info: hear(name), error: hear(name), debug: () => {}, warn: () => {} }),
  });

  async function sendKept(): Promise<void> {
    secondHintsUnread = kept.length;
    await pMap(kept.splice(0), (send) => send(), { concurrency: 8 });
    await until(() => secondHintsUnread <= 0);
  }

  async function until(isDone: () => boolean): Promise<void> {
    for (const giveUpAt = monotonic() + PATIENCE_MS; !isDone(); await delay(20)) {
      if (monotonic() > giveUpAt) throw new Error("The runs did not settle.");
    }
  }

  /** Gives the time of the last call before the second hints. */
  async function settle(): Promise<number> {
    const tomorrow = Date.now() + 86_400_000;
    const isBusy = (): boolean =>
      meter.count((item) => Number(item.dueAt?.S) < tomorrow) > 0 ||
      meter.count((item) => item.sk?.S?.startsWith("link#") === true) > meter.count((item) => item.open !== undefined);
    await until(() => monotonic() - lastCallAt >= 100 && !isBusy());
    const endedAt = lastCallAt;
    await sendKept();
    return endedAt;
  }

  return {
    runtime,
    async label(workflow, number = ++lastNumber) {
      await delivery("labeled", number, workflow)(runtime.webhooks);
      return number;
    },
    unlabel: (workflow, number) => delivery("unlabeled", number, workflow)(runtime.webhooks),
    async measure(action) {
      await settle();
      meter.take();
      trace = [];
      const startedAt = monotonic();
      await action();
      const endedAt = await settle();
      return { ...meter.take(), ms: endedAt - startedAt, trace };
    },
  };
}
