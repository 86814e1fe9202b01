import { findHeir, findWorkflow, type WorkflowSpec } from "../../model/app/manifest.ts";
import { BelayError } from "../../model/errors.ts";
import type { Header } from "../../model/runs/cancel.ts";
import type { Ports } from "../ports.ts";
import { readPauses } from "../store/pauses.ts";
import { readHeader } from "../store/runs.ts";

export function requireWorkflow(ports: Ports, id: string): WorkflowSpec {
  const { manifest } = ports.deployed;
  const workflow = findWorkflow(manifest, id);
  if (workflow) return workflow;
  const ids = manifest.workflows.map((known) => known.id).join(", ");
  throw new BelayError("not_found", `There is no workflow ${id}. The deployed ones are: ${ids || "none"}.`);
}

export async function requireHeader(ports: Ports, id: string): Promise<Header> {
  const isId = /^[0-9a-f]{20}$/.test(id);
  const header = isId ? await readHeader(ports, id) : undefined;
  if (header) return header;
  const why = isId ? "It may be past retention." : "A run's id is 20 lower-case hex digits.";
  throw new BelayError("not_found", `There is no run ${id}. ${why} List the runs to find its id.`);
}

export async function refuseIfPaused(ports: Ports, id: string): Promise<void> {
  if ((await readPauses(ports, [id])).size === 0) return;
  throw new BelayError("conflict", `Workflow ${id} is paused. Unpause it with: belay unpause ${id}`);
}

/** The deployed workflow that a run would move to, which may have been renamed. */
export function requireHeir(ports: Ports, id: string): WorkflowSpec {
  return findHeir(ports.deployed.manifest, id) ?? requireWorkflow(ports, id);
}
