/** Faults that other systems have had, written into a throwaway bundle of the engine to show that the checks can fail. */
import type { Edit } from "./load.ts";
import type { Rule } from "./world.ts";

export interface Planted {
  /** The guarantee that must be seen to break. */
  readonly breaks: Rule;
  /** The search starts here, where it was last caught. After a change to the engine it may have to go further. */
  readonly seed: number;
  readonly edits: readonly Edit[];
}

const before = (file: string, find: string, addition: string): Edit => ({ file, find, put: `${addition}\n${find}` });

const REGISTER = "if (isOpening) await registerWait(ports, key, attempt, until);";
const RECOVER = "shared/engine/github/recover-closes.ts";

/** The comment on each says what the checks see. */
export const PLANTED: Readonly<Record<string, Planted>> = {
  // `onKill` for a job that nobody asked to stop.
  "kill-on-lost-lease": {
    breaks: "G5",
    seed: 171,
    edits: [
      before(
        "shared/engine/attempts/remote/trigger.ts",
        "if (spec.trigger.hasCleanup",
        `if (!hold.isOurs && handle !== undefined && !hold.attempt.stop) {
          await code.call({ kind: "onKill", ...aboutTrigger(hold.attempt), handle, cause: "cancel" });
        }`,
      ),
    ],
  },
  // `onKill` aborted before its timeout.
  "repeated-cancel-interrupts-on-kill": {
    breaks: "G6",
    seed: 131,
    edits: [
      { file: "shared/engine/commands/cancel-run.ts", find: "(run.stop && !run.outcome && !force)", put: "false" },
      { file: "shared/model/runs/attempt.ts", find: "const ordered = attempt.stop ?", put: "const ordered = false ?" },
      {
        file: "shared/engine/attempts/remote/visit.ts",
        find: 'each: call.kind === "poll" && !wasStopping ? giveWay : undefined,',
        put: `async each() {
          const served = hold.attempt.stop?.at;
          await hold.refresh();
          if (call.kind === "onKill" && hold.attempt.stop?.at !== served) execution.stop("cancel", 0);
        },`,
      },
    ],
  },
  // A command that does not find its own ARN on record.
  "running-stored-apart-from-executor": {
    breaks: "G4",
    seed: 4,
    edits: [
      before(
        "shared/engine/attempts/gate.ts",
        "const awaitsAnswer =",
        `// The gate stores "running", and leaves the ARN to whoever hears RunTask's answer.
        if (!seen.value.container?.launched && !seen.value.stop && !seen.value.end) {
          return void (await reviseAttempt(ports, seen.value, seen, (a) => ({ ...a, startedAt: ports.clock.now() })));
        }`,
      ),
    ],
  },
  // An attempt that starts twice.
  "claim-in-a-cell-is-overlooked": {
    breaks: "G4",
    seed: 53,
    edits: [
      { file: "shared/engine/runs/reconcile-attempts.ts", find: "if (claimed) records", put: "if (false) records" },
    ],
  },
  // A claim or an output from someone who only reads ECS.
  "token-among-the-overrides": {
    breaks: "G10",
    seed: 18,
    edits: [{ file: "shared/model/runs/container.ts", find: "PRIVATE_VARIABLES.includes(name)", put: "false" }],
  },
  // A command that starts in a task which is being replaced.
  "earlier-launch-keeps-its-token": {
    breaks: "G5",
    seed: 141,
    edits: [
      {
        file: "shared/engine/attempts/remote/launch-container.ts",
        find: "const token = ports.random.token();",
        put: 'const token = digest(request.executorId, "token");',
      },
    ],
  },
  // A late run that goes on after its cancel.
  "screen-only-pending-requests": {
    breaks: "G2",
    seed: 93,
    edits: [
      {
        file: "shared/engine/runs/enter.ts",
        find: "obeyRequests(ports, run, requests)",
        put: 'obeyRequests(ports, run, requests.filter(({ status }) => status === "pending"))',
      },
    ],
  },
  // A run replaced by an older push.
  "order-pushes-by-their-times": {
    breaks: "G2",
    seed: 206,
    edits: [{ file: "shared/engine/deliveries/place-push.ts", find: "key === undefined || !push", put: "true" }],
  },
  // A run that goes on after a close under another name.
  "cancel-only-under-the-own-key": {
    breaks: "G2",
    seed: 335,
    edits: [{ file: "shared/model/deliveries/delivery.ts", find: "[{ key }, ...otherKeys]", put: "[{ key }]" }],
  },
  // A wait still waiting for a delivery that has come.
  "read-before-registering-a-wait": {
    breaks: "G9",
    seed: 1143,
    edits: [
      { file: "shared/engine/runs/waits.ts", find: REGISTER, put: "" },
      // The pause gives a delivery time to be received and applied in between.
      before(
        "shared/engine/runs/waits.ts",
        'if (found.kind === "delivery") {',
        `if (isOpening) await ports.clock.sleep(2_000); ${REGISTER}`,
      ),
    ],
  },
  // A teardown beside live work.
  "teardown-does-not-wait-for-the-stop": {
    breaks: "G7",
    seed: 89,
    edits: [
      {
        file: "shared/model/runs/readiness.ts",
        find: ".every((id) => endOfTask(run, id))",
        put: ".every((id) => (run.stop && id !== teardown.teardownOf) || endOfTask(run, id))",
      },
    ],
  },
  // Work that had succeeded is repeated, with no clear since.
  "one-clear-runs-a-task-twice": {
    breaks: "G4",
    seed: 105,
    edits: [
      before(
        "shared/model/runs/fold.ts",
        "if (finished) return moveTo(cell, end.state);",
        'if (finished && cell.clearedAt && !cell.cleanup) return moveTo(cell, "pending", { clearedAt: undefined });',
      ),
    ],
  },
  // A reopened run without the work that its cancel cut short.
  "clear-leaves-cancelled-work-undone": {
    breaks: "clear",
    seed: 615,
    edits: [{ file: "shared/model/runs/repeat.ts", find: "if (tasks.has(id) || !wasCut(cell)", put: "if (true" }],
  },
  // A task that builds on what a teardown has undone.
  "clear-leaves-the-setup-torn-down": {
    breaks: "clear",
    seed: 1902,
    edits: [
      {
        file: "shared/model/runs/repeat.ts",
        find: "if (users.length === 0 && !mayUndoFailure) return [];",
        put: "return [];",
      },
    ],
  },
  // Work that starts after a close, for a clear that was not forced.
  "every-clear-is-forced": {
    breaks: "clear",
    seed: 544,
    edits: [
      before(
        "shared/engine/commands/edit-run.ts",
        "if (order.latest) await storeDeployed(ports);",
        "order.force = true;",
      ),
    ],
  },
  // An earlier run's teardown destroys what a later one deployed.
  "takeover-is-lost": {
    breaks: "G11",
    seed: 49,
    edits: [
      before(
        "shared/engine/runs/prerequisites.ts",
        "if (leak) return {",
        "if (!leak && !limit && !resource && resources.length > 0) return { run };",
      ),
    ],
  },
  // A preview that is still kept after its close.
  "close-swallowed-during-a-replace": {
    breaks: "G11",
    seed: 380,
    edits: [
      before(
        "shared/engine/runs/order-drop.ts",
        "if (!dependsOnRelease(request))",
        `const seen = (await readHeader(ports, link.id))?.run;
        if (seen?.stop?.cause === "replaced" && !seen.outcome) return false;`,
      ),
    ],
  },
  // More setups in place than `max`.
  "place-freed-before-the-teardown": {
    breaks: "G12",
    seed: 96,
    edits: [{ file: "shared/model/runs/places.ts", find: "[setup, ...(teardowns.get(setup) ?? [])]", put: "[setup]" }],
  },
  // Too many claims in one period.
  "rate-forgets-starts-early": {
    breaks: "G12",
    seed: 43,
    edits: [
      {
        file: "shared/model/runs/limit.ts",
        find: "(spec.rate?.perMs ?? 0) + skew",
        put: "(spec.rate?.perMs ?? 0) / 2",
      },
    ],
  },
  // The throw itself, though the engine catches it.
  "failed-assertion-is-swallowed": {
    breaks: "assertion",
    seed: 1,
    edits: [
      before(
        "shared/model/runs/readiness.ts",
        "const scene: Scene =",
        'try { taskCell(start, "no such task"); } catch {}',
      ),
    ],
  },
  // A parent that goes on beside its stopping child.
  "call-does-not-wait-for-its-child": {
    breaks: "G7",
    seed: 504,
    edits: [
      {
        file: "shared/engine/runs/children.ts",
        find: "if (child.outcome) {",
        put: "if (child.outcome || attempt.stop) {",
      },
    ],
  },
  // A rollback in a run in which nothing went wrong.
  "rollback-after-any-run": {
    breaks: "rollback",
    seed: 46,
    edits: [
      {
        file: "shared/model/runs/readiness.ts",
        find: "spec.isRollback && !hasGoneWrong(run, spec, scene)",
        put: "false",
      },
    ],
  },
  // A kill or a teardown that waits behind polls or tasks.
  "cleanup-shares-the-ordinary-queues": {
    breaks: "G8",
    seed: 246,
    edits: [{ file: "shared/model/runs/hints.ts", find: '"cleanup" in hint && hint.cleanup ?', put: "false ?" }],
  },
  // Ten minutes of silence while the workers cannot start.
  "unclaimed-work-raises-no-alarm": {
    breaks: "G8",
    seed: 236,
    edits: [{ file: "shared/engine/runs/unclaimed.ts", find: "if (delay > ports.timing.recheck)", put: "if (false)" }],
  },
  // Copies of one hint piling up.
  "hints-repeated-at-every-recheck": {
    breaks: "G8",
    seed: 211,
    edits: [{ file: "shared/engine/runs/unclaimed.ts", find: "const isTime =", put: "const isTime = true, _ =" }],
  },
  // One invocation that renews a whole log.
  "renewal-in-one-go": {
    breaks: "G8",
    seed: 248,
    edits: [
      { file: "shared/engine/runs/retain.ts", find: "const { slice: size } = ports.timing;", put: "const size = 1e6;" },
    ],
  },
  // One invocation that reads every delivery on a key.
  "wait-reads-the-whole-key": {
    breaks: "G8",
    seed: 449,
    edits: [{ file: "shared/engine/runs/candidates.ts", find: "limit: ports.timing.slice", put: "limit: 1e6" }],
  },
  // A run that goes on after a close that was never delivered.
  "lost-close-is-not-recovered": {
    breaks: "G13",
    seed: 129,
    edits: [{ file: RECOVER, find: "if (!(await isOnRecord(turn, close)))", put: "if (false)" }],
  },
  // A run cancelled for a close that GitHub never showed.
  "error-taken-for-a-close": {
    breaks: "G2",
    seed: 361,
    edits: [
      {
        file: RECOVER,
        find: "params: { pull_number: number } });",
        put: `params: { pull_number: number } }).catch(() => {
          const at = new Date(turn.ports.clock.now()).toISOString();
          const repo = { id: repository.id, full_name: nameOf(repository) };
          return { data: { number, state: "closed", closed_at: at, updated_at: at, base: { repo } } };
        });`,
      },
    ],
  },
  // Two checks for one run.
  "report-made-again-without-a-look": {
    breaks: "report",
    seed: 961,
    edits: [{ file: "shared/engine/github/serve-report.ts", find: "start.isInDoubt ? await", put: "false ? await" }],
  },
  // A check that never ends.
  "end-of-a-run-is-not-reported": {
    breaks: "report",
    seed: 23,
    edits: [{ file: "shared/model/github/report.ts", find: "of.outcome?.state, of.outcome?.at, ", put: "" }],
  },
};
