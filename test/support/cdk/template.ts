/** A synthesised stack with its references filled in as CloudFormation would, so that tests read plain values. */

import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { App, Stack } from "aws-cdk-lib";
import { afterAll, onTestFinished, TestRunner } from "vitest";
import { Belay } from "../../../infra/cdk/index.ts";
import { parseSettings } from "../../../shared/aws/lambda.ts";
import { AS_TEXT, capacityFor } from "../../../shared/model/lifecycle.ts";
import { QUOTAS } from "../../../shared/model/topology.ts";

export const ACCOUNT = "111122223333";
export const REGION = "ap-southeast-2";
export const STACK = "Shop";

const file = (path) => fileURLToPath(new URL(path, import.meta.url));
export const APPS = {
  preview: file("../../../examples/preview/belay.config.ts"),
  plain: file("plain.config.ts"),
  events: file("events.config.ts"),
  full: file("full.config.ts"),
};

export const arn = (service, resource) => `arn:aws:${service}:${REGION}:${ACCOUNT}:${resource}`;

export const STACK_ID = arn("cloudformation", `stack/${STACK}/0a1b2c`);

/** A folder that is removed with the test, suite or file that asks for it. */
function scratchFolder() {
  const folder = mkdtempSync(join(tmpdir(), "belay-cdk-"));
  const atEnd = TestRunner.getCurrentTest() ? onTestFinished : afterAll;
  atEnd(() => rmSync(folder, { recursive: true }));
  return folder;
}

/** CDK's offline validator runs at synthesis, and what it finds is an error. */
export function newStack() {
  const context = { "@aws-cdk/core:validateAgainstDefaultRules": true };
  return new Stack(new App({ outdir: scratchFolder(), context }), STACK);
}

/** `props` may be a function of the stack, and `extend` can make grants. */
export function deploy(entry, props = {}, extend = (_belay, _stack) => {}) {
  const stack = newStack();
  const belay = new Belay(stack, "Belay", { entry, ...(typeof props === "function" ? props(stack) : props) });
  extend(belay, stack);
  const assembly = App.of(stack).synth();
  const template = assembly.getStackByName(STACK).template;
  const resolved = resolve(template, template.Resources);
  const resources = Object.entries(resolved.Resources).map(([id, resource]) => ({ id, ...resource }));
  const all = (type) => resources.filter(({ Type }) => Type === `AWS::${type}`);
  const lambda = (name) => all("Lambda::Function").find((each) => each.Properties.Description === `Belay's ${name}`);
  const attribute = (resource, name) => attributesOf(resource.id, template.Resources)[name];
  const role = (roleArn) => all("IAM::Role").find((each) => attribute(each, "Arn") === roleArn);
  const policiesOf = (roleArn) =>
    [...all("IAM::Policy"), ...all("IAM::ManagedPolicy")].filter(({ Properties }) =>
      Properties.Roles?.includes(role(roleArn).id),
    );
  const statementsOfRole = (roleArn) =>
    policiesOf(roleArn).flatMap(({ Properties }) => Properties.PolicyDocument.Statement);
  return {
    scope: stack,
    folder: assembly.directory,
    outputs: Object.values(resolved.Outputs),
    resources,
    all,
    lambda,
    role,
    attribute,
    policiesOf,
    statementsOfRole,
    statementsOf: (name) => statementsOfRole(lambda(name).Properties.Role),
    settingsOf: (name) => parseSettings(lambda(name).Properties.Environment.Variables.BELAY_SETTINGS),
  };
}

const PSEUDO = {
  "AWS::AccountId": ACCOUNT,
  "AWS::Region": REGION,
  "AWS::StackId": STACK_ID,
  "AWS::Partition": "aws",
  "AWS::URLSuffix": "amazonaws.com",
};

function resolve(value, resources) {
  if (Array.isArray(value)) return value.map((each) => resolve(each, resources));
  if (value === null || typeof value !== "object") return value;
  if (value.Ref) return PSEUDO[value.Ref] ?? attributesOf(value.Ref, resources).Ref ?? value.Ref;
  if (value["Fn::GetAtt"]) {
    const [id, name] = value["Fn::GetAtt"];
    return attributesOf(id, resources)[name] ?? `${id}.${name}`;
  }
  if (value["Fn::Join"]) {
    const [separator, parts] = resolve(value["Fn::Join"], resources);
    if (parts.some((part) => typeof part === "number")) throw new Error(`CloudFormation joins only text: ${parts}`);
    return parts.join(separator);
  }
  if (value["Fn::Select"]?.[1]["Fn::Split"]) {
    const [separator, whole] = resolve(value["Fn::Select"][1]["Fn::Split"], resources);
    return whole.split(separator)[value["Fn::Select"][0]];
  }
  return Object.fromEntries(Object.entries(value).map(([key, each]) => [key, resolve(each, resources)]));
}

/** A resource's logical id stands for its generated name. */
function attributesOf(id, resources) {
  const property = (name) => resolve(resources[id].Properties[name], resources);
  switch (resources[id]?.Type) {
    case "AWS::DynamoDB::Table":
      return { Arn: arn("dynamodb", `table/${id}`) };
    case "AWS::SQS::Queue":
      return { Ref: `https://sqs.${REGION}.amazonaws.com/${ACCOUNT}/${id}`, Arn: arn("sqs", id), QueueName: id };
    case "AWS::SecretsManager::Secret":
      return { Ref: arn("secretsmanager", `secret:${property("Name")}-Ab12Cd`) };
    case "AWS::Logs::LogGroup":
      return { Arn: arn("logs", `log-group:${id}:*`) };
    case "AWS::IAM::Role":
      return { Arn: `arn:aws:iam::${ACCOUNT}:role${property("Path") ?? "/"}${id}` };
    case "AWS::S3::Bucket":
      return { Arn: `arn:aws:s3:::${id}` };
    case "AWS::ECS::Cluster":
      return { Arn: arn("ecs", `cluster/${id}`) };
    case "AWS::ApiGatewayV2::Api":
      return { Ref: "a1b2c3d4e5", ApiEndpoint: `https://a1b2c3d4e5.execute-api.${REGION}.amazonaws.com` };
    case "Custom::BelayCapacity": {
      const capacity = capacityFor(QUOTAS.usual, property("concurrency"));
      const texts = Object.entries(capacity).map(([name, value]) => [name + AS_TEXT, String(value)]);
      return { ...capacity, ...Object.fromEntries(texts) };
    }
    default:
      return {};
  }
}
