import type { ContainerSpec } from "../../../model/app/manifest.ts";
import { messageOf } from "../../../model/errors.ts";
import { LIMITS } from "../../../model/limits.ts";
import { type Attempt, failure } from "../../../model/runs/attempt.ts";
import type { TaskFacts } from "../../../model/runs/calls.ts";
import {
  type ContainerProgress,
  type LaunchRequest,
  type LaunchResult,
  packLaunch,
} from "../../../model/runs/container.ts";
import type { Ports } from "../../ports.ts";
import { digest } from "../../store/ids.ts";
import { taskFacts } from "../host.ts";
import { checkWanted, conclude, endUnprepared, park, retrySoon, type Visit } from "./visit.ts";

/** The bucket's name counts towards the size of the overrides, so they are measured with the longest that it can have. */
const LONGEST_BUCKET_ARN = `arn:aws-us-gov:s3:::${"b".repeat(63)}`;

export function withContainer(attempt: Attempt, change: Partial<ContainerProgress>): Attempt {
  return attempt.container ? { ...attempt, container: { ...attempt.container, ...change } } : attempt;
}

function idVariables(
  { runId, workflow, taskId, attempt, executorId, key }: TaskFacts,
  item?: number,
): Record<string, string> {
  return {
    BELAY_RUN_ID: runId,
    BELAY_WORKFLOW: workflow,
    BELAY_TASK_ID: taskId,
    BELAY_ATTEMPT: String(attempt),
    BELAY_EXECUTOR_ID: executorId,
    ...(key === undefined ? {} : { BELAY_KEY: key }),
    ...(item === undefined ? {} : { BELAY_ITEM_INDEX: String(item) }),
  };
}

/** Gives a request a new token, and the gate's two addresses that hold it. */
function withNewToken(ports: Ports, request: LaunchRequest): ContainerProgress {
  const token = ports.random.token();
  const url = (action: string): string =>
    `${ports.containers.gateUrl}/gate/${request.executorId}/${action}?token=${token}`;
  const gateEnvironment = { BELAY_CLAIM_URL: url("claim") };
  const environment = { ...request.environment, BELAY_OUTPUT_URL: url("output") };
  return { token, request: { ...request, gateEnvironment, environment } };
}

/** Stores the exact request before ECS hears of it, so that whoever comes after a crash replays it unchanged. */
export async function prepareContainer(visit: Visit<ContainerSpec>): Promise<boolean> {
  const { ports, hold, spec, code } = visit;
  const run = await checkWanted(visit);
  if (!run) return false;
  const { id, item } = hold.attempt;
  const facts = await taskFacts(ports, run, hold.attempt);
  const env = spec.hasEnv ? await code.call({ kind: "env", facts }, { run }) : undefined;
  if (env && env.kind !== "returned") return endUnprepared(visit, env).then(() => false);

  const launch = withNewToken(ports, {
    definition: spec.hash,
    executorId: id,
    clientToken: id,
    gateEnvironment: {},
    environment: { ...(env?.value as Record<string, string>), ...idVariables(facts, item) },
  });
  const { length } = JSON.stringify(packLaunch(launch.request, LONGEST_BUCKET_ARN).overrides);
  if (length > LIMITS.containerOverridesLength) {
    const sizes = `${length} characters, and ECS allows 8,192`;
    const error = `The overrides of task ${spec.id} come to ${sizes}. Pass a reference to large values in env instead.`;
    return conclude(visit, failure(error)).then(() => false);
  }
  const container = { ...launch, outputsLeft: spec.maxOutputs };
  const store = (attempt: Attempt): Attempt =>
    attempt.end ? attempt : { ...attempt, tries: undefined, container: attempt.container ?? container };
  return (await hold.decide(store)) && !hold.attempt.end;
}

export async function launchContainer(
  visit: Visit<ContainerSpec>,
  { request, token }: ContainerProgress,
): Promise<void> {
  const { ports, hold } = visit;
  let result: LaunchResult;
  try {
    result = await ports.containers.launch(request);
  } catch (error) {
    // It may have launched. A replay adopts that task, and should the token have expired, the gate admits one of the two.
    return retrySoon(visit, messageOf(error));
  }
  const now = ports.clock.now();
  switch (result.kind) {
    case "launched": {
      const launched = { arn: result.arn, at: now };
      // An answer that is slow enough can be for a launch that another poller has since given up.
      const isNews = ({ container }: Attempt): boolean => container?.token === token && !container.launched;
      await hold.record((attempt) =>
        isNews(attempt) ? withContainer(attempt, { launched, noCapacity: undefined }) : attempt,
      );
      // The task's event may have come first, and was then kept for this moment.
      return park(visit, hold.attempt.container?.stopped?.arn === result.arn ? 0 : now + ports.timing.containerPoll);
    }
    case "no_capacity": {
      // ECS would answer the old token with the old refusal.
      const renewed = { ...request, clientToken: digest(request.clientToken) };
      await hold.decide((attempt) => withContainer(attempt, { request: renewed, noCapacity: true }));
      return retrySoon(visit, result.reason, ports.timing.noCapacity);
    }
    case "rejected":
      return conclude(visit, failure(`ECS refused to launch it: ${result.reason}`), isUnclaimed);
  }
}

function isUnclaimed({ container }: Attempt): boolean {
  return container?.taskArn === undefined;
}

/** Gives up on a launch that has not reached the gate. No code has run, so the attempt gets another, up to a limit. */
export async function relaunch(visit: Visit<ContainerSpec>, container: ContainerProgress, why: string): Promise<void> {
  const { ports, hold } = visit;
  const { request, launched, outputsLeft } = container;
  const failedLaunches = [...(container.failedLaunches ?? []), why.slice(0, LIMITS.errorLength)];
  if (failedLaunches.length >= LIMITS.containerLaunches) {
    return conclude(
      visit,
      failure(`The container did not run in ${failedLaunches.length} launches. ${why}`),
      isUnclaimed,
    );
  }

  // G4: this write races the old task's claim. If the claim is first, that task keeps the attempt. If this is first,
  // the old token opens nothing, so the old task can be stopped without stopping a command (G5).
  const next = withNewToken(ports, { ...request, clientToken: digest(request.clientToken) });
  await hold.decide((attempt) =>
    isUnclaimed(attempt) && !attempt.end
      ? { ...attempt, container: { ...next, outputsLeft, failedLaunches } }
      : attempt,
  );
  if (hold.attempt.container?.token !== next.token) return park(visit, 0);
  if (launched) await stopUnwanted(ports, launched.arn, "it did not reach the gate");
  await park(visit, ports.clock.now() + ports.timing.noCapacity * 2 ** (failedLaunches.length - 1));
}

/** For a task that would die at the gate anyway, so that a failure here costs only cents. */
export async function stopUnwanted(ports: Ports, arn: string, why: string): Promise<void> {
  await ports.containers
    .stop(arn, `Stopped by Belay: ${why}`)
    .catch((error: unknown) => ports.telemetry.warn("Could not stop a stray task.", error));
}
