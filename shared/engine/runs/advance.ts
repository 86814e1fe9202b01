/** Advances a run, one step after another. Whoever has just changed something calls it at once, with no hint between. */

import type { Header } from "../../model/runs/cancel.ts";
import type { Ports } from "../ports.ts";
import { sendHints } from "../send-hints.ts";
import { readHeader } from "../store/runs.ts";
import { type AdvanceOptions, type Step, step } from "./step.ts";

/** Past either bound, the rest is left to a hint. One later swap then folds many results. */
const MAX_STEPS = 25;
const MAX_LOSSES = 2;

export async function advance(ports: Ports, start: Header, first: AdvanceOptions = {}): Promise<void> {
  let header: Header | undefined = start;
  let options = first;
  for (let steps = 0, losses = 0; steps < MAX_STEPS && losses < MAX_LOSSES; steps++) {
    const result: Step = await step(ports, header, options);
    if (result.kind === "idle") return;
    if (result.kind === "lost") losses++;
    if (result.kind === "swapped") {
      if (!result.more) return;
      options = {};
    }
    header = result.header;
    if (!header) return;
  }
  await sendHints(ports, [
    { kind: "run", run: start.run.id, resend: options.resend, backedUp: options.backedUp, from: options.from },
  ]);
}

export async function advanceById(ports: Ports, id: string, options: AdvanceOptions): Promise<void> {
  const header = await readHeader(ports, id);
  if (header) await advance(ports, header, options);
}

/** For a caller whose own write is done and has made the run due: a failure here must not undo or repeat that. */
export async function advanceOrHint(ports: Ports, header: Header): Promise<void> {
  await advance(ports, header).catch((error: unknown) => {
    ports.telemetry.warn(`Could not advance run ${header.run.id}.`, error);
    return sendHints(ports, [{ kind: "run", run: header.run.id, resend: true }]);
  });
}
