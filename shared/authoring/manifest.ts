import type { Manifest, Source, WorkflowSpec } from "../model/app/manifest.ts";
import { namesOf } from "../model/app/manifest.ts";
import { cancelConditions } from "../model/deliveries/routing.ts";
import { appSecretNames, secretVariable } from "../model/deliveries/secrets.ts";
import { BelayError } from "../model/errors.ts";
import { LIMITS } from "../model/limits.ts";
import { type App, isApp, isRecord, isWorkflow, type SourceDefinition } from "./definition.ts";
import { checkCalls } from "./specs/call.ts";
import { checkFiles } from "./specs/files.ts";
import { checkGitConditions } from "./specs/git-conditions.ts";
import { checkGitHub } from "./specs/github.ts";
import { checkLimits, type Limits } from "./specs/limit.ts";
import { Reader, show } from "./specs/reader.ts";
import { readSource } from "./specs/source.ts";
import { readWorkflow } from "./specs/workflow.ts";

const MISTAKES_SHOWN = 20;

function isSource(value: unknown): value is SourceDefinition {
  return isRecord(value) && "kind" in value && "name" in value && isRecord(value.options);
}

function listOf<T>(app: Reader, option: string, maker: string, fits: (value: unknown) => value is T): T[] {
  const values = app.list(option);
  for (const value of values) {
    if (!fits(value)) app.mistake(`\`${option}\` holds ${show(value)}. List what ${maker} returns.`);
  }
  return values.filter(fits);
}

function readSources(app: Reader): Source[] {
  const names = new Set<unknown>();
  return listOf(app, "webhooks", "github(…) or another source", isSource).map((source) => {
    const reader = app.beside(`Webhook ${show(source.name)}`, source.options);
    reader.id(source.name, names);
    return readSource(reader, source);
  });
}

function readSecrets(app: Reader): string[] {
  const names = new Set<unknown>();
  for (const name of app.list("secrets")) app.beside(`Secret ${show(name)}`, {}).id(name, names);
  return [...names].map(String);
}

function readWorkflows(app: Reader, appSecrets: readonly string[], limits: Limits): WorkflowSpec[] {
  app.require("workflows", "[myWorkflow]");
  const ids = new Set<unknown>();
  return listOf(app, "workflows", "workflow(…)", isWorkflow).map((workflow) => {
    const reader = app.beside(`Workflow ${show(workflow.id)}`, workflow.options);
    reader.id(workflow.id, ids);
    return readWorkflow(reader, workflow, { appSecrets, limits, workflows: app.list("workflows") });
  });
}

/** Locally, webhooks and the app's secrets share one set of environment variables. */
function checkSecretVariables(app: Reader, manifest: Manifest): void {
  const owners = new Map<string, string>();
  const named = [
    ...manifest.sources.map(({ name }) => ({ kind: "webhook", name })),
    ...appSecretNames(manifest).map((name) => ({ kind: "secret", name })),
  ];
  for (const { kind, name } of named) {
    // A name that is not a string has been noted as a mistake, but still gets here.
    const variable = secretVariable(String(name));
    const owner = `the ${kind} ${show(name)}`;
    const first = owners.get(variable) ?? owner;
    if (first !== owner) app.mistake(`${first} and ${owner} would both be read from ${variable}. Rename one.`);
    owners.set(variable, first);
  }
}

function checkCancellable(app: Reader, { sources, workflows }: Manifest): void {
  const limit = LIMITS.cancellableWorkflowsPerWebhook;
  for (const { name } of sources) {
    const cancellable = workflows
      .filter((workflow) => cancelConditions(workflow).some(({ webhook }) => webhook === name))
      .flatMap(namesOf);
    if (cancellable.length <= limit) continue;
    app.mistake(
      `the webhook "${name}" can cancel ${cancellable.length} workflows, and the limit is ${limit}, with each name in \`formerly\` counted. Move some to a second webhook.`,
    );
  }
}

function checkFormerNames(app: Reader, { workflows }: Manifest): void {
  const owners = new Map(workflows.map(({ id }) => [id, id]));
  for (const { id, formerly = [] } of workflows) {
    for (const name of formerly) {
      const owner = owners.get(name);
      if (owner !== undefined) {
        app
          .beside(`Workflow ${show(id)}`, {})
          .mistake(`\`formerly\` holds ${show(name)}, which is a name of the workflow ${show(owner)}. Remove it.`);
      }
      owners.set(name, id);
    }
  }
}

function report(mistakes: readonly string[]): string {
  if (mistakes.length === 1) return mistakes.join("");
  const lines = mistakes.slice(0, MISTAKES_SHOWN).map((mistake) => `- ${mistake}`);
  const which = mistakes.length > MISTAKES_SHOWN ? `, of which these are the first ${MISTAKES_SHOWN}` : "";
  return [`The app has ${mistakes.length} mistakes${which}:`, ...lines].join("\n");
}

/** Checks an app and fills in its defaults. It throws one error that lists the mistakes. */
export function manifestOf(app: App): Manifest {
  if (!isApp(app) || !isRecord(app.options)) {
    throw new BelayError(
      "invalid",
      "The default export is not an app. End the config with `export default defineApp({ workflows: [...] })`.",
    );
  }
  const mistakes: string[] = [];
  const reader = new Reader("defineApp", app.options, mistakes);
  const sources = readSources(reader);
  const secrets = readSecrets(reader);
  const limits: Limits = new Map();
  const workflows = readWorkflows(reader, secrets, limits);
  const manifest: Manifest = {
    format: 2,
    sources,
    workflows,
    secrets,
    hasOnLeak: reader.hasFunction("onLeak") || undefined,
    limits: limits.size > 0 ? [...limits.values()].map(({ spec }) => spec) : undefined,
  };
  checkFiles(reader);
  reader.finish();
  if (mistakes.length === 0) checkGitConditions(reader, manifest);
  if (mistakes.length === 0) checkCalls(reader, manifest);
  if (mistakes.length === 0) checkLimits(reader, manifest);
  checkGitHub(reader, manifest);
  checkSecretVariables(reader, manifest);
  checkCancellable(reader, manifest);
  checkFormerNames(reader, manifest);
  if (mistakes.length > 0) throw new BelayError("invalid", report(mistakes));
  // As it is stored: absent options are left out, and nothing is shared with the config.
  return JSON.parse(JSON.stringify(manifest));
}
