/** How a run's header and its mail are stored. */

import { CONCURRENCIES } from "../../model/app/manifest.ts";
import type { Mail } from "../../model/runs/cancel.ts";
import { CELL_STATES, type Cell, INSTRUCTIONS, NEEDS } from "../../model/runs/cell.ts";
import { cellsWhere, OWNERSHIP_STAGES, PHASES, type Run } from "../../model/runs/run.ts";
import { CANCEL_CAUSES, ENDED_RUN_STATES, RUN_REASONS } from "../../model/states.ts";
import { type Codec, fromText, known, toText } from "./codec.ts";
import { formatFor } from "./keys.ts";

/** A cell's `instruction` is stored as `order`. */
type PackedCell = Omit<Cell, "instruction"> & { readonly order?: Cell["instruction"] };

/** Neighbours that are alike, as `[how many, cell]`. It keeps a header small whatever its graph's size. */
type PackedCells = readonly (readonly [number, PackedCell])[];

interface PackedRun extends Omit<Run, "tasks" | "items"> {
  readonly ids: readonly string[];
  readonly cells: PackedCells;
  readonly items: readonly (readonly [string, PackedCells])[];
}

/** A cell never changes, and a worker that goes from task to task packs the same ones at each step. */
const texts = new WeakMap<Cell, string>();

function textOf(cell: Cell): string {
  const cached = texts.get(cell);
  if (cached !== undefined) return cached;
  const text = JSON.stringify(cell);
  texts.set(cell, text);
  return text;
}

function packCells(cells: Iterable<Cell>): PackedCells {
  const stretches: [number, Cell][] = [];
  let previous: Cell | undefined;
  for (const cell of cells) {
    const last = stretches.at(-1);
    if (last && (cell === previous || textOf(cell) === textOf(last[1]))) last[0]++;
    else stretches.push([1, cell]);
    previous = cell;
  }
  return stretches.map(([length, { instruction, ...cell }]) => [length, { ...cell, order: instruction }]);
}

function unpackCells(stretches: PackedCells): Cell[] {
  // Every item of a fan-out reads the header, so the list is made at its full length and not grown cell by cell.
  const cells = new Array<Cell>(stretches.reduce((total, [length]) => total + length, 0));
  let from = 0;
  for (const [length, { order, ...rest }] of stretches) {
    cells.fill(order ? { ...rest, instruction: order } : rest, from, from + length);
    from += length;
  }
  return cells;
}

export const RUN: Codec<Run> = {
  name: "run",
  formatOf(run) {
    // Readers of format 1 would give a cleared wait the delivery that it has spent, and would run a claimed attempt again.
    const hasNewCells = cellsWhere(run, ({ spent, claim }) => (spent ?? claim) !== undefined).length > 0;
    return hasNewCells || run.reportsTo || run.keeps !== undefined || run.places || run.parent
      ? 2
      : formatFor(run.position);
  },
  check({ phase, resource, concurrency, stop, outcome, cells, items }: PackedRun) {
    known("phase", phase, PHASES);
    known("stage", resource?.stage, OWNERSHIP_STAGES);
    known("concurrency", concurrency, CONCURRENCIES);
    known("reason", stop?.reason, RUN_REASONS);
    known("state", outcome?.state, ENDED_RUN_STATES);
    for (const [, cell] of [...cells, ...items.flatMap(([, stretches]) => stretches)]) {
      known("task state", cell.state, CELL_STATES);
      known("instruction", cell.order, INSTRUCTIONS);
      known("need", cell.needs, NEEDS);
    }
  },
  pack({ tasks, items, ...rest }): PackedRun {
    const fanOuts = [...items].map(([id, cells]) => [id, packCells(cells)] as const);
    return { ...rest, ids: [...tasks.keys()], cells: packCells(tasks.values()), items: fanOuts };
  },
  unpack({ ids, cells, items, ...rest }: PackedRun) {
    const tasks = new Map(unpackCells(cells).map((cell, index) => [ids[index] as string, cell]));
    return { ...rest, tasks, items: new Map(items.map(([id, stretches]) => [id, unpackCells(stretches)])) };
  },
};

/** The format in which each kind of mail first appeared. */
const MAIL_FORMATS: Readonly<Record<Mail["kind"], number>> = { cancel: 1, wake: 1, grant: 2, review: 2, decision: 2 };

const MAIL: Codec<Mail> = {
  name: "run's mail",
  formatOf: ({ kind }) => MAIL_FORMATS[kind],
  check(mail: Mail) {
    known("kind", mail.kind, Object.keys(MAIL_FORMATS));
    if (mail.kind === "cancel") known("cause", mail.cause, CANCEL_CAUSES);
  },
};

/**
 * Mail is appended without rewriting the header, so each piece has a format of its own. Format 1 is bare JSON, and
 * any later one starts with its number and a colon. Readers of format 1 would take unknown JSON for a cancel, but
 * they fail on text that is not JSON.
 */
export function encodeMail(mail: Mail): { readonly format: number; readonly text: string } {
  const { format, text } = toText(MAIL, mail);
  return { format, text: format === 1 ? text : `${format}:${text}` };
}

export function decodeMail(text: string): Mail {
  const [prefix = "", format = 1] = /^(\d+):/.exec(text) ?? [];
  return fromText(MAIL, Number(format), () => text.slice(prefix.length));
}
