import { dirname } from "node:path";
import { Aspects, Aws, CfnResource, CustomResource, Duration, Stack, Token } from "aws-cdk-lib";
import { PolicyStatement, Role, ServicePrincipal } from "aws-cdk-lib/aws-iam";
import { Code, Function as LambdaFunction } from "aws-cdk-lib/aws-lambda";
import { Construct } from "constructs";
import { AS_TEXT, type Capacity, type LifecycleResources, type LifecycleType } from "../../shared/model/lifecycle.ts";
import { type Caps, QUEUE_NAMES } from "../../shared/model/topology.ts";
import { handlerPath } from "../build/paths.ts";
import { PLATFORM } from "./code.ts";
import { logGroup } from "./log-group.ts";
import type { BelayProps } from "./props.ts";
import type { Storage } from "./storage.ts";

const TIMEOUT = Duration.minutes(2);

/** For a function that never starts, CloudFormation would wait an hour. This leaves time for Lambda's two retries. */
const PATIENCE = Duration.minutes(10);

/** The stack's custom resources, and the one function that serves them. It runs only in a deploy or a removal. */
export class Lifecycle extends Construct {
  private readonly stack = Stack.of(this);
  private readonly role = new Role(this, "Role", { assumedBy: new ServicePrincipal("lambda.amazonaws.com") });
  private readonly lambda: LambdaFunction;

  constructor(scope: Construct, id: string, props: BelayProps) {
    super(scope, id);
    const logs = logGroup(this, props);
    logs.grantWrite(this.role);
    this.lambda = new LambdaFunction(this, "Function", {
      ...PLATFORM,
      description: "Belay's lifecycle",
      code: Code.fromAsset(dirname(handlerPath("lifecycle"))),
      timeout: TIMEOUT,
      memorySize: 256,
      role: this.role,
      logGroup: logs,
    });
  }

  /**
   * Each number that `chosen` does not give is a CDK token, which the deploy resolves. `capacity` is for numeric
   * properties, and `inText` has the same numbers for use inside a string.
   */
  readCapacity(chosen: Partial<Caps>, releaseId: string): { capacity: Capacity; inText: Capacity } {
    this.allow(["lambda:GetAccountSettings"], ["*"]);
    // CloudFormation calls a resource only when its properties change. Whoever has chosen every cap gets a template
    // that changes only with the app, since the quota then decides nothing but the REST API's throttle.
    const occasion = QUEUE_NAMES.every((queue) => queue in chosen) ? releaseId : new Date().toISOString();
    const resource = this.add(this, "Capacity", "Custom::BelayCapacity", { concurrency: chosen, occasion });
    const names = [...QUEUE_NAMES, "quota", "total", "apiBurst", "apiRate"] satisfies (keyof Capacity)[];
    const read = (ending: string): Capacity => {
      const tokens = names.map((name) => [name, Token.asNumber(resource.getAtt(name + ending))]);
      return { ...Object.fromEntries(tokens), ...chosen };
    };
    return { capacity: read(""), inText: read(AS_TEXT) };
  }

  /** For a new cluster to depend on. */
  ensureEcsRole(): Construct {
    const resource = "role/aws-service-role/ecs.amazonaws.com/AWSServiceRoleForECS";
    this.allow(["iam:CreateServiceLinkedRole"], [this.stack.formatArn({ service: "iam", region: "", resource })]);
    return this.add(this, "EcsRole", "Custom::BelayEcsRole", {});
  }

  /** For whatever uses the tables to depend on. */
  adoptTables({ tables, tableNames }: Storage): Construct {
    const actions = ["DescribeTable", "DescribeTimeToLive", "UpdateTimeToLive", "UpdateContinuousBackups"];
    this.allow(
      actions.map((action) => `dynamodb:${action}`),
      Object.values(tables).map(({ tableArn }) => tableArn),
    );
    return this.add(this, "AdoptedTables", "Custom::BelayAdoptedTables", { tables: tableNames });
  }

  /**
   * The guard depends on every resource of the stack, the user's too, because a teardown may need any of them. It
   * lies beside the construct and not in it: otherwise a resource that depends on the construct would make a cycle.
   */
  guardRemoval({ tables: { inbox, runs }, tableNames }: Storage): void {
    this.allow(["cloudformation:DescribeStacks"], [Aws.STACK_ID]);
    this.allow(
      ["dynamodb:Query"],
      [`${inbox.tableArn}/index/due`, `${runs.tableArn}/index/due`, `${runs.tableArn}/index/list`],
    );
    const guard = this.add(this.stack, "BelayRemovalGuard", "Custom::BelayRemovalGuard", { tables: tableNames });
    const own = guard.node.defaultChild as CfnResource;
    Aspects.of(this.stack).add({
      visit: (node): void => {
        if (!CfnResource.isCfnResource(node) || node === own || node.stack !== this.stack) return;
        // Nothing may depend on a resource that a condition can leave out.
        if (!node.cfnOptions.condition) own.addResourceDependency(node);
      },
    });
  }

  private allow(actions: string[], resources: string[]): void {
    this.role.addToPolicy(new PolicyStatement({ actions, resources }));
  }

  private add<Type extends LifecycleType>(
    scope: Construct,
    id: string,
    resourceType: Type,
    properties: LifecycleResources[Type],
  ): CustomResource {
    const serviceToken = this.lambda.functionArn;
    return new CustomResource(scope, id, { resourceType, serviceToken, serviceTimeout: PATIENCE, properties });
  }
}
