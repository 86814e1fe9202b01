import { resolve } from "node:path";
import { CfnOutput, Lazy, Stack, Tokenization } from "aws-cdk-lib";
import type { HttpApi } from "aws-cdk-lib/aws-apigatewayv2";
import type { Alarm, CfnAlarm } from "aws-cdk-lib/aws-cloudwatch";
import type { IRuleTarget } from "aws-cdk-lib/aws-events";
import { Grant, type IGrantable, type IPrincipal, type Role } from "aws-cdk-lib/aws-iam";
import { Construct } from "constructs";
import { RUN_ID_LENGTH } from "../../shared/engine/store/ids.ts";
import { hasUrl } from "../../shared/model/deliveries/sources/schemes.ts";
import { BelayError } from "../../shared/model/errors.ts";
import type { Capacity } from "../../shared/model/lifecycle.ts";
import type { Settings } from "../../shared/model/topology.ts";
import { buildRelease } from "../build/release.ts";
import { Containers, containerTasksOf } from "./containers.ts";
import { Endpoint } from "./endpoint.ts";
import { Events } from "./events.ts";
import { Functions, type Lambdas } from "./functions.ts";
import { Lifecycle } from "./lifecycle.ts";
import { Monitoring } from "./monitoring.ts";
import { OUTPUTS } from "./outputs.ts";
import { type BelayProps, concurrencyOf, environmentOf, retentionDaysOf } from "./props.ts";
import { Secrets } from "./secrets.ts";
import { Storage } from "./storage.ts";

/** Deploys one app. A grant to this construct goes to its function tasks, triggers and callbacks. */
export class Belay extends Construct implements IGrantable {
  readonly grantPrincipal: IPrincipal;
  /** The role under which function tasks, triggers and callbacks run. */
  readonly role: Role;
  readonly api: HttpApi;
  readonly functions: Lambdas;
  readonly alarms: readonly Alarm[];
  private readonly containerRoles: ReadonlyMap<string, Role>;
  private readonly targets = new Map<string, IRuleTarget>();

  constructor(scope: Construct, id: string, props: BelayProps) {
    super(scope, id);
    this.refuseSecond();
    const retentionDays = retentionDaysOf(props);
    const environment = environmentOf(props);
    const concurrency = concurrencyOf(props);
    const release = buildRelease(resolve(props.entry));

    const storage = new Storage(this, "Storage", props);
    const lifecycle = new Lifecycle(this, "Lifecycle", props);
    const { capacity, inText } = lifecycle.readCapacity(concurrency, release.id);
    const secrets = new Secrets(this, "Secrets", release.manifest.sources.filter(hasUrl));
    const endpoint = new Endpoint(this, "Endpoint", props);
    this.api = endpoint.api;

    const { deployment, queues } = storage;
    const tasks = containerTasksOf(release.manifest);
    const containers =
      tasks.length > 0 || props.keepCluster
        ? new Containers(this, "Containers", {
            ...props,
            tasks,
            secrets,
            lifecycle,
            eventQueue: queues.apply,
            gateUrl: this.api.apiEndpoint,
          })
        : undefined;
    this.containerRoles = containers?.roles ?? new Map();

    const settings: Settings = {
      deployment,
      tables: storage.tableNames,
      queues: {
        apply: queues.apply.queueUrl,
        // Relative to that URL, because these settings share Lambda's 4 KB with `environment`.
        worker: queues.worker.queueName,
        poller: queues.poller.queueName,
        cleanup: queues.cleanup.queueName,
      },
      caps: { apply: inText.apply, worker: inText.worker, poller: inText.poller, cleanup: inText.cleanup },
      retentionDays,
      secretPrefix: secrets.prefix,
      containers: containers?.settings,
    };
    const { lambdas, codeRole } = new Functions(this, "Functions", {
      ...props,
      environment,
      release,
      settings,
      caps: capacity,
      storage,
      secrets,
      containers,
      needs: [secrets, containers ?? [], props.tables ? lifecycle.adoptTables(storage) : []].flat(),
    });
    this.functions = lambdas;
    this.role = codeRole;
    this.grantPrincipal = codeRole;
    endpoint.addRoutes(lambdas, capacity);
    const fedByRules = release.manifest.sources.filter((source) => !hasUrl(source));
    if (fedByRules.length > 0) {
      const events = new Events(this, "Events", lambdas.ingress, storage.deadLetters);
      for (const { name } of fedByRules) this.targets.set(name, events.target(name));
    }

    this.alarms = new Monitoring(this, "Monitoring", { ...props, deployment, storage, lambdas, api: this.api }).alarms;
    this.addOutputs(secrets, inText, deployment);
    lifecycle.guardRemoval(storage);
  }

  /** The role of one container task, to grant to. */
  container(workflow: string, task: string): Role {
    const role = this.containerRoles.get(`${workflow}.${task}`);
    if (role) return role;
    const known = [...this.containerRoles.keys()].join(", ") || "none";
    throw new BelayError("not_found", `The app has no container task ${workflow}.${task}. It has: ${known}.`);
  }

  /** What feeds one of the app's `eventBridge` sources: `rule.addTarget(belay.target("orders"))`. */
  target(source: string): IRuleTarget {
    const target = this.targets.get(source);
    if (target) return target;
    const known = [...this.targets.keys()].join(", ") || "none";
    throw new BelayError("not_found", `The app has no eventBridge source ${source}. It has: ${known}.`);
  }

  /** Lets the grantee call every route of the REST API. */
  grantApi(grantee: IGrantable): Grant {
    return this.grantRoutes(grantee, ["*/api/*"]);
  }

  /** Lets the grantee list the approvals that wait, read a run, and approve or reject. */
  grantApprove(grantee: IGrantable): Grant {
    // IAM's `*` also matches slashes, so `runs/*` would take in every route under a run. Each `?` is one character.
    const run = `api/runs/${"?".repeat(RUN_ID_LENGTH)}`;
    const decisions = ["approve", "reject"].map((verb) => `POST/${run}/tasks/*/${verb}`);
    return this.grantRoutes(grantee, ["GET/api/approvals", `GET/${run}`, ...decisions]);
  }

  private grantRoutes(grantee: IGrantable, routes: readonly string[]): Grant {
    const resourceArns = routes.map((route) =>
      Stack.of(this).formatArn({ service: "execute-api", resource: this.api.apiId, resourceName: `$default/${route}` }),
    );
    return Grant.addToPrincipal({ grantee, actions: ["execute-api:Invoke"], resourceArns });
  }

  /** The stack's name is what `--stack` takes, and what sets its secrets and task definitions apart. */
  private refuseSecond(): void {
    const stack = Stack.of(this);
    const other = stack.node
      .findAll()
      .find((node) => node instanceof Belay && node !== this && Stack.of(node) === stack);
    if (other) {
      throw new BelayError("conflict", `${other.node.path} is already in this stack. Give each Belay its own stack.`);
    }
  }

  private addOutputs(secrets: Secrets, capacity: Capacity, deployment: string): void {
    const output = (id: string, description: string, value: string): void => {
      new CfnOutput(this, id, { description, value });
    };
    output("Api", OUTPUTS.api, this.api.apiEndpoint);
    output("SecretPrefix", OUTPUTS.secretPrefix, secrets.prefix);
    output("Deployment", OUTPUTS.deployment, deployment);
    output("Concurrency", OUTPUTS.concurrency, Tokenization.stringifyNumber(capacity.total));
    output("Quota", OUTPUTS.quota, Tokenization.stringifyNumber(capacity.quota));
    // Counted at synthesis, since the user can add actions to the alarms after the construct is made.
    const isUnheard = (alarm: Alarm): boolean =>
      !Stack.of(this).resolve((alarm.node.defaultChild as CfnAlarm).alarmActions)?.length;
    output(
      "UnheardAlarms",
      OUTPUTS.unheardAlarms,
      Lazy.string({ produce: () => String(this.alarms.filter(isUnheard).length) }),
    );
    for (const [name, secret] of secrets.webhooks) {
      output(`WebhookUrl-${name}`, OUTPUTS.webhookUrl + name, `${this.api.apiEndpoint}/webhooks/${name}`);
      output(`WebhookSecret-${name}`, OUTPUTS.webhookSecret + name, secret);
    }
  }
}
