/** The `Runner` port without a child process, so that tests can spy on and mock the code. */

import type { App } from "../authoring/definition.ts";
import type { Clock, Execution, Host, Runner, Session } from "../engine/ports.ts";
import { findWorkflow, type Manifest } from "../model/app/manifest.ts";
import { assert } from "../model/assert.ts";
import { Masker } from "../model/mask.ts";
import type { Call, CallResult, Read, ReadResult } from "../model/runs/calls.ts";
import type { Io } from "../runner/context.ts";
import { invoke } from "../runner/invoke.ts";
import { maskResult } from "../runner/mask-result.ts";
import type { RunningCode } from "./running-code.ts";

const KILLED: CallResult = { kind: "died", error: "The code was stopped and its process killed." };

export interface CodeSetting {
  /** Each release so far, by id. Its app has the test's replacements, and its manifest is that of the app as given. */
  readonly releases: ReadonlyMap<string, { readonly app: App; readonly manifest: Manifest }>;
  readonly secrets: Readonly<Record<string, string>>;
  readonly clock: Clock;
  readonly code: RunningCode;
  /** How `gh.api` reaches the GitHub in memory. */
  readonly fetchGitHub: typeof fetch;
}

export function inProcessRunner(setting: CodeSetting): Runner {
  return { open: async ({ id }) => openSession(setting, id) };
}

function openSession(setting: CodeSetting, release: string): Session {
  let isDead = false;
  let latest: Execution | undefined;
  return {
    call(call, host) {
      if (isDead) return { result: Promise.resolve(KILLED), stop: () => {} };
      const execution = execute(setting, release, call, host);
      latest = execution;
      const stop: Execution["stop"] = (cause, graceMs) => {
        isDead = true;
        execution.stop(cause, graceMs);
      };
      return { result: execution.result, stop };
    },
    close: async () => latest?.stop("closed", 0),
  };
}

/** Code cannot be killed in the test's own process. Past its grace it is abandoned, and nothing it does is heard. */
function execute(
  { releases, secrets, clock, code, fetchGitHub }: CodeSetting,
  id: string,
  call: Call,
  host: Host,
): Execution {
  const release = releases.get(id);
  assert(release, "the test has deployed every release that a run has");
  const controller = new AbortController();
  const masker = new Masker(Object.values(secrets));
  let isOver = false;
  let finish = (_: CallResult): void => {};
  const result = new Promise<CallResult>((resolve) => {
    finish = (outcome) => {
      isOver = true;
      resolve(maskResult(call, outcome, masker));
    };
  });

  void preload(release.manifest, call, host).then(async (read) => {
    const io: Io = {
      signal: controller.signal,
      read,
      github: {
        fetch: fetchGitHub,
        async read(grant) {
          const result = await host.read(grant);
          if (result.kind === "found") masker.add((result.value as { token: string }).token);
          return result;
        },
      },
      log: (level, text) => {
        if (!isOver) host.log({ at: clock.now(), level, text: masker.mask(text) });
      },
    };
    finish(await code.run(io.signal, () => invoke(release.app, call, io)));
  });

  function stop(cause: string, graceMs: number): void {
    if (isOver) return;
    code.abort(controller, cause);
    void clock.sleep(graceMs, result).then(() => finish(KILLED));
  }
  return { result, stop };
}

const nameOf = (read: Read): string =>
  JSON.stringify([read.kind, "taskId" in read && read.taskId, "name" in read && read.name]);

function unreadable(read: Read): ReadResult {
  const message =
    read.kind === "secret"
      ? `The app lists no secret ${read.name}. Add it to \`secrets\` in defineApp.`
      : `This code cannot read that ${read.kind}.`;
  return { kind: "refused", message };
}

/** `ctx.output` and its kin are synchronous, so all that a call could ask for is read before it begins. */
export async function preload(manifest: Manifest, call: Call, host: Host): Promise<Io["read"]> {
  const reads: Read[] = manifest.secrets.map((name) => ({ kind: "secret", name }));
  if ("facts" in call) {
    const tasks = findWorkflow(manifest, call.facts.workflow)?.tasks ?? [];
    reads.push(
      { kind: "payload" },
      { kind: "resource" },
      ...tasks.map(({ id }): Read => ({ kind: "output", taskId: id })),
      ...tasks.filter(({ each }) => each).map(({ id }): Read => ({ kind: "settled", taskId: id })),
    );
  }
  const results = reads.map(async (read): Promise<[string, ReadResult]> => {
    const result = await host
      .read(read)
      .catch((error: Error): ReadResult => ({ kind: "refused", message: error.message }));
    if (read.kind !== "secret" || result.kind === "found") return [nameOf(read), result];
    return [nameOf(read), { kind: "refused", message: missingSecret(read.name) }];
  });
  const loaded = new Map(await Promise.all(results));
  return (read) => loaded.get(nameOf(read)) ?? unreadable(read);
}

export function missingSecret(name: string): string {
  return `The secret ${name} is not set. Give it to the test: testApp(app, { secrets: { ${name}: "…" } }).`;
}
