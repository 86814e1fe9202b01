import type { ComponentChildren, VNode } from "preact";
import { useMemo, useRef, useState } from "preact/hooks";
import { plural } from "../data/format.ts";
import { refresh, useLive } from "../data/live.ts";
import { hrefOf } from "../data/route.ts";
import { Callout, Heading, Panel } from "../parts/layout.tsx";
import { Empty, Loaded } from "../parts/states.tsx";
import { toneOf } from "../parts/status.tsx";
import { type Story, storyReader } from "./load.ts";
import { flightsOf, idleDeliveriesOf, livesOf, momentsOf, subjectOf, type Thread } from "./moments.ts";
import { Row } from "./row.tsx";
import { Standing } from "./standing.tsx";

export function StoryPage({ value }: { readonly value: string }): ComponentChildren {
  const read = useMemo(() => storyReader(value), [value]);
  const depth = useRef(1);
  const live = useLive(value, () => read(depth.current));

  function deepen(): void {
    depth.current++;
    refresh();
  }

  return (
    <>
      <Heading title={value} trail={<a href={hrefOf(["keys"])}>Keys</a>} />
      <Loaded live={live} what="the key's story">
        {(story) =>
          story.deliveries.length + story.runs.length > 0 ? (
            <Timeline story={story} deepen={deepen} />
          ) : (
            <Empty icon="key" title="Nothing is known about this key">
              No stored delivery or run has it. A key must match in full, such as <code>my-org/web#42</code>.
            </Empty>
          )
        }
      </Loaded>
    </>
  );
}

/** The grid rows from one moment up to another. The first grid row is the heading. */
function rowsOf({ from, to }: Thread): string {
  return `${Math.min(from, to) + 2} / ${Math.max(from, to) + 2}`;
}

function Timeline({ story, deepen }: { readonly story: Story; readonly deepen: () => void }): VNode {
  const [showsIdle, setShowsIdle] = useState(false);
  const idle = idleDeliveriesOf(story);
  const moments = momentsOf({
    ...story,
    deliveries: story.deliveries.filter((delivery) => showsIdle || !idle.has(delivery)),
  });
  const flights = flightsOf(moments);
  const lives = livesOf(moments);
  const overtaken = flights.filter((flight) => flight.overtaken).length;
  const tools = (
    <>
      <span class="muted">
        {plural(story.deliveries.length, "delivery")} and {plural(story.runs.length, "run")}, oldest first
      </span>
      {idle.size > 0 && (
        <button type="button" onClick={() => setShowsIdle(!showsIdle)}>
          {showsIdle ? "Hide" : "Show"} {idle.size} that did nothing
        </button>
      )}
      {story.partial && (
        <button type="button" onClick={deepen}>
          Show earlier
        </button>
      )}
    </>
  );
  const grid = { "--rows": Math.max(1, moments.length), "--lanes": Math.max(0, ...lives.map(({ lane }) => lane + 1)) };
  return (
    <>
      {story.runs.length > 0 && <Standing runs={story.runs} />}
      {overtaken > 0 && (
        <Callout icon="swap" tone="warn">
          <strong>{overtaken === 1 ? "A delivery was" : `${overtaken} deliveries were`} overtaken.</strong> Where lines
          cross, one that was sent later arrived first. Belay goes by the sender's time, not by arrival.
        </Callout>
      )}
      <Panel title="Story" tools={tools}>
        <div class="story" style={grid}>
          <div class="legend-row" aria-hidden="true">
            <span>Time</span>
            <span>At the sender</span>
            <span>At Belay</span>
          </div>
          <i class="rails" />
          {flights.map((flight) => (
            <svg
              key={flight.id}
              class="flight"
              data-overtaken={flight.overtaken}
              style={{ gridRow: rowsOf(flight) }}
              viewBox="0 0 1 1"
              preserveAspectRatio="none"
              aria-hidden="true"
            >
              <path d={flight.from < flight.to ? "M0 0L1 1" : "M0 1L1 0"} />
            </svg>
          ))}
          {lives.map((life) => (
            <i
              key={life.id}
              class="life"
              data-of={life.run ? "run" : "resource"}
              data-tone={toneOf(life.run?.state ?? "kept")}
              data-open={life.isOpen}
              style={{ gridRow: rowsOf(life), "--lane": life.lane + 1 }}
            />
          ))}
          <ol>
            {moments.map((moment) => (
              <Row key={moment.id} moment={moment} lane={lives.find(({ id }) => id === subjectOf(moment))?.lane} />
            ))}
          </ol>
        </div>
      </Panel>
    </>
  );
}
