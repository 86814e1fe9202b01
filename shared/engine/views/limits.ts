import type { LimitView, Page, TicketView } from "../../model/api/views.ts";
import { findLimit, type LimitSpec } from "../../model/app/manifest.ts";
import { emptyLimit, isGranted, type Ticket } from "../../model/runs/limit.ts";
import { forAll } from "../for-all.ts";
import type { Ports } from "../ports.ts";
import { idIn } from "../store/indexes.ts";
import { LIMIT_LIST, limitPlace, readLine } from "../store/limits.ts";
import { read } from "../store/records.ts";
import { lightened, numberOf, type PageRequest, slicePage } from "./paging.ts";
import { iso } from "./times.ts";

const WAITING_SHOWN = 100;

/** The deployed limits in the app's order, then those that a deploy has removed and that runs still use. */
export async function listLimits(ports: Ports, request: PageRequest): Promise<Page<LimitView>> {
  const { manifest } = ports.deployed;
  const used = await ports.runs.query({ index: "list", partition: LIMIT_LIST, limit: 1_000 });
  const names = [...(manifest.limits ?? []).map(({ name }) => name), ...used.map(({ pk }) => idIn(pk))];
  const { items, cursor } = slicePage([...new Set(names)], request);
  const views = await forAll(items, (name) => limitView(ports, name, findLimit(manifest, name)));
  const page = lightened({ items: views, cursor }, (count) => (numberOf(request) ?? 0) + count);
  return {
    ...page,
    items: page.items.filter((view) => view.isDeployed || view.holders.length + view.waiting.length > 0),
  };
}

async function limitView(ports: Ports, name: string, deployed: LimitSpec | undefined): Promise<LimitView> {
  const [stored, ...lines] = await Promise.all([
    read(limitPlace(ports, name)),
    readLine(ports, name, "place", WAITING_SHOWN + 1),
    readLine(ports, name, "start", WAITING_SHOWN + 1),
  ]);
  const limit = stored?.value ?? emptyLimit({ name });
  const { max, rate } = deployed ?? limit.spec;
  const waiting = lines.flat().filter((ticket) => !isGranted(limit, ticket));
  return {
    name,
    max: max ?? null,
    starts: rate?.starts ?? null,
    perMs: rate?.perMs ?? null,
    isDeployed: deployed !== undefined,
    holders: limit.holders.map(ticketView),
    waiting: waiting
      .sort((a, b) => a.at - b.at)
      .slice(0, WAITING_SHOWN)
      .map(ticketView),
    waitingOmitted: waiting.length > WAITING_SHOWN,
  };
}

function ticketView({ run, workflow, key, task, item, at }: Ticket): TicketView {
  return { run, workflow, key: key ?? null, task, item: item ?? null, since: iso(at) };
}
