/** Runs each minute. It makes up for lost hints, dead workers and lost ECS events, and sends hints for far timers. */

import { type Hint, MAX_HINT_DELAY_MS } from "../../model/runs/hints.ts";
import { PREFIX, QUEUE_NAMES, type QueueName } from "../../model/topology.ts";
import { forAll } from "../for-all.ts";
import { nextTurns } from "../github/serve.ts";
import type { Ports } from "../ports.ts";
import { forgetRemovedSchedules, tickCron } from "../runs/cron.ts";
import { serveLimit } from "../runs/serve-limit.ts";
import { cacheOf } from "../store/cache.ts";
import { dueBy, idIn } from "../store/indexes.ts";
import { LEAK_LISTS } from "../store/leaks.ts";
import { storeDeployed } from "../store/releases.ts";

/** With more hints than this waiting to be applied, a missing one is more likely late than lost. */
const BACKLOG = 1_000;

/** How many due items one sweep reads from each shard, and how many of the oldest it hints during a backlog. */
const PER_SHARD = 5_000;
const DURING_BACKLOG = 500;

/** `eager` is for queues that have lost everything, as at a local restart: it looks at once at all that is busy. */
export async function sweep(ports: Ports, { eager = false } = {}): Promise<void> {
  const chores = [
    (): Promise<void> => storeDeployed(ports),
    (): Promise<void> => hintWhatIsDue(ports, eager),
    (): Promise<void> => tickSchedules(ports),
    (): Promise<void> => applyDeployedLimits(ports),
    (): Promise<void> => countLeaks(ports),
    (): Promise<void> => hintTurnsAtGitHub(ports),
  ];
  await forAll(chores, (chore) => chore());
}

async function hintWhatIsDue(ports: Ports, eager: boolean): Promise<void> {
  const { timing, queues } = ports;
  const now = ports.clock.now();
  const horizon = now + (eager ? MAX_HINT_DELAY_MS : timing.sweepAhead);
  const tables = [ports.inbox, ports.runs];
  const due = (await forAll(tables, (table) => dueBy(table, horizon, PER_SHARD))).flat();
  if (due.length === 0) return;
  due.sort((a, b) => a.dueAt - b.dueAt);
  const age = now - (due[0]?.dueAt ?? now);
  if (age > 0) ports.telemetry.metric("due.oldest_age", age);

  const backlogs = new Map(await forAll(QUEUE_NAMES, async (queue) => [queue, await queues.backlog(queue)] as const));
  const backedUp = QUEUE_NAMES.filter((queue) => (backlogs.get(queue) ?? 0) > ports.caps[queue]);
  const chosen = (backlogs.get("apply") ?? 0) < BACKLOG ? due : due.slice(0, DURING_BACKLOG);
  // The second look comes when the leases of the processes that died have run out.
  const timesOf = (dueAt: number): number[] => (eager ? [now, now + timing.lease + timing.skew + 1] : [dueAt]);
  await queues.send(chosen.flatMap(({ pk, dueAt }) => timesOf(dueAt).flatMap((at) => hintFor(pk, at, backedUp))));
}

/** A kind of item that only a newer version knows gets no hint. It stays due, and so raises the alarm. */
function hintFor(pk: string, at: number, backedUp: readonly QueueName[]): Hint[] {
  const id = idIn(pk);
  if (pk.startsWith(PREFIX.delivery)) return [{ kind: "delivery", ref: id, at }];
  if (pk.startsWith(PREFIX.run)) return [{ kind: "run", run: id, resend: true, backedUp, at }];
  if (pk.startsWith(PREFIX.limit)) return [{ kind: "limit", name: id, at }];
  if (pk.startsWith(PREFIX.leak)) return [{ kind: "leak", id, at }];
  return pk.startsWith(PREFIX.attempt) ? [{ kind: "orphan", executorId: id, at }] : [];
}

async function tickSchedules(ports: Ports): Promise<void> {
  await forgetRemovedSchedules(ports);
  await forAll(ports.deployed.manifest.workflows, async (workflow) => {
    const at = workflow.cron && (await tickCron(ports, workflow, workflow.cron));
    if (at === undefined || at > ports.clock.now() + ports.timing.sweepAhead) return;
    await ports.queues.send([{ kind: "cron", workflow: workflow.id, at }]);
  });
}

async function hintTurnsAtGitHub(ports: Ports): Promise<void> {
  const near = (await nextTurns(ports)).filter(({ at }) => at <= ports.clock.now() + ports.timing.sweepAhead);
  if (near.length > 0) await ports.queues.send(near.map((turn) => ({ kind: "github", ...turn })));
}

const applied = cacheOf<unknown>(1);

/** A deploy can raise a limit that is full, and nothing else would look at it. Once for each release is enough. */
async function applyDeployedLimits(ports: Ports): Promise<void> {
  const { id, manifest } = ports.deployed;
  await applied(ports.runs, id, () => forAll(manifest.limits ?? [], ({ name }) => serveLimit(ports, name)));
}

/** Sent for as long as any leak is open, which keeps the alarm raised. A metric that is never sent is free. */
async function countLeaks(ports: Ports): Promise<void> {
  const open = await ports.runs.query({ index: "list", partition: LEAK_LISTS.open, limit: 1_000 });
  if (open.length > 0) ports.telemetry.metric("leaks.open", open.length);
}
