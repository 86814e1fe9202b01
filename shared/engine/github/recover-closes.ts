/** G13: reads the state of each pull request that has an unended run or a resource, and stores any close that is missing. */
import { findHeir, type WorkflowSpec } from "../../model/app/manifest.ts";
import { valueAt } from "../../model/deliveries/paths.ts";
import { MAX_SENDER_LEAD_MS } from "../../model/deliveries/position.ts";
import { closedAtOf, recoveredIdOf } from "../../model/deliveries/recovery.ts";
import { cancelConditions, matchesEvent } from "../../model/deliveries/routing.ts";
import { type Description, describeDelivery, headersOf } from "../../model/deliveries/sources/describe.ts";
import { textAt } from "../../model/deliveries/sources/fields.ts";
import type { Pull, Round } from "../../model/github/contact.ts";
import { rowsOf } from "../../model/github/reply.ts";
import { nameOf } from "../../model/github/subject.ts";
import type { Json, JsonObject } from "../../model/json.ts";
import { waitsFor } from "../../model/runs/kinds.ts";
import { keysFor } from "../deliveries/delivery-keys.ts";
import { receiveDelivery } from "../deliveries/receive-delivery.ts";
import { forAll } from "../for-all.ts";
import type { Item } from "../ports.ts";
import { readBlob } from "../store/blobs.ts";
import { Unreadable } from "../store/codec.ts";
import { readKeyEntries } from "../store/deliveries.ts";
import { readSubject } from "../store/github-access.ts";
import { idIn, listShards, newestFirst } from "../store/indexes.ts";
import { decode } from "../store/records.ts";
import { loadWorkflow } from "../store/releases.ts";
import { RUN_LISTS, readHeader } from "../store/runs.ts";
import { RESOURCE_LISTS, SLOT } from "../store/slots.ts";
import { Setback, type Turn } from "./turn.ts";

/** One page of a repository's open pull requests is read for every this many that would each need a request. */
const WORTH_A_PAGE = 5;

const READS_IN_A_TURN = 10;

/** A close that is not in this many slices of its key's deliveries counts as lost: storing it twice is the smaller harm. */
const SLICES_TO_SEARCH = 10;

/** Takes the next slice of the unended runs or of the resources, and gives the pull requests that need a look. */
export async function listPulls(turn: Turn, round: Round): Promise<Round> {
  const { runs, timing } = turn.ports;
  const isRuns = round.stage === "runs";
  const partitions = listShards(isRuns ? RUN_LISTS.state("open") : RESOURCE_LISTS.all);
  const entries = await newestFirst(runs, { index: "list", partitions, before: round.before, limit: timing.slice });
  const found = await forAll(entries, (entry) =>
    pullOf(turn, entry, isRuns).catch((error: unknown) => {
      // One run that cannot be read must not hide the closes of all the others.
      if (!(error instanceof Unreadable)) turn.ports.telemetry.warn("Could not tell a run's pull request.", error);
      return [];
    }),
  );
  const byRepository = new Map<string, Map<number, Pull>>();
  for (const pull of found.flat()) {
    const name = JSON.stringify(pull.repository);
    byRepository.set(name, (byRepository.get(name) ?? new Map()).set(pull.number, pull));
  }
  for (const pulls of byRepository.values()) await leaveOutOpen(turn, pulls);
  const toRead = [...byRepository.values()].flatMap((pulls) => [...pulls.values()]);
  if (entries.length === timing.slice) return { ...round, toRead, before: String(entries.at(-1)?.listAt) };
  return { ...round, toRead, before: undefined, stage: isRuns ? "resources" : "done" };
}

async function pullOf({ ports, source }: Turn, { pk, sk }: Item, isRun: boolean): Promise<Pull[]> {
  const slot = isRun ? undefined : await ports.runs.get({ pk, sk });
  const id = isRun ? idIn(pk) : slot && decode(SLOT, slot).value.resource?.owner.id;
  const run = id === undefined ? undefined : (await readHeader(ports, id))?.run;
  if (run?.key === undefined) return [];
  const hearsCloses = (workflow: WorkflowSpec | undefined): boolean => {
    const conditions = workflow ? [...cancelConditions(workflow), ...workflow.tasks.flatMap(waitsFor)] : [];
    return matchesEvent(conditions, { webhook: source.name, event: "pull_request" });
  };
  const deployed = findHeir(ports.deployed.manifest, run.workflow);
  if (!hearsCloses(deployed) && !hearsCloses((await loadWorkflow(ports, run)).workflow)) return [];
  const subject = await readSubject(ports, run, source.name);
  return subject?.pull === undefined ? [] : [{ repository: subject.repository, number: subject.pull }];
}

/** A list can only show that a pull request is open. One that it lacks is still read by itself. */
async function leaveOutOpen(turn: Turn, pulls: Map<number, Pull>): Promise<void> {
  const repository = [...pulls.values()][0]?.repository;
  let page: JsonObject | undefined = {};
  for (let pages = 1; page && turn.mayGoOn && pages * WORTH_A_PAGE <= pulls.size; pages++) {
    const params: JsonObject = { state: "open", per_page: 100, ...page };
    const answer = await turn.ask({ route: "GET /repos/{owner}/{repo}/pulls", repository, params }).catch((error) => {
      if (error instanceof Setback) return undefined;
      throw error;
    });
    for (const { number } of rowsOf(answer?.data)) {
      if (pulls.delete(Number(number)) && repository)
        turn.note(reading({ repository, number: Number(number) }), undefined);
    }
    page = answer?.next;
  }
}

const reading = ({ repository, number }: Pull): string => `reading ${nameOf(repository)}#${number}`;

/** An error proves nothing, so that pull request is left as it is until the next round. */
export async function readPulls(turn: Turn, round: Round): Promise<Round> {
  let done = 0;
  for (const pull of round.toRead.slice(0, READS_IN_A_TURN)) {
    const result = await turn.attempt(reading(pull), () => readPull(turn, pull));
    if (!(result instanceof Setback && result.trouble.kind === "throttled")) done++;
    if (!turn.mayGoOn) break;
  }
  return { ...round, toRead: round.toRead.slice(done) };
}

async function readPull(turn: Turn, { repository, number }: Pull): Promise<void> {
  const route = "GET /repos/{owner}/{repo}/pulls/{pull_number}";
  const { data } = await turn.ask({ route, repository, params: { pull_number: number } });
  if (repository.id !== undefined && valueAt(data, "base.repo.id") !== repository.id) {
    throw Setback.refusal(`Another repository now has the name ${nameOf(repository)}.`);
  }
  if (valueAt(data, "state") !== "closed") return;
  const close = closeOf(turn, data, number);
  if (!(await isOnRecord(turn, close))) await receiveDelivery(turn.ports, close, "recovered");
}

/** The delivery as GitHub would have sent it, but for its `sender`, which the pull request does not name. */
function closeOf({ source }: Turn, pull: Json, number: number): Description {
  const payload = { action: "closed", number, pull_request: pull, repository: valueAt(pull, "base.repo") ?? null };
  const event = "pull_request";
  const id = recoveredIdOf({ event, payload });
  if (id === undefined) throw Setback.refusal("GitHub shows it as closed, with no time.");
  const headers = headersOf({ "x-github-event": event, "x-github-delivery": id });
  const described = describeDelivery(source, { headers, body: Buffer.from(JSON.stringify(payload)) });
  return { ...described, sentAt: closedAtOf(payload) };
}

async function isOnRecord({ ports }: Turn, close: Description): Promise<boolean> {
  const { key } = await keysFor(ports, close);
  // With no key it could cancel nothing.
  if (key === undefined) return true;
  const closedAt = close.sentAt ?? 0;
  const range = { since: closedAt - MAX_SENDER_LEAD_MS, limit: ports.timing.slice };
  let after: string | undefined;
  for (let slices = 0; slices < SLICES_TO_SEARCH; slices++) {
    const { values, last } = await readKeyEntries(ports, close.webhook, key, { ...range, after });
    for (const { event, position, payload } of values) {
      if (event !== close.event || (position.sentAt ?? position.receivedAt) < closedAt) continue;
      if (textAt(await readBlob(ports.inbox, payload), "action") === "closed") return true;
    }
    after = last;
    if (after === undefined) break;
  }
  return false;
}
