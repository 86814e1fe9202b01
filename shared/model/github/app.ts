/** The GitHub App that a config needs, and the form in which its key is stored. */
import type { Manifest } from "../app/manifest.ts";
import { cancelConditions } from "../deliveries/routing.ts";
import { waitsFor } from "../runs/kinds.ts";
import type { Credential } from "./reply.ts";

export function appSecretOf(id: number, key: string): string {
  return JSON.stringify({ id, key });
}

export function parseAppSecret(text: string): Credential | undefined {
  try {
    const { id, key } = JSON.parse(text);
    const fits = Number(id) > 0 && typeof key === "string" && key.includes("PRIVATE KEY-----");
    return fits ? { kind: "app", id: Number(id), key } : undefined;
  } catch {
    return undefined;
  }
}

/** For each permission, the events that an App can have only if it may read that. */
const EVENTS_BY_PERMISSION: Readonly<Record<string, string>> = {
  actions: "workflow_job workflow_run",
  administration: "branch_protection_configuration branch_protection_rule repository_ruleset",
  checks: "check_run check_suite",
  contents: "commit_comment create delete fork gollum push release repository_dispatch workflow_dispatch",
  deployments: "deployment deployment_protection_rule deployment_review deployment_status",
  discussions: "discussion discussion_comment",
  issues: "issue_comment issue_dependencies issues milestone sub_issues",
  members: "member membership organization team team_add",
  merge_queues: "merge_group",
  metadata: "label public repository star watch",
  pull_requests: "pull_request pull_request_review pull_request_review_comment pull_request_review_thread",
  secret_scanning_alerts: "secret_scanning_alert secret_scanning_alert_location",
  security_events: "code_scanning_alert",
  statuses: "status",
  vulnerability_alerts: "dependabot_alert",
};

/** Every App gets these, and cannot ask for them. */
const ALWAYS_SENT = ["ping", "installation", "installation_repositories", "github_app_authorization"];

export interface Needs {
  readonly events: readonly string[];
  readonly permissions: Readonly<Record<string, "read" | "write">>;
  /** Events that must be chosen by hand, because it is not known here what they need. `*` is one. */
  readonly unknown: readonly string[];
}

export function needsOf({ workflows, sources }: Manifest, webhook: string): Needs {
  const conditions = workflows.flatMap((one) => [...one.on, ...cancelConditions(one), ...one.tasks.flatMap(waitsFor)]);
  const heard = new Set(conditions.flatMap((condition) => (condition.webhook === webhook ? condition.events : [])));
  const permissionOf = (event: string): string | undefined =>
    Object.entries(EVENTS_BY_PERMISSION).find(([, events]) => events.split(" ").includes(event))?.[0];
  const events = [...heard].filter(permissionOf).sort();
  const reports = workflows.flatMap(({ report = [] }) => report.filter((each) => each.webhook === webhook));
  // A report on a comment's run looks up the pull request's commit, and a deployment names a commit.
  const alsoRead = [
    ...(reports.length > 0 && heard.has("issue_comment") ? ["pull_requests"] : []),
    ...(reports.some(({ kind }) => kind === "deployment") ? ["contents"] : []),
  ];
  const permissions: Record<string, "read" | "write"> = { metadata: "read" };
  for (const name of [...events.flatMap((event) => permissionOf(event) ?? []), ...alsoRead]) permissions[name] = "read";
  for (const { kind } of reports) permissions[kind === "check" ? "checks" : "deployments"] = "write";
  const asked = sources.find(({ name }) => name === webhook)?.github?.permissions ?? {};
  for (const [name, level] of Object.entries(asked)) if (permissions[name] !== "write") permissions[name] = level;
  const unknown = [...heard].filter((event) => !permissionOf(event) && !ALWAYS_SENT.includes(event));
  return { events, permissions, unknown };
}
