import type { VNode } from "preact";
import { canUpgrade } from "../../../../shared/model/api/summaries.ts";
import type { RunSummary } from "../../../../shared/model/api/views.ts";
import { runHasEnded } from "../../../../shared/model/states.ts";
import { post } from "../data/api.ts";
import { NoteField, noteOf } from "../parts/action.tsx";
import { aboutRun } from "../parts/links.tsx";
import { BulkAction, type Selection } from "../parts/selection.tsx";
import { LatestChoice } from "./rerun.tsx";

/** None of these offers to force, so none can undo a later cancel, as by deploying a closed pull request again. */
export function BulkRunActions({ selection }: { readonly selection: Selection<RunSummary> }): VNode {
  const shared = { selection, noun: "run", nameOf: (run: RunSummary) => `${aboutRun(run)} (${run.id})` };
  // Newest first, so that a retry gives a key to its latest failed run, and a cancel does not let a queued run start.
  const runs = selection.items.toSorted((a, b) => b.createdAt.localeCompare(a.createdAt));
  return (
    <>
      <BulkAction
        {...shared}
        verb="Retry"
        icon="retry"
        items={runs.filter(({ state }) => state === "failed")}
        perform={({ id, state }, fields) =>
          post("/runs/{run}/retry", { params: { run: id }, body: { latest: fields.has("latest"), onlyIf: { state } } })
        }
      >
        <p>Each runs its failed tasks and items again, with what follows them and any setup that was torn down.</p>
        <LatestChoice>Otherwise each runs the code of its own release.</LatestChoice>
      </BulkAction>
      <BulkAction
        {...shared}
        verb="Upgrade"
        icon="swap"
        items={runs.filter(canUpgrade)}
        perform={({ id, release }) =>
          post("/runs/{run}/upgrade", { params: { run: id }, body: { onlyIf: { release } } })
        }
      >
        <p>Each moves to the deployed code. Nothing is stopped or repeated.</p>
      </BulkAction>
      <BulkAction
        {...shared}
        verb="Cancel"
        icon="ban"
        kind="danger"
        items={runs.filter(({ state }) => !runHasEnded(state) && state !== "cancelling")}
        perform={({ id, state }, fields) =>
          post("/runs/{run}/cancel", { params: { run: id }, body: { note: noteOf(fields), onlyIf: { state } } })
        }
      >
        <p>Active tasks are stopped and the rest are skipped. Teardowns then run to their end.</p>
        <NoteField />
      </BulkAction>
    </>
  );
}
