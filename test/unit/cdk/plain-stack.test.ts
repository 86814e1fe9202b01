import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { Duration } from "aws-cdk-lib";
import { Bucket } from "aws-cdk-lib/aws-s3";
import { describe, expect, test } from "vitest";
import { Belay } from "../../../infra/cdk/index.ts";
import { deploymentOf } from "../../../infra/cdk/outputs.ts";
import { allows } from "../../support/cdk/iam.ts";
import { APPS, arn, deploy, newStack } from "../../support/cdk/template.ts";

const FUNCTIONS = ["ingress", "apply", "worker", "poller", "cleanup", "sweeper", "api"];
const CONSUMERS = ["apply", "worker", "poller", "cleanup"];

const stack = deploy(APPS.plain, {}, (belay, scope) => Bucket.fromBucketName(scope, "Site", "site").grantRead(belay));
const propertiesOf = (type) => stack.all(type).map(({ Properties }) => Properties);
const folderOf = (name) => join(stack.folder, `asset.${stack.lambda(name).Properties.Code.S3Key.replace(".zip", "")}`);
const mappingOf = (name) =>
  propertiesOf("Lambda::EventSourceMapping").find(({ FunctionName }) => FunctionName === stack.lambda(name).id);
const queueOf = (queueArn) => stack.all("SQS::Queue").find((queue) => stack.attribute(queue, "Arn") === queueArn);

describe("a stack with one webhook and no container", () => {
  test("holds these resources, and no network, cluster or gate", () => {
    const counts = {};
    for (const { Type } of stack.resources) counts[Type] = (counts[Type] ?? 0) + 1;
    expect(counts).toEqual({
      "AWS::ApiGatewayV2::Api": 1,
      "AWS::ApiGatewayV2::Integration": 2,
      "AWS::ApiGatewayV2::Route": 2,
      "AWS::ApiGatewayV2::Stage": 1,
      "AWS::CloudWatch::Alarm": 6,
      "AWS::DynamoDB::Table": 2,
      "AWS::Events::Rule": 1,
      "AWS::IAM::Policy": 6,
      "AWS::IAM::Role": 6,
      "AWS::Lambda::EventInvokeConfig": 1,
      "AWS::Lambda::EventSourceMapping": 4,
      "AWS::Lambda::Function": 8,
      "AWS::Lambda::Permission": 3,
      "AWS::Logs::LogGroup": 9,
      "AWS::SQS::Queue": 5,
      "AWS::SQS::QueuePolicy": 5,
      "AWS::SecretsManager::Secret": 1,
      "Custom::BelayCapacity": 1,
      "Custom::BelayRemovalGuard": 1,
    });
  });

  test("leaves 20 cents of its $2.25 a month for the sweeper, with no free tier", () => {
    const alarmMetrics = propertiesOf("CloudWatch::Alarm").flatMap(({ Metrics }) => Metrics ?? ["its one"]).length;
    // A month's list prices. A mapping's is that of the polls of its empty queue.
    const cents =
      10 * alarmMetrics +
      40 * stack.all("SecretsManager::Secret").length +
      26 * stack.all("Lambda::EventSourceMapping").length;
    expect(cents).toBeLessThanOrEqual(205);
    expect(propertiesOf("DynamoDB::Table").map(({ BillingMode }) => BillingMode)).toEqual(
      Array(2).fill("PAY_PER_REQUEST"),
    );
  });

  test("gives outputs from which the command line finds it, and no secret's value", () => {
    const api = "https://a1b2c3d4e5.execute-api.ap-southeast-2.amazonaws.com";
    const outputs = stack.outputs.map(({ Description, Value }) => ({ Description, OutputValue: Value }));
    const secretArn = arn("secretsmanager", "secret:belay/Shop/webhook/github-Ab12Cd");
    expect(deploymentOf("Shop", outputs)).toEqual({
      api,
      secretPrefix: "belay/Shop/",
      concurrency: 650,
      quota: 1_000,
      unheardAlarms: 6,
      webhooks: new Map([["github", { url: `${api}/webhooks/github`, secretArn }]]),
    });
    expect(() => deploymentOf("Other", [])).toThrow(/Other has no output.*Belay construct/);
  });

  test("passes a grant to the functions that run tasks and triggers, and to no other", () => {
    const read = { action: "s3:GetObject", resource: "arn:aws:s3:::site/index.html" };
    expect(FUNCTIONS.filter((name) => allows(stack.statementsOf(name), read))).toEqual(["worker", "poller", "cleanup"]);
  });
});

describe("the functions", () => {
  test.each([
    ["ingress", ["index.mjs", "release.json"]],
    ["apply", ["bundle.mjs", "index.mjs", "release.json"]],
    ["sweeper", ["bundle.mjs", "index.mjs", "release.json"]],
    ["worker", ["bundle.mjs", "child.mjs", "github.mjs", "index.mjs", "release.json"]],
    ["poller", ["bundle.mjs", "child.mjs", "github.mjs", "index.mjs", "release.json"]],
    ["api", ["bundle.mjs", "child.mjs", "github.mjs", "index.mjs", "release.json"]],
  ])("%s ships %j", (name, files) => {
    expect(readdirSync(folderOf(name)).sort()).toEqual(files);
  });

  test("ingress ships no workflow code", () => {
    const textOf = (name) =>
      readdirSync(folderOf(name)).map((file) => readFileSync(join(folderOf(name), file), "utf8"));
    const holdsCode = (name) => textOf(name).some((text) => text.includes("only workflow code holds"));
    expect([holdsCode("ingress"), holdsCode("worker")]).toEqual([false, true]);
  });

  test("only those that a queue feeds are exempt from loop detection", () => {
    expect(FUNCTIONS.filter((name) => stack.lambda(name).Properties.RecursiveLoop === "Allow")).toEqual(CONSUMERS);
  });

  test("reserve nothing, since a new account has nothing to reserve", () => {
    expect(FUNCTIONS.filter((name) => "ReservedConcurrentExecutions" in stack.lambda(name).Properties)).toEqual([]);
  });

  test.each(CONSUMERS)("%s reports failed hints one by one, and its queue outwaits it six times", (name) => {
    const { FunctionResponseTypes, EventSourceArn, MaximumBatchingWindowInSeconds } = mappingOf(name);
    const queue = queueOf(EventSourceArn);
    expect(stack.attribute(queue, "Ref")).toBe(stack.settingsOf(name).queues[name]);
    expect(FunctionResponseTypes).toEqual(["ReportBatchItemFailures"]);
    expect(MaximumBatchingWindowInSeconds).toBeUndefined();
    expect(queue.Properties.VisibilityTimeout).toBe(6 * stack.lambda(name).Properties.Timeout);
    expect(queue.Properties.RedrivePolicy.maxReceiveCount).toBe(5);
  });

  test("a deploy updates those that run a release before those that start runs of it, and ingress last", () => {
    const waitsFor = (name) =>
      FUNCTIONS.filter((other) => stack.lambda(name).DependsOn.includes(stack.lambda(other).id));
    expect(waitsFor("ingress")).toEqual(["apply", "sweeper", "api"]);
    for (const name of ["apply", "sweeper", "api"]) expect(waitsFor(name)).toEqual(["worker", "poller", "cleanup"]);
  });

  test("the sweeper runs each minute, and a missed sweep is not made up", () => {
    expect(propertiesOf("Events::Rule")).toMatchObject([
      { ScheduleExpression: "rate(1 minute)", Targets: [{ Arn: `${stack.lambda("sweeper").id}.Arn` }] },
    ]);
    expect(propertiesOf("Lambda::EventInvokeConfig")).toMatchObject([
      { MaximumRetryAttempts: 0, MaximumEventAgeInSeconds: 60 },
    ]);
  });
});

describe("the HTTP API", () => {
  test("needs IAM for the REST API, and not for webhooks", () => {
    expect(propertiesOf("ApiGatewayV2::Route").map((route) => [route.RouteKey, route.AuthorizationType])).toEqual([
      ["ANY /webhooks/{proxy+}", "NONE"],
      ["ANY /api/{proxy+}", "AWS_IAM"],
    ]);
  });

  test("logs no query string", () => {
    const [{ AccessLogSettings }] = propertiesOf("ApiGatewayV2::Stage");
    expect(AccessLogSettings.Format).toContain("$context.path");
    expect(AccessLogSettings.Format).not.toMatch(/query|\$request/i);
  });
});

describe("what is stored", () => {
  test("the tables outlive the stack, expire their items and can be restored", () => {
    for (const table of stack.all("DynamoDB::Table")) {
      expect(table).toMatchObject({
        DeletionPolicy: "RetainExceptOnCreate",
        UpdateReplacePolicy: "Retain",
        Properties: {
          TimeToLiveSpecification: { AttributeName: "expiresAt", Enabled: true },
          PointInTimeRecoverySpecification: { PointInTimeRecoveryEnabled: true },
        },
      });
    }
  });

  // A new logical id or a new recipe would give every deployed stack empty tables or a different secret.
  test("the tables and the secret keep their identity from one version of Belay to the next", () => {
    expect(stack.all("DynamoDB::Table").map(({ id }) => id)).toMatchInlineSnapshot(`
      [
        "BelayStorageinboxB054CFE4",
        "BelayStorageruns56F6757A",
      ]
    `);
    const [{ id, Properties }] = stack.all("SecretsManager::Secret");
    expect(id).toMatchInlineSnapshot(`"BelaySecretswebhookgithubC3827E68"`);
    expect(Properties.GenerateSecretString).toEqual({ PasswordLength: 48, ExcludePunctuation: true });
  });

  test("nothing that a destroy leaves behind has a name that the next deploy needs", () => {
    const kept = stack.resources.filter(({ DeletionPolicy }) => DeletionPolicy?.startsWith("Retain"));
    expect(kept.map(({ Type, Properties }) => [Type, Properties.TableName])).toEqual(
      Array(2).fill(["AWS::DynamoDB::Table", undefined]),
    );
  });

  test("every log group expires", () => {
    expect(new Set(propertiesOf("Logs::LogGroup").map((group) => group.RetentionInDays))).toEqual(new Set([30]));
  });
});

describe("the alarms", () => {
  const { deployment } = stack.settingsOf("sweeper");
  const alarmOn = (name) => propertiesOf("CloudWatch::Alarm").find(({ MetricName }) => MetricName === name);
  const dimensionsOf = (name) => Object.fromEntries(alarmOn(name).Dimensions.map(({ Name, Value }) => [Name, Value]));

  test.each([
    ["leaks.open", { deployment }, 1],
    ["due.oldest_age", { deployment }, 600_000],
    ["webhooks.cancels", { deployment, result: "failed" }, 1],
    ["5xx", { ApiId: "a1b2c3d4e5" }, 1],
  ])("%s is watched, and silence is no trouble", (name, dimensions, Threshold) => {
    expect(dimensionsOf(name)).toEqual(dimensions);
    expect(alarmOn(name)).toMatchObject({ Threshold, TreatMissingData: "notBreaching" });
  });

  test("one alarm covers the dead letters of every queue", () => {
    const targets = CONSUMERS.map((name) => queueOf(mappingOf(name).EventSourceArn).Properties.RedrivePolicy);
    const names = new Set(targets.map(({ deadLetterTargetArn }) => queueOf(deadLetterTargetArn).id));
    expect([...names]).toEqual([dimensionsOf("ApproximateNumberOfMessagesVisible").QueueName]);
  });

  test("a sweeper that is silent counts as down", () => {
    expect(dimensionsOf("Errors")).toEqual({ FunctionName: stack.lambda("sweeper").id });
    expect(alarmOn("Errors")).toMatchObject({ Statistic: "Minimum", Threshold: 1, TreatMissingData: "breaching" });
  });
});

describe("a mistake in the props is refused with its fix", () => {
  test.each([
    [{ retention: Duration.days(3) }, /retention is 3 days.*at least 7/],
    [{ retention: Duration.hours(180) }, /retention is 7.5 days.*whole number/],
    [{ concurrency: { worker: 1 } }, /concurrency.worker is 1.*from 2 to 1,000/],
    [{ concurrency: { apply: 1001 } }, /concurrency.apply is 1001/],
    [{ environment: { BELAY_SETTINGS: "{}" } }, /sets BELAY_SETTINGS.*Rename it/],
    [{ environment: { PEM: "é".repeat(1300) } }, /takes 2610 bytes.*leaves 2560/],
    [{ entry: "no/belay.config.ts" }, /no.belay\.config\.ts/],
  ])("%#: $1", (props, message) => {
    expect(() => new Belay(newStack(), "Belay", { entry: APPS.plain, ...props })).toThrow(message);
  });

  test("a second Belay in the stack, or a container that the app lacks", () => {
    const scope = newStack();
    const first = new Belay(scope, "First", { entry: APPS.plain });
    expect(() => first.container("greet", "hello")).toThrow("no container task greet.hello. It has: none.");
    expect(() => new Belay(scope, "Second", { entry: APPS.plain })).toThrow(/Shop\/First is already.*its own stack/);
  });
});
