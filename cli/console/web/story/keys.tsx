import type { ComponentChildren } from "preact";
import { eventName } from "../../../../shared/model/api/summaries.ts";
import type { DeliverySummary, RunSummary } from "../../../../shared/model/api/views.ts";
import { collect } from "../data/api.ts";
import { useLive } from "../data/live.ts";
import { KeyFilter } from "../parts/filters.tsx";
import { Heading, Panel, Table } from "../parts/layout.tsx";
import { DeliveryAnchor, KeyLink, RunLink, WorkflowLink } from "../parts/links.tsx";
import { Empty, Loaded } from "../parts/states.tsx";
import { Status } from "../parts/status.tsx";
import { None, Time } from "../parts/text.tsx";

interface RecentKey {
  readonly key: string;
  readonly at: string;
  readonly delivery: DeliverySummary | undefined;
  readonly run: RunSummary | undefined;
}

/** The API has no list of keys, so these come from the latest deliveries and runs. */
async function recentKeys(): Promise<RecentKey[]> {
  const [deliveries, runs] = await Promise.all([collect("/deliveries", {}, 100), collect("/runs", {}, 50)]);
  const keys = new Set([...deliveries.items, ...runs.items].flatMap(({ key }) => key ?? []));
  return [...keys]
    .map((key) => {
      const delivery = deliveries.items.find((candidate) => candidate.key === key);
      const run = runs.items.find((candidate) => candidate.key === key);
      const [received, created] = [delivery?.receivedAt ?? "", run?.createdAt ?? ""];
      return { key, delivery, run, at: received.localeCompare(created) > 0 ? received : created };
    })
    .sort((a, b) => b.at.localeCompare(a.at));
}

export function KeysPage(): ComponentChildren {
  const live = useLive("keys", recentKeys);
  return (
    <>
      <Heading title="Keys" lead="A key is what deliveries and runs are about. Its story puts them on one timeline.">
        <KeyFilter action="Show story" />
      </Heading>
      <Panel title="Recent keys">
        <Loaded live={live} what="keys">
          {(keys) =>
            keys.length === 0 ? (
              <Empty icon="key" title="No keys yet">
                A delivery about a pull request, a branch or a customer brings one.
              </Empty>
            ) : (
              <Table label="Recent keys" columns={["Key", "Last seen", "Latest delivery", "Latest run", "Workflow"]}>
                {keys.map(({ key, at, delivery, run }) => (
                  <tr key={key}>
                    <th scope="row">
                      <KeyLink value={key} />
                    </th>
                    <td class="muted">
                      <Time at={at} />
                    </td>
                    <td class="plain">
                      {delivery ? (
                        <DeliveryAnchor to={delivery}>{eventName(delivery)}</DeliveryAnchor>
                      ) : (
                        <None>None lately</None>
                      )}
                    </td>
                    <td>
                      {run ? (
                        <span class="summary">
                          <RunLink id={run.id} /> <Status of={run.state} />
                        </span>
                      ) : (
                        <None>None lately</None>
                      )}
                    </td>
                    <td class="plain">{run && <WorkflowLink id={run.workflow} />}</td>
                  </tr>
                ))}
              </Table>
            )
          }
        </Loaded>
      </Panel>
    </>
  );
}
