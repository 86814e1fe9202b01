import type { VNode } from "preact";
import { useState } from "preact/hooks";
import type { RerunView, RunView } from "../../../../shared/model/api/views.ts";
import { post } from "../data/api.ts";
import { formatNumber, plural } from "../data/format.ts";
import { useLive } from "../data/live.ts";
import { LATEST_LABEL } from "../data/refusals.ts";
import { hrefWith } from "../data/route.ts";
import { Action, Choice, type Dialog } from "../parts/action.tsx";
import { Callout } from "../parts/layout.tsx";
import { aboutRun } from "../parts/links.tsx";
import { Sentence } from "../parts/text.tsx";

export function rerunOptionsOf(fields: FormData): { readonly latest: boolean; readonly force: boolean } {
  return { latest: fields.has("latest"), force: fields.has("force") };
}

export function LatestChoice({ children }: { readonly children: string }): VNode {
  return (
    <Choice name="latest" label={LATEST_LABEL}>
      {children}
    </Choice>
  );
}

export function RetryRun({ run }: { readonly run: RunView }): VNode {
  async function retry(fields: FormData, dialog: Dialog): Promise<string> {
    await post("/runs/{run}/retry", { params: { run: run.id }, body: rerunOptionsOf(fields) });
    dialog.goTo(hrefWith({ attempt: null }));
    return "What failed will run again.";
  }
  return (
    <Action label="Retry failed" icon="retry" question={`Retry what failed in ${aboutRun(run)}?`} perform={retry}>
      <Rerun run={run} />
    </Action>
  );
}

interface RerunProps {
  readonly run: RunView;
  /** What a clear is aimed at. A retry names nothing. */
  readonly task?: string;
  readonly item?: number;
}

/** The body of a clear's or a retry's dialog: its choices, and what the API says will run with them. */
export function Rerun({ run, task, item }: RerunProps): VNode {
  const [options, setOptions] = useState({ latest: false, force: false });
  const request = { params: { run: run.id }, body: { task, item, ...options } };
  const live = useLive(JSON.stringify(request), () => post("/runs/{run}/preview", request));
  return (
    <>
      <fieldset
        onChange={({ currentTarget }) => setOptions(rerunOptionsOf(new FormData(currentTarget.form ?? undefined)))}
      >
        <LatestChoice>
          {run.isLatest
            ? "The run is on the deployed release now."
            : "Otherwise it runs the older code of its own release."}
        </LatestChoice>
        <Choice name="force" label="Force">
          Go ahead though a later delivery has cancelled it, or a newer run has replaced it.
        </Choice>
      </fieldset>
      <div class="preview" aria-live="polite">
        {live.kind === "loading" && <p>Working out what will run…</p>}
        {live.kind === "failed" && (
          <Callout icon="warning" tone="warn">
            <Sentence text={live.message} />
          </Callout>
        )}
        {live.kind === "ready" && (
          <>
            <strong>This will run:</strong>
            <ul>
              {live.data.tasks.map((entry) => (
                <li key={entry.task}>{describe(entry, run)}</li>
              ))}
            </ul>
          </>
        )}
      </div>
    </>
  );
}

const MOST_NAMED = 10;

function describe({ task, items, hadSucceeded }: RerunView["tasks"][number], run: RunView): string {
  const fanOut = run.tasks.find(({ id }) => id === task)?.items;
  if (items !== null) {
    return `${task}: ${plural(items.length, "item")} (${items.slice(0, MOST_NAMED).join(", ")}${items.length > MOST_NAMED ? " and more" : ""})`;
  }
  if (!fanOut) return hadSucceeded ? `${task}, which had succeeded` : task;
  const { success } = fanOut.counts;
  return `${task}: all ${plural(fanOut.total, "item")}${success ? `, even the ${formatNumber(success)} that succeeded` : ""}`;
}
