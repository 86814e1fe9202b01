import type { CfnTaskDefinition } from "aws-cdk-lib/aws-ecs";
import { GATE_SCRIPT } from "../../shared/aws/gate-script.ts";
import type { ContainerSpec } from "../../shared/model/app/manifest.ts";
import { BelayError } from "../../shared/model/errors.ts";
import { GATE_CONTAINER, MAIN_CONTAINER } from "../../shared/model/runs/container.ts";
import type { Secrets } from "./secrets.ts";

const GATE_IMAGE = "public.ecr.aws/docker/library/node:24-alpine";

/** Fargate's least `stopTimeout`, in seconds. */
const MIN_STOP_TIMEOUT = 2;

export interface ContainerTask {
  readonly workflow: string;
  readonly spec: ContainerSpec;
}

interface Surroundings {
  readonly gateImage: string | undefined;
  readonly secrets: Secrets;
  readonly logGroup: string;
  readonly region: string;
}

/** The gate, then the user's container. Neither has a restart policy, which would run a command twice under one ARN. */
export function containerDefinitionsOf(
  task: ContainerTask,
  { gateImage = GATE_IMAGE, secrets, logGroup, region }: Surroundings,
): CfnTaskDefinition.ContainerDefinitionProperty[] {
  const { definition } = task.spec;
  const logConfiguration = {
    logDriver: "awslogs",
    options: { "awslogs-group": logGroup, "awslogs-region": region, "awslogs-stream-prefix": "belay" },
  };
  const injected = Object.entries(definition.secrets).map(([name, secret]) => ({
    name,
    valueFrom: secrets.appArn(checkedSecretName(secret, task)),
  }));
  return [
    {
      name: GATE_CONTAINER,
      image: gateImage,
      entryPoint: ["node", "-e"],
      command: [GATE_SCRIPT],
      essential: false,
      // Fargate's most. The script gives up sooner, and says why.
      startTimeout: 120,
      stopTimeout: MIN_STOP_TIMEOUT,
      logConfiguration,
    },
    {
      name: MAIN_CONTAINER,
      image: definition.image,
      entryPoint: definition.entrypoint?.slice(),
      command: definition.command?.slice(),
      essential: true,
      dependsOn: [{ containerName: GATE_CONTAINER, condition: "SUCCESS" }],
      stopTimeout: Math.max(MIN_STOP_TIMEOUT, Math.ceil(definition.stopGraceMs / 1000)),
      secrets: injected.length > 0 ? injected : undefined,
      logConfiguration,
    },
  ];
}

/**
 * ECS is given a secret's ARN without the random suffix, a hyphen and six characters. If the name itself ends that way,
 * Secrets Manager takes the ending for the suffix.
 */
function checkedSecretName(secret: string, { workflow, spec }: ContainerTask): string {
  if (!/-[^-]{6}$/.test(secret)) return secret;
  throw new BelayError(
    "invalid",
    `Workflow ${workflow}, task ${spec.id}: ECS cannot find the secret ${secret}, because its name ends in a hyphen ` +
      `and six characters. Rename it, for example to ${secret.replaceAll("-", "_")}.`,
  );
}
