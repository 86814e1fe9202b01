import type { ComponentChildren, TargetedKeyboardEvent, VNode } from "preact";
import { useMemo } from "preact/hooks";
import type { TaskView, WorkflowTaskView } from "../../../../shared/model/api/views.ts";
import { formatNumber, formatSpan, plural } from "../data/format.ts";
import { Panel } from "../parts/layout.tsx";
import { Empty } from "../parts/states.tsx";
import { type Counts, listCounts, StateCounts, Status, toneOf } from "../parts/status.tsx";
import { BOX_WIDTH, draw, type PlacedBox } from "./layout.ts";
import { type Box, parentsOf, partAround, shapesOf } from "./shapes.ts";
import { useViewport } from "./viewport.ts";
import { kindOf, RULES } from "./wording.ts";

type GraphTask = TaskView | WorkflowTaskView;

/** A larger graph is one stop of the Tab key, or it would stand between a keyboard and the rest of the page. */
const MOST_TAB_STOPS = 12;

/** By state: a fan-out's items, or the tasks of a group. */
function countsOf(tasks: readonly GraphTask[]): Counts | undefined {
  const live = tasks.filter((task) => "state" in task);
  if (live.length <= 1) return live[0]?.items?.total ? live[0].items.counts : undefined;
  const counts: Counts = {};
  for (const { state } of live) counts[state] = (counts[state] ?? 0) + 1;
  return counts;
}

interface GraphProps {
  readonly tasks: readonly GraphTask[];
  readonly selected: string | undefined;
  /** Where a box leads. */
  readonly hrefOf: (task: string) => string;
}

export function TaskGraph(props: GraphProps): VNode {
  if (props.tasks.length > 0) return <Canvas {...props} />;
  return (
    <Panel title="Graph">
      <Empty icon="flow" title="No tasks">
        This workflow defines none.
      </Empty>
    </Panel>
  );
}

function Canvas({ tasks, selected, hrefOf }: GraphProps): VNode {
  const byId = new Map(tasks.map((task) => [task.id, task]));
  const tasksIn = (box: Box): GraphTask[] => box.tasks.flatMap((id) => byId.get(id) ?? []);

  // Each update brings new objects. Only a new shape is worth a new layout.
  const shape = JSON.stringify(tasks.map((task) => [task.id, task.after, task.teardownOf]));
  const whole = useMemo(() => shapesOf(tasks), [shape]);
  const part = useMemo(() => partAround(whole, selected), [whole, selected]);
  // There is room for two states from the start, so that boxes keep still while counts change.
  const heightOf = (box: Box): number => {
    const counts = countsOf(tasksIn(box));
    return counts === undefined ? 56 : 70 + 19 * Math.max(2, listCounts(counts).length);
  };
  const drawing = useMemo(() => draw(part, heightOf), [part, part.boxes.map(heightOf).join()]);

  const current = drawing.boxes.find((box) => box.tasks.includes(selected ?? ""));
  const { frame, zoom, zoomBy, fit } = useViewport(drawing, current);
  const drawn = part.boxes.reduce((sum, box) => sum + box.tasks.length, 0);
  const tools = (
    <>
      <span class="muted">
        {part === whole
          ? plural(tasks.length, "task")
          : `The ${formatNumber(drawn)} of ${plural(tasks.length, "task")} nearest the selected one`}
      </span>
      <span class="joined">
        <button type="button" aria-label="Zoom out" onClick={() => zoomBy(0.8)}>
          −
        </button>
        <button type="button" onClick={fit}>
          Fit
        </button>
        <button type="button" aria-label="Zoom in" onClick={() => zoomBy(1.25)}>
          +
        </button>
      </span>
    </>
  );
  return (
    <Panel title="Graph" tools={tools}>
      <div class="graph" ref={frame}>
        <div class="canvas" style={{ width: `${drawing.width}px`, height: `${drawing.height}px`, zoom }}>
          <svg aria-hidden="true">
            {drawing.lines.map(({ from, to, teardown, path }) => (
              <path
                key={`${from} ${to}`}
                d={path}
                data-teardown={teardown}
                data-near={[from, to].includes(current?.id ?? "")}
              />
            ))}
          </svg>
          {drawing.boxes.map((box) => (
            <Node
              key={box.id}
              box={box}
              tasks={tasksIn(box)}
              hrefOf={hrefOf}
              current={box === current}
              outOfTabOrder={drawing.boxes.length > MOST_TAB_STOPS && box !== (current ?? drawing.boxes[0])}
            />
          ))}
        </div>
      </div>
    </Panel>
  );
}

interface NodeProps {
  readonly box: PlacedBox;
  readonly tasks: readonly GraphTask[];
  readonly hrefOf: GraphProps["hrefOf"];
  readonly current: boolean;
  /** The arrow keys still reach it. */
  readonly outOfTabOrder: boolean;
}

function moveFocus(event: TargetedKeyboardEvent<HTMLElement>): void {
  const { nextElementSibling, previousElementSibling } = event.currentTarget;
  const next = { ArrowRight: nextElementSibling, ArrowLeft: previousElementSibling }[event.key];
  if (event.altKey || event.metaKey || !(next instanceof HTMLElement)) return;
  event.preventDefault();
  next.focus();
}

function Node({ box, tasks, hrefOf, current, outOfTabOrder }: NodeProps): VNode | null {
  const [task] = tasks;
  if (task === undefined) return null;
  const counts = countsOf(tasks);
  const parents = parentsOf(task);
  return (
    <a
      class={tasks.length > 1 || counts ? "node stacked" : "node"}
      href={hrefOf((tasks.find((member) => "state" in member && member.state === "failed") ?? task).id)}
      tabIndex={outOfTabOrder ? -1 : undefined}
      onKeyDown={moveFocus}
      title={parents.length === 0 ? task.id : `${task.id}, after ${parents.slice(0, 10).join(", ")}`}
      aria-current={current}
      data-tone={tasks.length === 1 && "state" in task ? toneOf(task.state) : "quiet"}
      style={{ left: `${box.left}px`, top: `${box.top}px`, width: `${BOX_WIDTH}px`, height: `${box.height}px` }}
    >
      <span class="line">
        <strong>{task.id}</strong> <small>{kindOf(task)}</small>
      </span>
      <span class="line">{tasks.length > 1 ? `and ${formatNumber(tasks.length - 1)} like it` : summaryOf(task)}</span>
      {counts && <StateCounts counts={counts} />}
    </a>
  );
}

function summaryOf(task: GraphTask): ComponentChildren {
  if ("state" in task) {
    return (
      <>
        <Status of={task.state} plain />{" "}
        <small>{task.items ? plural(task.items.total, "item") : formatSpan(task)}</small>
      </>
    );
  }
  const traits = [
    task.teardownOf !== null && `of ${task.teardownOf}`,
    task.each && "for each item",
    task.cancelOn.length > 0 && "can be cancelled alone",
    task.teardownOf === null && task.after.length > 0 && RULES[task.rule],
  ];
  return <span class="clip">{traits.find(Boolean) ?? "starts first"}</span>;
}
