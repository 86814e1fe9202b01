import type { VNode } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { logsPathOf } from "../../../../shared/model/api/paths.ts";
import type { AttemptLogs } from "../../../../shared/model/api/views.ts";
import { formatClock } from "../data/format.ts";
import { dataOf, PACE, useApi } from "../data/live.ts";
import { Part, Scroller } from "../parts/layout.tsx";
import { Loaded } from "../parts/states.tsx";
import { CopyButton, LongText, More, None } from "../parts/text.tsx";
import { paramsOf, type Subject } from "./actions.tsx";

const STEP = 300;
const MOST_DRAWN = 4 * STEP;

// biome-ignore lint/suspicious/noControlCharactersInRegex: A terminal's colour codes begin with the escape character.
const COLOUR_CODES = /\u001b\[[\d;]*m/g;

interface LogsProps {
  readonly subject: Subject;
  readonly attempt: number;
  readonly ended: boolean;
}

export function Logs({ subject, attempt, ended }: LogsProps): VNode {
  const live = useApi(
    logsPathOf(subject.task),
    { params: paramsOf(subject), query: { attempt, item: subject.item } },
    () => (ended ? PACE.settled : PACE.active),
  );
  const lines = dataOf(live)?.items[0]?.lines ?? [];
  const asText = (): string => lines.map(({ at, text }) => `${at} ${text}`).join("\n");
  return (
    <Part title="Logs" tools={lines.length > 0 && <CopyButton what="logs" text={asText} />}>
      <Loaded live={live} what="logs">
        {() =>
          lines.length > 0 ? (
            <Lines lines={lines} />
          ) : (
            <None>{ended ? "This attempt wrote no logs." : "No logs yet."}</None>
          )
        }
      </Loaded>
    </Part>
  );
}

/** Follows the end until the reader scrolls away or selects something. Only then do the lines on show stay put. */
function Lines({ lines }: Pick<AttemptLogs, "lines">): VNode {
  const [{ from, to }, setRange] = useState({ from: Math.max(0, lines.length - STEP), to: lines.length });
  const list = useRef<HTMLOListElement>(null);
  const frame = list.current?.parentElement;
  // Measured before the new lines are drawn.
  const isFollowing =
    !frame || (frame.scrollHeight - frame.scrollTop - frame.clientHeight < 4 && getSelection()?.type !== "Range");
  const mustScroll = useRef(true);
  useLayoutEffect(() => {
    mustScroll.current = isFollowing;
    setRange(
      isFollowing
        ? { from: Math.max(from, lines.length - MOST_DRAWN), to: lines.length }
        : { from, to: Math.max(to, Math.min(lines.length, from + MOST_DRAWN)) },
    );
  }, [lines.length]);
  useLayoutEffect(() => {
    if (!mustScroll.current || to < lines.length) return;
    mustScroll.current = false;
    list.current?.parentElement?.scrollTo({ top: list.current.parentElement.scrollHeight });
  }, [to]);
  return (
    <Scroller label="Logs" kind="code logs">
      <More hidden={from} unit="earlier lines" onClick={() => setRange({ from: Math.max(0, from - STEP), to })} />
      <ol ref={list}>
        {lines.slice(from, to).map(({ at, level, text }, index) => (
          <li key={from + index} data-level={level}>
            <time dateTime={at}>{formatClock(at, true)}</time>
            <span>
              {level === "error" && <b>error </b>}
              <LongText text={text.replace(COLOUR_CODES, "")} />
            </span>
          </li>
        ))}
      </ol>
      <More
        hidden={lines.length - to}
        unit="later lines"
        onClick={() => setRange({ from, to: Math.min(lines.length, to + 3 * STEP) })}
      />
    </Scroller>
  );
}
