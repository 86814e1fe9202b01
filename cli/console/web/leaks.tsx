import type { ComponentChildren, VNode } from "preact";
import type { LeakView } from "../../../shared/model/api/views.ts";
import type { LeakStatus } from "../../../shared/model/states.ts";
import { collect, post } from "./data/api.ts";
import { words } from "./data/format.ts";
import { dataOf, useApi, useLive } from "./data/live.ts";
import { hrefOf, type Route } from "./data/route.ts";
import { Action } from "./parts/action.tsx";
import { WorkFacts } from "./parts/facts.tsx";
import { SelectFilter } from "./parts/filters.tsx";
import { Banner, Fact, Heading, Panel } from "./parts/layout.tsx";
import { aboutRun, KeyLink, nameOf, RunLink, WorkflowLink } from "./parts/links.tsx";
import { Paged } from "./parts/paged.tsx";
import { Empty } from "./parts/states.tsx";
import { Status } from "./parts/status.tsx";
import { Time } from "./parts/text.tsx";
import { LatestChoice } from "./runs/rerun.tsx";

export const LEAK_TITLES: Readonly<Record<LeakView["kind"], string>> = {
  job: "A remote job was not seen to stop",
  start_unknown: "A remote job may have started",
  process: "A process was not seen to stop",
  teardown: "A teardown failed",
  callback: "A callback failed",
};

export function LeakBanner(): VNode | null {
  const page = dataOf(useLive("leaks", () => collect("/leaks", {}, 20)));
  if (page === undefined || page.items.length === 0) return null;
  const count = `${page.items.length}${page.cursor === null ? "" : " or more"}`;
  return (
    <Banner tone="bad">
      <p>
        <strong>{count === "1" ? "1 leak is open." : `${count} leaks are open.`}</strong> Work that should have stopped
        or been cleaned up may still be running.
      </p>
      <a href={hrefOf(["leaks"])}>Review leaks</a>
    </Banner>
  );
}

export function LeaksPage({ query: { status = "open", cursor } }: Pick<Route, "query">): ComponentChildren {
  // The API refuses a status that it does not know, and the page shows why.
  const live = useApi("/leaks", { query: { status: status as LeakStatus, cursor, limit: 20 } });
  const empty = (
    <Empty icon="check" title={`No ${status} leaks`}>
      A job that will not stop, or a teardown that keeps failing, is listed here.
    </Empty>
  );
  return (
    <>
      <Heading title="Leaks" lead="Stops and cleanups that Belay could not confirm.">
        <SelectFilter label="Status" name="status" value={status} options={["open", "resolved"]} describe={words} />
      </Heading>
      <Paged live={live} what="leaks" empty={empty}>
        {(leaks) => leaks.map((leak) => <Leak key={leak.id} leak={leak} />)}
      </Paged>
    </>
  );
}

function Leak({ leak }: { readonly leak: LeakView }): VNode {
  return (
    <Panel title={LEAK_TITLES[leak.kind]} tools={leak.status === "open" && <LeakActions leak={leak} />}>
      <div class="part">
        <dl class="facts">
          <Fact name="Status">
            <Status of={leak.retrying ? "retrying" : leak.status} />
          </Fact>
          <Fact name="Key">
            <KeyLink value={leak.key} />
          </Fact>
          <Fact name="Workflow">
            <WorkflowLink id={leak.workflow} />
          </Fact>
          <Fact name="Task">
            <RunLink id={leak.run} task={leak.task} item={leak.item} />
          </Fact>
          <Fact name="Opened">
            <Time at={leak.createdAt} />
          </Fact>
          <Fact name="Last retried">{leak.retriedAt && <Time at={leak.retriedAt} />}</Fact>
          <Fact name="Resolved">{leak.resolvedAt && <Time at={leak.resolvedAt} />}</Fact>
          <Fact name="Resolved by">{leak.resolvedBy}</Fact>
        </dl>
      </div>
      <div class="part">
        <dl class="pairs">
          <Fact name="Last error">
            <pre class="error">{leak.error}</pre>
          </Fact>
          <WorkFacts of={leak} />
        </dl>
      </div>
    </Panel>
  );
}

export function LeakActions({ leak }: { readonly leak: LeakView }): ComponentChildren {
  const name = `${nameOf(leak)} in ${aboutRun(leak)}`;
  const params = { leak: leak.id };
  const retry = (fields: FormData): Promise<string> =>
    post("/leaks/{leak}/retry", { params, body: { latest: fields.has("latest") } }).then(() => "The retry has begun.");
  const resolve = (): Promise<string> => post("/leaks/{leak}/resolve", { params }).then(() => "The leak is resolved.");
  return (
    <>
      {/* Belay has no way left to stop a process that it has lost. */}
      {leak.kind !== "process" && !leak.retrying && (
        <Action label="Retry" icon="retry" question={`Retry the cleanup of ${name}?`} perform={retry}>
          <p>Belay tries again what it could not finish. The leak closes by itself if that works.</p>
          {!leak.isLatest && <LatestChoice>Otherwise the retry runs the older code that left this leak.</LatestChoice>}
        </Action>
      )}
      {!(leak.retrying && (leak.kind === "teardown" || leak.kind === "callback")) && (
        <Action label="Resolve" icon="tick" question={`Resolve the leak of ${name}?`} perform={resolve}>
          <p>This stops nothing. It records that you have checked that the work is gone, and closes the leak.</p>
        </Action>
      )}
    </>
  );
}
