/** Reads a GitHub source's credential and a workflow's `report`. */
import ms from "ms";
import { findSource, type GitHubSettings, type Manifest, type ReportSpec } from "../../model/app/manifest.ts";
import { isRecord } from "../definition.ts";
import { isText, type Reader, show } from "./reader.ts";

const NEED_A_CREDENTIAL = ["apiUrl", "reconcileEvery"];

/** A credential must not cross a network in the clear. */
function isApiUrl(value: unknown): value is string {
  if (typeof value !== "string" || !URL.canParse(value)) return false;
  const { protocol, hostname, username, password, search, hash } = new URL(value);
  const isSafe =
    protocol === "https:" || (protocol === "http:" && ["localhost", "127.0.0.1", "[::1]"].includes(hostname));
  return isSafe && hostname !== "github.com" && username + password + search + hash === "";
}

function isPermissions(value: unknown): value is GitHubSettings["permissions"] {
  return isRecord(value) && Object.values(value).every((level) => level === "read" || level === "write");
}

export function readGitHub(reader: Reader, webhook: string): GitHubSettings | undefined {
  const isApp = reader.boolean("app") === true;
  // Read unchecked, because a mistake would quote the value, which may be the token itself.
  const token = reader.raw("token");
  const apiUrl = reader.check(
    "apiUrl",
    'the https address of the API, such as "https://github.example.com/api/v3"',
    isApiUrl,
  );
  const reconcileEveryMs = reader.duration("reconcileEvery", { min: ms("1s"), max: ms("1d") }) ?? ms("10m");
  const permissions = reader.check("permissions", 'an object, as in { pull_requests: "write" }', isPermissions);
  if (isApp && token !== undefined) reader.mistake("it has both `app` and `token`. Remove one.");
  if (permissions && !isApp) reader.mistake("`permissions` is for an App. Add `app: true`, or remove it.");
  if (!isApp && token === undefined) {
    for (const name of NEED_A_CREDENTIAL.filter((option) => reader.has(option))) {
      reader.mistake(`\`${name}\` needs a credential. Add \`app: true\` or \`token\`.`);
    }
    return undefined;
  }
  return {
    isApp,
    secret: isApp ? `${webhook}-app` : String(token),
    reconcileEveryMs,
    permissions,
    apiUrl: new URL(apiUrl ?? "https://api.github.com").href.replace(/\/+$/, ""),
  };
}

export function readReports(workflow: Reader): ReportSpec[] | undefined {
  const reports = workflow.list("report").flatMap((entry): ReportSpec[] => {
    if (!isRecord(entry) || !isRecord(entry.options) || !isText(entry.webhook)) {
      workflow.mistake(`\`report\` holds ${show(entry)}. List what gh.check(…) or gh.deployment(…) returns.`);
      return [];
    }
    const { webhook } = entry;
    const reader = workflow.within(`its ${String(entry.kind)}`, entry.options);
    if (entry.kind === "check") {
      reader.require("name", '"Preview"');
      return [
        {
          kind: "check",
          webhook,
          name: reader.matching("name", /^.{1,255}$/, "a name of at most 255 characters") ?? "",
        },
      ];
    }
    const isName = (value: unknown): value is string => isText(value) || typeof value === "function";
    reader.require("environment", '"staging"');
    reader.check("environment", "a name, or a function that gives one", isName);
    reader.hasFunction("url");
    reader.finish();
    return [{ kind: "deployment", webhook }];
  });
  return reports.length > 0 ? reports : undefined;
}

export function checkGitHub(app: Reader, manifest: Manifest): void {
  checkCredentials(app, manifest);
  checkReports(app, manifest);
}

function checkCredentials(app: Reader, { sources, secrets }: Manifest): void {
  for (const { name, github } of sources) {
    if (!github) continue;
    const webhook = app.beside(`Webhook ${show(name)}`, {});
    const isListed = secrets.includes(github.secret);
    if (github.isApp && isListed) {
      webhook.mistake(
        `its App's key is stored as the secret ${github.secret}, which workflow code must not read. Take that out of \`secrets\`.`,
      );
    }
    if (!github.isApp && !isListed) {
      webhook.mistake(
        "`token` must be the name of a secret that `secrets` in defineApp lists, and not the token itself.",
      );
    }
  }
}

function checkReports(app: Reader, manifest: Manifest): void {
  const checks = new Set<string>();
  for (const { id, team, report = [] } of manifest.workflows) {
    const workflow = app.beside(`Workflow ${show(id)}`, {});
    for (const spec of report) {
      const source = findSource(manifest, spec.webhook);
      const subject = `it reports to the webhook ${show(spec.webhook)}`;
      if (!source) workflow.mistake(`${subject}, which the app does not list. Add it to \`webhooks\`.`);
      else if (!source.github)
        workflow.mistake(`${subject}, which has no credential. Give it \`app: true\` or \`token\`.`);
      else if (source.team !== team)
        workflow.mistake(`${subject}, which is of another team. Give both the same \`team\`.`);
      if (spec.kind !== "check") continue;
      const name = `${spec.webhook} ${spec.name}`;
      if (checks.has(name))
        workflow.mistake(`another check is also named ${show(spec.name)}, and one would hide the other. Rename one.`);
      checks.add(name);
    }
  }
}
