import type { ComponentChildren, VNode } from "preact";
import type { Page } from "../../../../shared/model/api/views.ts";
import { useLive } from "../data/live.ts";
import { hrefOf } from "../data/route.ts";
import { GitHubProblems } from "../deliveries/github-problems.tsx";
import { WebhookTable } from "../deliveries/webhooks.tsx";
import { Callout, Heading, Panel } from "../parts/layout.tsx";
import { Loaded } from "../parts/states.tsx";
import { RunTable } from "../runs/list.tsx";
import { dayAgo, type Overview, readOverview } from "./load.ts";
import { Approvals, FullLimits, Leaks, Paused, Resources } from "./tables.tsx";

export function OverviewPage(): ComponentChildren {
  const live = useLive("overview", readOverview);
  return (
    <>
      <Heading title="Overview" lead="What needs a person, what waits, and what is up now." />
      <Loaded live={live} what="the overview">
        {(overview) => <Sections overview={overview} />}
      </Loaded>
    </>
  );
}

function Sections({ overview }: { readonly overview: Overview }): VNode {
  const { leaks, approvals, refusing, troubled, failures, paused, blocked, full, resources } = overview;
  const isCalm =
    troubled.length === 0 && [leaks, approvals, refusing, failures, paused].every(({ items }) => items.length === 0);
  return (
    <>
      {isCalm && (
        <Callout icon="check" tone="good">
          <strong>Nothing needs a person.</strong> No leak is open, no approval waits and no workflow is paused. In the
          last 24 hours no run has failed and no delivery was refused. <a href={hrefOf(["runs"])}>See the runs</a>
        </Callout>
      )}
      {troubled.map((webhook) => (
        <GitHubProblems key={webhook.name} webhook={webhook} />
      ))}
      <Section title="Open leaks" page={leaks} all={hrefOf(["leaks"])}>
        {(items) => <Leaks items={items} />}
      </Section>
      <Section title="Waiting for approval" page={approvals}>
        {(items) => <Approvals items={items} />}
      </Section>
      <Section title="Refused deliveries" page={refusing}>
        {(items) => <WebhookTable webhooks={items} />}
      </Section>
      <Section title="Failed in the last 24 hours" page={failures} all={hrefOf(["runs"], { failedSince: dayAgo() })}>
        {(items) => <RunTable runs={items} byEnd />}
      </Section>
      <Section title="Paused workflows" page={paused}>
        {(items) => <Paused items={items} />}
      </Section>
      <Section title="Waiting behind another run" page={blocked} all={hrefOf(["runs"], { state: "queued" })}>
        {(items) => <RunTable runs={items} />}
      </Section>
      <Section title="Waiting for a limit" page={full} all={hrefOf(["resources", "limits"])}>
        {(items) => <FullLimits items={items} />}
      </Section>
      <Section title="Up now" page={resources} all={hrefOf(["resources"])}>
        {(items) => <Resources items={items} />}
      </Section>
    </>
  );
}

interface SectionProps<T> {
  readonly title: string;
  readonly page: Page<T>;
  /** The page that has the whole list. With one, only the first few are shown here. */
  readonly all?: string;
  readonly children: (items: readonly T[]) => VNode;
}

const MOST_SHOWN = 5;

function Section<T>({ title, page: { items, cursor }, all, children }: SectionProps<T>): VNode | null {
  if (items.length === 0) return null;
  const tools = (
    <>
      <span class="tag">
        {items.length}
        {cursor !== null && " or more"}
      </span>
      {all && <a href={all}>Show all</a>}
    </>
  );
  return (
    <Panel title={title} tools={tools}>
      {children(all ? items.slice(0, MOST_SHOWN) : items)}
    </Panel>
  );
}
