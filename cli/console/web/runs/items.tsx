import type { VNode } from "preact";
import type { ItemView, TaskView } from "../../../../shared/model/api/views.ts";
import { TASK_STATES, type TaskState, taskHasEnded } from "../../../../shared/model/states.ts";
import { formatNumber, formatSpan, plural, words } from "../data/format.ts";
import { PACE, useApi } from "../data/live.ts";
import { hrefWith, type Route } from "../data/route.ts";
import { SelectFilter } from "../parts/filters.tsx";
import { Part, Table } from "../parts/layout.tsx";
import { nameOf } from "../parts/links.tsx";
import { Paged } from "../parts/paged.tsx";
import { Status } from "../parts/status.tsx";
import { Name, None, Sentence } from "../parts/text.tsx";
import { paramsOf, type Subject } from "./actions.tsx";

interface ItemsProps extends Pick<Route, "query"> {
  readonly subject: Subject;
  readonly task: TaskView;
}

export function Items({ subject, task, query: { state, cursor } }: ItemsProps): VNode {
  const pace = (): number => (taskHasEnded(task.state) ? PACE.settled : PACE.active);
  // The API refuses a state that it does not know, and the page shows why.
  const live = useApi(
    "/runs/{run}/tasks/{task}/items",
    { params: paramsOf(subject), query: { state: state as TaskState | undefined, cursor, limit: 10 } },
    pace,
  );
  const counts = new Map(Object.entries(task.items?.counts ?? {}));
  const filter = (
    <SelectFilter
      label="Item state"
      name="state"
      value={state}
      options={TASK_STATES.filter((option) => counts.get(option))}
      all="All states"
      describe={(option) => `${words(option)} (${formatNumber(counts.get(option) ?? 0)})`}
    />
  );
  return (
    <Part title={plural(task.items?.total ?? 0, "item")} tools={filter}>
      <Paged live={live} what="items" empty={<None>No item to show.</None>} labels={["First", "Next"]}>
        {(items) => (
          <Table label="Items" columns={["Item", "Input", "State", "Duration", "Result"]}>
            {items.map((item) => (
              <Row key={item.index} subject={{ ...subject, item: item.index }} item={item} />
            ))}
          </Table>
        )}
      </Paged>
    </Part>
  );
}

function Row({ subject, item }: { readonly subject: Subject; readonly item: ItemView }): VNode {
  const result = item.error ?? (item.output === null ? "" : JSON.stringify(item.output));
  return (
    <tr>
      <th scope="row">
        <a href={hrefWith({ task: subject.task, item: item.index, attempt: null })}>
          <Name text={nameOf(subject)} />
        </a>
      </th>
      <td>{!item.inputOmitted && <code class="clip brief">{JSON.stringify(item.input).slice(0, 200)}</code>}</td>
      <td>
        <Status of={item.state} plain />
      </td>
      <td class="muted">{formatSpan(item)}</td>
      <td class="fill muted">{item.waitingFor ? <Sentence text={item.waitingFor} /> : result.slice(0, 200)}</td>
    </tr>
  );
}
