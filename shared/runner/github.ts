/** Gives a `ctx` what `gh.api` and `gh.comment` need. */
import type { App, SourceDefinition } from "../authoring/definition.ts";
import { GITHUB, type GitHubOfRun } from "../authoring/github.ts";
import type { Call, GitHubGrant } from "../model/runs/calls.ts";
import type { Io } from "./context.ts";

type Octokit = typeof import("../github/index.ts");

let octokit: Octokit | undefined;

function connected(app: App): SourceDefinition[] {
  return (app.options.webhooks ?? []).filter(({ options }) => options.app === true || options.token);
}

/** Whoever loads an app calls this before any of its code, because `gh.api` is synchronous. */
export async function loadGitHub(app: App): Promise<void> {
  if (connected(app).length > 0) octokit ??= await import("../github/index.ts");
}

export function githubContext(app: App, call: Call, io: Io): object {
  const opened = new Map<string, GitHubOfRun>();

  function open(webhook: string): GitHubOfRun {
    const existing = opened.get(webhook);
    if (existing) return existing;
    const source = connected(app).find(({ name }) => name === webhook);
    if (!source || !octokit || !("facts" in call)) {
      throw new Error(`The webhook ${webhook} has no credential for GitHub. Give it \`app: true\` or \`token\`.`);
    }
    const grant = async (): Promise<GitHubGrant> => {
      const result = await (io.github ?? io).read({ kind: "github", name: webhook });
      if (result.kind !== "found") throw new Error(result.message);
      return result.value as unknown as GitHubGrant;
    };
    const apiUrl = String(source.options.apiUrl ?? "https://api.github.com")
      .trim()
      .replace(/\/+$/, "");
    const { workflow } = call.facts;
    const formerly = app.options.workflows.find(({ id }) => id === workflow)?.options.formerly ?? [];
    const names = [workflow, formerly].flat().map(String);
    const client = octokit.githubOfRun({ apiUrl, names, signal: io.signal, grant, fetch: io.github?.fetch });
    opened.set(webhook, client);
    return client;
  }
  return { [GITHUB]: open };
}
