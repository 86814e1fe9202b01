/** The `Containers` port with functions in place of images. They pass the real gate, as a container does. */
import { format } from "node:util";
import { claimContainer, storeContainerOutput } from "../engine/attempts/gate.ts";
import type { Containers, GatePorts, Queues } from "../engine/ports.ts";
import { type ContainerSpec, namesOf, type WorkflowSpec } from "../model/app/manifest.ts";
import { messageOf } from "../model/errors.ts";
import type { Json } from "../model/json.ts";
import type { LogLine } from "../model/runs/calls.ts";
import type { ContainerStatus, LaunchRequest, LaunchResult } from "../model/runs/container.ts";
import { type CodeSetting, missingSecret } from "./in-process-runner.ts";

export interface ContainerContext {
  /** What `env` gave, the container's secrets, and the `BELAY_*` variables. */
  readonly env: Readonly<Record<string, string>>;
  /** Aborted when the container would get SIGTERM. */
  readonly signal: AbortSignal;
  readonly log: (...parts: readonly unknown[]) => void;
}

/** What it returns is the container's output. Throwing is exit code 1. */
export type ContainerStandIn<Output = unknown> = (context: ContainerContext) => Output | Promise<Output>;

interface Task {
  readonly request: LaunchRequest;
  readonly spec: ContainerSpec;
  readonly controller: AbortController;
  readonly lines: LogLine[];
  status: ContainerStatus;
}

export class StandInContainers implements Containers {
  readonly gateUrl = "http://gate.invalid";
  /** By `workflow/task`. */
  readonly standIns = new Map<string, ContainerStandIn>();
  readonly #tasks = new Map<string, Task>();
  readonly #setting: CodeSetting;
  readonly #ports: GatePorts & { readonly queues: Queues };

  constructor(setting: CodeSetting, ports: GatePorts & { readonly queues: Queues }) {
    this.#setting = setting;
    this.#ports = ports;
  }

  async launch(request: LaunchRequest): Promise<LaunchResult> {
    const arn = `arn:aws:ecs:us-east-1:000000000000:task/test/${request.clientToken}`;
    const found = this.#findByHash(request.definition);
    if (!found || this.#tasks.has(arn)) return { kind: "launched", arn };
    const { workflow, spec } = found;
    const standIn = namesOf(workflow)
      .map((name) => this.standIns.get(`${name}/${spec.id}`))
      .find(Boolean);
    if (!standIn) {
      const reason = `A test runs no image. Call replaceContainer("${spec.id}", …) before it starts.`;
      return { kind: "rejected", reason };
    }
    const task: Task = { request, spec, controller: new AbortController(), lines: [], status: { kind: "alive", arn } };
    this.#tasks.set(arn, task);
    this.#run(task, standIn).then(
      () => this.#stopped(task, 0, "Essential container in task exited"),
      (error: unknown) => this.#stopped(task, 1, messageOf(error)),
    );
    return { kind: "launched", arn };
  }

  async describe(arn: string): Promise<ContainerStatus> {
    return this.#tasks.get(arn)?.status ?? { kind: "missing", arn };
  }

  async stop(arn: string, reason: string): Promise<void> {
    const task = this.#tasks.get(arn);
    if (!task) return;
    this.#setting.code.abort(task.controller, reason);
    void this.#ports.clock.sleep(task.spec.definition.stopGraceMs).then(() => this.#stopped(task, 137, reason));
  }

  async logs(arn: string): Promise<LogLine[]> {
    return this.#tasks.get(arn)?.lines ?? [];
  }

  /** The container task with this definition, in any release so far. */
  #findByHash(hash: string): { readonly workflow: WorkflowSpec; readonly spec: ContainerSpec } | undefined {
    const workflows = [...this.#setting.releases.values()].flatMap(({ manifest }) => manifest.workflows);
    for (const workflow of workflows) {
      for (const spec of workflow.tasks) if (spec.kind === "container" && spec.hash === hash) return { workflow, spec };
    }
    return undefined;
  }

  async #run({ request, spec, controller: { signal }, lines, status }: Task, standIn: ContainerStandIn): Promise<void> {
    const { code, secrets, clock } = this.#setting;
    const token = new URL(request.gateEnvironment.BELAY_CLAIM_URL ?? "").searchParams.get("token") ?? "";
    const env = { ...request.environment };
    for (const [variable, name] of Object.entries(spec.definition.secrets))
      env[variable] = secrets[name] ?? missing(name);
    await claimContainer(this.#ports, request.executorId, token, status.arn);
    const log = (...parts: readonly unknown[]): void =>
      void lines.push({ at: clock.now(), level: "info", text: format(...parts) });
    const output = await code.run(signal, async () => standIn({ env, signal, log }));
    if (output === undefined) return;
    await storeContainerOutput(this.#ports, request.executorId, token, JSON.parse(JSON.stringify(output)) as Json);
  }

  async #stopped(task: Task, exitCode: number, reason: string): Promise<void> {
    if (task.status.kind !== "alive") return;
    const stopCode = task.controller.signal.aborted ? "UserInitiated" : "EssentialContainerExited";
    task.status = { kind: "stopped", arn: task.status.arn, exitCode, stopCode, reason };
    await this.#ports.queues.send([{ kind: "container", executorId: task.request.executorId, status: task.status }]);
  }
}

function missing(name: string): never {
  throw new Error(missingSecret(name));
}
