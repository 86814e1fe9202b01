import type { ComponentChildren, VNode } from "preact";
import type { AttemptView, Progress, RunView, TaskView } from "../../../../shared/model/api/views.ts";
import type { Json } from "../../../../shared/model/json.ts";
import { CALLBACK } from "../../../../shared/model/runs/cell.ts";
import { taskHasEnded } from "../../../../shared/model/states.ts";
import { get } from "../data/api.ts";
import { formatSpan, words } from "../data/format.ts";
import { dataOf, PACE, useApi } from "../data/live.ts";
import { hrefWith, type Route } from "../data/route.ts";
import { endOfKeeping, kindOf } from "../graph/wording.ts";
import { WorkFacts } from "../parts/facts.tsx";
import { JsonTree } from "../parts/json-tree.tsx";
import { Fact, Panel, Part } from "../parts/layout.tsx";
import { nameOf, RunLink } from "../parts/links.tsx";
import { Empty, Loaded } from "../parts/states.tsx";
import { Status, StatusCallout } from "../parts/status.tsx";
import { LongText, None, Sentence, Time } from "../parts/text.tsx";
import { paramsOf, type Subject, TaskActions } from "./actions.tsx";
import { Items } from "./items.tsx";
import { Logs } from "./logs.tsx";
import { Value } from "./value.tsx";
import { AFTER_STOP, STOP_CAUSES, TASK_REASONS } from "./wording.ts";

type Queried = Pick<Route, "query">;

export function TaskPanel({ run, id, query }: Queried & { readonly run: RunView; readonly id: string }): VNode {
  const subject = { run, task: id };
  if (id === CALLBACK && run.callback) {
    // Attempts are numbered across a run's endings, each of which can have called a different callback.
    const earlier = run.earlier.find(({ callback }) => callback && callback.attempt >= Number(query.attempt));
    const callback = earlier?.callback ?? run.callback;
    return (
      <Panel title={callback.name} tools={<Status of={callback.state} />}>
        <Attempts subject={subject} attempts={run.callback.attempts} query={query} />
      </Panel>
    );
  }
  const task = run.tasks.find((candidate) => candidate.id === id);
  if (task === undefined) {
    return (
      <Panel title={id}>
        <Empty icon="flow" title="This run has no such task">
          Choose one in the graph.
        </Empty>
      </Panel>
    );
  }
  return task.abridged ? (
    <Unabridged subject={subject} task={task} query={query} />
  ) : (
    <Task subject={subject} task={task} query={query} />
  );
}

interface TaskProps extends Queried {
  readonly subject: Subject;
  readonly task: TaskView;
}

/** A huge run's answer leaves out some of each task, so this one is read by itself. */
function Unabridged({ subject, task, query }: TaskProps): VNode {
  const live = useApi("/runs/{run}/tasks/{task}", { params: paramsOf(subject) }, () => PACE.active);
  return <Task subject={subject} task={dataOf(live) ?? task} query={query} />;
}

function Task({ subject, task, query }: TaskProps): VNode {
  if (task.items !== null) return <FanOut subject={subject} task={task} query={query} />;
  return <Details subject={subject} kind={kindOf(task)} progress={task} query={query} />;
}

function FanOut({ subject, task, query }: TaskProps): VNode {
  const item = Number(query.item);
  if (Number.isInteger(item)) return <Item key={item} subject={{ ...subject, item }} task={task} query={query} />;
  return (
    <Details subject={subject} kind={`${kindOf(task)}, for each item`} progress={task} query={query}>
      <Items subject={subject} task={task} query={query} />
    </Details>
  );
}

function Item({ subject, task, query }: TaskProps): VNode {
  const live = useApi(
    "/runs/{run}/tasks/{task}/items",
    { params: paramsOf(subject), query: { from: subject.item, limit: 1 } },
    () => PACE.active,
  );
  return (
    <>
      <a href={hrefWith({ item: null, attempt: null })}>‹ All items of {task.id}</a>
      <Loaded live={live} what="the item">
        {({ items: [item] }) =>
          item ? (
            <Details subject={subject} kind={kindOf(task)} progress={item} query={query}>
              <Part title="Input">
                {item.inputOmitted ? (
                  <None>It is too large to list, or past retention.</None>
                ) : (
                  <JsonTree label="Input" value={item.input} />
                )}
              </Part>
            </Details>
          ) : (
            <Empty icon="flow" title="The list has no such item" />
          )
        }
      </Loaded>
    </>
  );
}

interface DetailsProps extends Queried {
  readonly subject: Subject;
  readonly kind: string;
  readonly progress: Progress;
  readonly children?: ComponentChildren;
}

function Details({ subject, kind, progress, query, children }: DetailsProps): VNode {
  const { error, waitingFor, reason, attempts } = progress;
  const keepForMs = subject.run.tasks.find(({ id }) => id === subject.task)?.keepForMs ?? 0;
  return (
    <Panel title={nameOf(subject)} tools={<TaskActions subject={subject} progress={progress} />}>
      <div class="part">
        <p class="summary">
          <Status of={progress.state} />
          <span class="muted">
            {[kind, formatSpan(progress), reason && TASK_REASONS[reason]].filter(Boolean).join(" · ")}
          </span>
        </p>
        {waitingFor && (
          <StatusCallout of="waiting">
            <Sentence text={waitingFor} />
          </StatusCallout>
        )}
        {progress.state === "kept" && (
          <StatusCallout of="kept">The resource stays up until {endOfKeeping(keepForMs)}.</StatusCallout>
        )}
        {error && <pre class="error">{error}</pre>}
      </div>
      <Value
        key={progress.endedAt}
        name="output"
        value={progress.output}
        omitted={progress.outputOmitted}
        id={JSON.stringify([paramsOf(subject), subject.item])}
        load={() => loadOutput(subject)}
      />
      {children}
      {attempts.length > 0 && (
        <Attempts
          subject={subject}
          attempts={attempts}
          query={query}
          shownAbove={progress}
          noun={children && subject.item === undefined ? "Making the list: attempt" : undefined}
        />
      )}
    </Panel>
  );
}

interface AttemptsProps extends Queried {
  readonly subject: Subject;
  readonly attempts: readonly AttemptView[];
  /** What the task itself shows, which its attempt need not repeat. */
  readonly shownAbove?: Progress;
  readonly noun?: string;
}

function Attempts({ subject, attempts, query, shownAbove, noun = "Attempt" }: AttemptsProps): VNode | null {
  const attempt = attempts.find(({ number }) => String(number) === query.attempt) ?? attempts.at(-1);
  if (attempt === undefined) return null;
  const { number, startedAt, endedAt, stop, error, reason, child, message, decision } = attempt;
  const others = attempts.length > 1 && (
    <nav class="joined" aria-label="Attempts">
      {attempts.map((other) => (
        <a
          key={other.number}
          class="button"
          href={hrefWith({ task: subject.task, attempt: other.number })}
          aria-label={`Attempt ${other.number}`}
          aria-current={other === attempt}
        >
          {other.number}
        </a>
      ))}
    </nav>
  );
  return (
    <>
      <Part title={`${noun} ${number}`} tools={others}>
        <dl class="pairs">
          <Fact name="State">
            <Status of={attempt.state} plain /> {attempt.leaked && <Status of="leaked" />}{" "}
            {reason && reason !== shownAbove?.reason && <span class="muted">{TASK_REASONS[reason]}</span>}
          </Fact>
          <Fact name="Child run">{child && <RunLink id={child} />}</Fact>
          <Fact name="Asks">
            {message && (
              <span class="message">
                <LongText text={message} />
              </span>
            )}
          </Fact>
          <Fact name="Decision">
            {decision && (
              <>
                {words(decision.verdict)} by {decision.by} at <Time at={decision.at} />
              </>
            )}
          </Fact>
          <Fact name="Note">{decision?.note && <span class="message">{decision.note}</span>}</Fact>
          <Fact name="Started">{startedAt && <Time at={startedAt} precise />}</Fact>
          <Fact name="Told to stop">
            {stop && (
              <>
                <Time at={stop.at} precise /> <span class="muted">because of {STOP_CAUSES[stop.cause]}</span>
              </>
            )}
          </Fact>
          <Fact name="Ended">{endedAt && <Time at={endedAt} precise />}</Fact>
          <Fact name="After the stop">{attempt.afterStop && AFTER_STOP[attempt.afterStop]}</Fact>
          <Fact name="Exit code">{attempt.exitCode}</Fact>
          <WorkFacts of={attempt} />
          <Fact name="Error">{error !== shownAbove?.error && error && <pre class="error">{error}</pre>}</Fact>
        </dl>
      </Part>
      <Logs key={number} subject={subject} attempt={number} ended={taskHasEnded(attempt.state)} />
    </>
  );
}

async function loadOutput(subject: Subject): Promise<Json> {
  const { output } = await get("/runs/{run}/tasks/{task}/output", {
    params: paramsOf(subject),
    query: { item: subject.item },
  });
  return output;
}
