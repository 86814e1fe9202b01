import { createHash, randomBytes } from "node:crypto";
import type { DescribeTasksRequest, RunTaskRequest, StopTaskRequest } from "@aws-sdk/client-ecs";
import { type EcsEvent, TASK_STATE_CHANGE } from "../../../shared/aws/ecs-events.ts";
import { LIMITS } from "../../../shared/model/limits.ts";
import { type Agent, type Machine, startAgent } from "./agent.ts";
import type { Folder } from "./folder.ts";
import { ARN_PREFIX, CLUSTER, type Definition, type LocalTask, ServiceError, type Stop, viewOf } from "./task.ts";

/** How long ECS is sure to remember a stopped task, and its token. */
const MEMORY_MS = 3_600_000;
const SHUTDOWN_GRACE_MS = 2_000;

const SHUTDOWN: Stop = { code: "TerminationNotice", reason: "belay dev stopped while the task was running" };

const NO_CAPACITY = {
  tasks: [],
  failures: [
    { reason: "Capacity is unavailable at this time. Please try again later or in a different availability zone" },
  ],
};

export interface ClusterParts {
  readonly machine: Machine;
  readonly definitions: Folder<Definition>;
  readonly tasks: Folder<LocalTask>;
  readonly publish: (event: EcsEvent) => void;
}

/** ECS's rules for tasks and client tokens. server.ts speaks its protocol. */
export class Cluster {
  readonly #parts: ClusterParts;
  readonly #agents = new Map<string, Agent>();
  /** A token that got no task repeats that answer. */
  readonly #refusedTokens = new Set<string>();

  constructor(parts: ClusterParts) {
    this.#parts = parts;
    this.forgetStoppedBefore(Date.now() - MEMORY_MS);
    for (const task of this.#known()) {
      // The queue that had its event is gone.
      if (task.lastStatus === "STOPPED") this.#publish(task);
      else this.#record(interrupted(task));
    }
  }

  runTask(request: RunTaskRequest): object {
    const { clientToken = randomBytes(16).toString("hex"), taskDefinition: family = "", startedBy, group } = request;
    const definition = this.#validate(request);
    const requestDigest = createHash("sha256").update(JSON.stringify(request)).digest("hex");

    const earlier = this.#known().find((task) => task.clientToken === clientToken);
    if (earlier) return replay(earlier, requestDigest);
    if (this.#parts.machine.faults.noCapacity) this.#refusedTokens.add(clientToken);
    if (this.#refusedTokens.has(clientToken)) return NO_CAPACITY;

    const id = randomBytes(16).toString("hex");
    const arn = `${ARN_PREFIX}:task/${CLUSTER}/${id}`;
    const fixed = { id, arn, family, startedBy, group, requestDigest, createdAt: Date.now() };
    const task: LocalTask = { ...fixed, clientToken, version: 0, lastStatus: "PENDING", ends: {} };
    // Stored before anything runs, so that a replay after a restart finds it.
    this.#record(task);
    const agent = startAgent(this.#parts.machine, { task, definition, request, changed: () => this.#record(task) });
    this.#agents.set(id, agent);
    void agent.done.then(() => this.#agents.delete(id));
    return { tasks: [viewOf(task)], failures: [] };
  }

  describeTasks({ cluster, tasks: arns = [] }: DescribeTasksRequest): object {
    checkCluster(cluster);
    const found = arns.map((arn) => this.#visible(arn));
    return {
      tasks: found.flatMap((task) => (task ? [viewOf(task)] : [])),
      failures: arns.filter((_, index) => !found[index]).map((arn) => ({ arn, reason: "MISSING" })),
    };
  }

  stopTask({ cluster, task: arn = "", reason = "Task stopped by user" }: StopTaskRequest): object {
    checkCluster(cluster);
    if (reason.length > 255) throw invalid("Reason length must be less than or equal to 255 characters.");
    const task = this.#visible(arn);
    if (!task) throw invalid("The referenced task was not found.");
    if (!this.#parts.machine.faults.ignoreStops) this.stop(arn, { code: "UserInitiated", reason });
    return { task: viewOf(task) };
  }

  /** A task gets one SIGTERM, however often it is stopped. */
  stop(arn: string, stop: Stop): void {
    const task = this.find(arn);
    if (task && !task.stop) this.#agents.get(task.id)?.stop(stop);
  }

  /** By ARN or by id. */
  find(arn: string): LocalTask | undefined {
    return this.#parts.tasks.entries.get(arn.slice(arn.lastIndexOf("/") + 1));
  }

  forgetTokens(): void {
    this.#refusedTokens.clear();
    for (const task of this.#known()) task.clientToken = undefined;
  }

  forgetStoppedBefore(time: number): void {
    for (const { id, stoppedAt } of this.#parts.tasks.entries.values()) {
      if (stoppedAt !== undefined && stoppedAt < time) this.#parts.tasks.remove(id);
    }
  }

  async close(): Promise<void> {
    const agents = [...this.#agents.values()];
    for (const agent of agents) agent.stop(SHUTDOWN, SHUTDOWN_GRACE_MS);
    await Promise.all(agents.map(({ done }) => done));
  }

  #validate({
    cluster,
    taskDefinition = "",
    clientToken = "-",
    startedBy = "",
    overrides,
  }: RunTaskRequest): Definition {
    checkCluster(cluster);
    if (!/^[!-~]{1,64}$/.test(clientToken)) throw invalid("clientToken must be up to 64 printable characters.");
    if (!/^[\w/-]{0,128}$/.test(startedBy)) throw invalid("startedBy contains invalid characters.");
    if (JSON.stringify(overrides ?? {}).length > LIMITS.containerOverridesLength) {
      throw invalid(`Container Overrides length must be at most ${LIMITS.containerOverridesLength}`);
    }
    const definition = this.#parts.definitions.entries.get(taskDefinition);
    if (!definition) throw new ServiceError("ClientException", "TaskDefinition not found.");
    if (!definition.localCommand?.length) {
      throw new ServiceError(
        "ClientException",
        `The container ${definition.task} of ${definition.workflow} has no localCommand, and belay dev does not run ` +
          `images. Add one, such as localCommand: ["node", "${definition.task}.mjs"].`,
      );
    }
    return definition;
  }

  #known(): LocalTask[] {
    return [...this.#parts.tasks.entries.values()];
  }

  #visible(arn: string): LocalTask | undefined {
    const task = this.find(arn);
    return task && Date.now() >= task.createdAt + (this.#parts.machine.faults.lagMs ?? 0) ? task : undefined;
  }

  /** Only STOPPED is published, as by the stack's rule. */
  #record(task: LocalTask): void {
    task.version += 1;
    this.#parts.tasks.save(task.id, task);
    if (task.lastStatus !== "STOPPED") return;
    this.forgetStoppedBefore(Date.now() - MEMORY_MS);
    this.#publish(task);
  }

  #publish(task: LocalTask): void {
    if (!this.#parts.machine.faults.loseEvents) this.#parts.publish({ ...TASK_STATE_CHANGE, detail: viewOf(task) });
  }
}

/** A task whose processes were killed when the process that started them died. */
function interrupted(task: LocalTask): LocalTask {
  const ends = task.lastStatus === "RUNNING" ? { ...task.ends, main: { exitCode: 137 } } : task.ends;
  return { ...task, ends, lastStatus: "STOPPED", stop: task.stop ?? SHUTDOWN, stoppedAt: Date.now() };
}

function replay(task: LocalTask, requestDigest: string): object {
  if (task.requestDigest !== requestDigest) {
    throw new ServiceError("ConflictException", "The client token is in use with other parameters.", {
      resourceIds: [task.arn],
    });
  }
  const stopped = { taskArn: task.arn, lastStatus: "STOPPED", desiredStatus: "STOPPED" };
  return { tasks: [task.lastStatus === "STOPPED" ? stopped : viewOf(task)], failures: [] };
}

function checkCluster(cluster: string | undefined): void {
  if (cluster !== CLUSTER) throw new ServiceError("ClusterNotFoundException", "Cluster not found.");
}

function invalid(message: string): ServiceError {
  return new ServiceError("InvalidParameterException", message);
}
