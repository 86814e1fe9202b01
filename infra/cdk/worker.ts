/** Where and with how much room workflow code runs: the `worker` prop, for each function that runs it. */
import { Size } from "aws-cdk-lib";
import { type IVpc, SecurityGroup, type SubnetSelection, SubnetType } from "aws-cdk-lib/aws-ec2";
import { Policy, PolicyStatement, type Role } from "aws-cdk-lib/aws-iam";
import type { FunctionProps } from "aws-cdk-lib/aws-lambda";
import type { Construct } from "constructs";
import { BelayError } from "../../shared/model/errors.ts";
import type { WorkerProps } from "./props.ts";

/** What Lambda accepts, in MiB. */
const RANGES = { memory: [128, 10_240], disk: [512, 10_240] } as const;

/** What Lambda does under a function's role to attach it to a VPC. */
const NETWORK_ACTIONS = [
  "ec2:AssignPrivateIpAddresses",
  "ec2:CreateNetworkInterface",
  "ec2:DeleteNetworkInterface",
  "ec2:DescribeNetworkInterfaces",
  "ec2:DescribeSubnets",
  "ec2:UnassignPrivateIpAddresses",
];

export interface Worker {
  readonly options: Pick<
    FunctionProps,
    "memorySize" | "ephemeralStorageSize" | "vpc" | "vpcSubnets" | "securityGroups"
  >;
  /** What must exist before the functions do, and until they are gone. */
  readonly needs: readonly Construct[];
}

export function workerOf(scope: Construct, role: Role, props: WorkerProps = {}): Worker {
  const { vpc, subnets, securityGroups } = props;
  const memorySize = sizeOf("memory", props);
  const disk = sizeOf("disk", props);
  const room = { memorySize, ephemeralStorageSize: disk === undefined ? undefined : Size.mebibytes(disk) };
  if (!vpc) {
    if (!subnets && !securityGroups) return { options: room, needs: [] };
    throw new BelayError("invalid", `worker.${subnets ? "subnets" : "securityGroups"} needs worker.vpc as well.`);
  }

  const policy = networkPolicy(scope, role);
  const options = {
    ...room,
    vpc,
    vpcSubnets: subnetsOf(vpc, subnets),
    securityGroups: securityGroups?.length ? [...securityGroups] : [securityGroupOf(scope, vpc, policy)],
  };
  return { options, needs: [policy] };
}

function sizeOf(name: keyof typeof RANGES, props: WorkerProps): number | undefined {
  const given = props[name];
  const size = given instanceof Size ? given.toKibibytes() / 1024 : given;
  const [least, most] = RANGES[name];
  if (size === undefined || (Number.isInteger(size) && size >= least && size <= most)) return size;
  throw new BelayError(
    "invalid",
    `worker.${name} is ${size}. Lambda takes a whole number of MiB from ${least} to ${most}.`,
  );
}

/** A function gets no public address. In a public subnet, then, it could not reach even Belay's own tables. */
function subnetsOf(vpc: IVpc, subnets: SubnetSelection | undefined): SubnetSelection {
  if (subnets ? !vpc.selectSubnets(subnets).hasPublic : vpc.privateSubnets.length > 0) {
    return subnets ?? { subnetType: SubnetType.PRIVATE_WITH_EGRESS };
  }
  throw new BelayError(
    "invalid",
    `${subnets ? "worker.subnets holds a public subnet" : "worker.vpc has no private subnet with egress"}, and Belay's ` +
      "functions must reach DynamoDB, SQS, Secrets Manager and ECS. Use private subnets with a NAT gateway, or give " +
      "worker.subnets isolated ones that have endpoints for those services.",
  );
}

function networkPolicy(scope: Construct, role: Role): Policy {
  // Only calls from a function's own code carry this key, so the grant is Lambda's and not the workflows'.
  const conditions = { Null: { "lambda:SourceFunctionArn": "true" } };
  const statements = [new PolicyStatement({ actions: NETWORK_ACTIONS, resources: ["*"], conditions })];
  return new Policy(scope, "NetworkPolicy", { roles: [role], statements });
}

function securityGroupOf(scope: Construct, vpc: IVpc, policy: Policy): SecurityGroup {
  const group = new SecurityGroup(scope, "SecurityGroup", {
    vpc,
    description: "Belay functions: nothing in, everything out",
  });
  // The group can be deleted only after its network interfaces, which Lambda deletes under that policy.
  group.node.addDependency(policy);
  return group;
}
