/** A container task's visit: launch it, watch it or stop it. Which ARN does the work is the gate's decision. */

import type { ContainerSpec } from "../../../model/app/manifest.ts";
import { messageOf } from "../../../model/errors.ts";
import { type Attempt, type Ending, failure, failureOf } from "../../../model/runs/attempt.ts";
import {
  type ContainerProgress,
  type ContainerStatus,
  isWorthRelaunching,
  type StoppedContainer,
  TOO_MANY_OUTPUTS,
  tookTooManyOutputs,
} from "../../../model/runs/container.ts";
import type { Ports } from "../../ports.ts";
import { attemptKey } from "../../store/attempts.ts";
import { loadValue, storeValue } from "../../store/blobs.ts";
import { expiry } from "../../store/records.ts";
import { launchContainer, prepareContainer, relaunch, stopUnwanted } from "./launch-container.ts";
import { conclude, park, retrySoon, type Visit } from "./visit.ts";

/** Half of the 20 reads a second that ECS allows an account, so any two adjacent seconds fit within one. */
const READS_A_SECOND = 10;

type ContainerVisit = Visit<ContainerSpec>;

/** What a process that got SIGKILL exits with. */
const KILLED_EXIT_CODE = 137;

export async function visitContainer(visit: ContainerVisit): Promise<void> {
  if (!visit.hold.attempt.container && !(await prepareContainer(visit))) return;
  const { container } = visit.hold.attempt;
  if (!container) return;
  const arn = container.taskArn ?? container.launched?.arn;
  await (arn === undefined ? launchContainer(visit, container) : watch(visit, container, arn));
}

async function watch(visit: ContainerVisit, container: ContainerProgress, arn: string): Promise<void> {
  const { ports, hold, stopping } = visit;
  const { containerPoll, containerLag, containerStart } = ports.timing;
  let status: ContainerStatus | undefined = container.stopped?.arn === arn ? container.stopped : undefined;
  // Judged before the read: only an answer given after the lag has passed shows that ECS has forgotten the task.
  const lagIsOver = ports.clock.now() > (hold.attempt.startedAt ?? container.launched?.at ?? 0) + containerLag;
  const unclaimed = container.taskArn === undefined;
  if (unclaimed && !status && ports.clock.now() > (container.launched?.at ?? 0) + containerStart) {
    return relaunch(visit, container, `Its task did not reach the gate within ${containerStart / 60_000} minutes.`);
  }
  try {
    // Repeated at each visit, because ECS accepts no stop for a task that it does not show yet.
    if (stopping && !status) await ports.containers.stop(arn, `Stopped by Belay: ${hold.attempt.stop?.cause}`);
    status ??= (await mayRead(ports)) ? await ports.containers.describe(arn) : undefined;
  } catch (error) {
    return retrySoon(visit, messageOf(error), containerPoll);
  }

  // Until the gate has claimed, this ARN speaks for the attempt only while no other has.
  const stillTheOne = (attempt: Attempt): boolean => attempt.container?.taskArn === container.taskArn;
  if (status?.kind === "stopped") {
    if (unclaimed && isWorthRelaunching(status)) return relaunch(visit, container, `ECS says: ${status.reason}`);
    const ending = await endingOf(visit, container, status);
    if (!ending) return retrySoon(visit, "Its output could not be checked.");
    const { exitCode } = status;
    const afterStop =
      exitCode === undefined || ending.state === "success"
        ? undefined
        : exitCode === KILLED_EXIT_CODE
          ? "killed"
          : "ended";
    return conclude(visit, { ...ending, exitCode, afterStop }, stillTheOne);
  }
  if (status?.kind === "missing" && lagIsOver) {
    if (unclaimed) return relaunch(visit, container, "ECS has forgotten its task, which never reached the gate.");
    return conclude(visit, failure("ECS has forgotten the task, so its exit code is unknown.", "lost"), stillTheOne);
  }
  if (stopping) return retrySoon(visit, undefined, containerPoll);
  const share = status ? 1 : 0.1 + Number.parseInt(ports.random.token().slice(0, 2), 16) / 256;
  await park(visit, ports.clock.now() + containerPoll * share);
}

/** Counts a read against a budget that all pollers share. A visit that finds it spent comes back at a random time. */
async function mayRead(ports: Ports): Promise<boolean> {
  const now = ports.clock.now();
  const key = { pk: `ecs-reads#${Math.floor(now / 1000)}`, sk: "count" };
  const set = { ...expiry(now + 3_600_000), format: 1 };
  const result = await ports.runs.update(key, { increment: { reads: 1 }, set });
  return result.kind === "written" && (result.item.reads as number) <= READS_A_SECOND;
}

async function endingOf(
  { ports, hold, spec, code, stopping }: ContainerVisit,
  container: ContainerProgress,
  { exitCode, stopCode, reason }: StoppedContainer,
): Promise<(Ending & Pick<Attempt, "output">) | undefined> {
  // A command that exits 0 on SIGTERM, as at a Spot interruption, has not finished its work.
  const exitedByItself = stopCode === undefined || stopCode === "EssentialContainerExited";
  if (!container.letThrough || stopCode === "TaskFailedToStart")
    return failure(`The container did not run. ECS says: ${reason}`);
  if (!exitedByItself) return failure(`The container was stopped (${stopCode}). ECS says: ${reason}`);
  if (exitCode === undefined) return failure(`The container has no exit code. ECS says: ${reason}`);

  // The container may have posted its output since the record was read, and it can post no more.
  await hold.refresh();
  // The output on record is then not the last that the command meant to give.
  if (tookTooManyOutputs(hold.attempt.container)) return failure(TOO_MANY_OUTPUTS);
  if (exitCode !== 0) return failure(`The container exited with code ${exitCode}. ECS says: ${reason}`);
  const { workflow, task, id, output } = hold.attempt;
  if (!spec.hasOutputSchema || stopping) return { state: "success", output };
  const value = await loadValue(ports.runs, output);
  const parsed = await code.call({ kind: "parseOutput", workflow, taskId: task, value });
  if (parsed.kind === "returned")
    return { state: "success", output: await storeValue(ports, attemptKey(id).pk, parsed.value) };
  if (parsed.kind !== "threw") return undefined;
  const error = output ? parsed.error : `The container did not POST an output to $BELAY_OUTPUT_URL. ${parsed.error}`;
  return failureOf({ ...parsed, error });
}

/** Stops a launched task that may not run the command: another has the attempt, or it ended before any was let through. */
export async function stopStray(ports: Ports, attempt: Attempt, arn: string | undefined): Promise<void> {
  const { taskArn, letThrough, stopped } = attempt.container ?? {};
  const hasAnotherTask = taskArn !== undefined && taskArn !== arn;
  const isStray = hasAnotherTask || (attempt.end && !letThrough);
  if (arn === undefined || !isStray || stopped?.arn === arn) return;
  await stopUnwanted(ports, arn, "its attempt has ended or has another task");
}
