/** What senders and operators do to the system, at random and close together. */

import { cancelRun } from "../../shared/engine/commands/cancel-run.ts";
import { decide } from "../../shared/engine/commands/decide.ts";
import { dropResource } from "../../shared/engine/commands/drop-resource.ts";
import { clearTask, markTask, retryRun } from "../../shared/engine/commands/edit-run.ts";
import { resolveLeakByHand, retryLeak } from "../../shared/engine/commands/leaks.ts";
import { replay } from "../../shared/engine/commands/replay.ts";
import { startRun } from "../../shared/engine/commands/start-run.ts";
import { upgradeRun } from "../../shared/engine/commands/upgrade-run.ts";
import { receiveDelivery } from "../../shared/engine/deliveries/receive-delivery.ts";
import type { Ports } from "../../shared/engine/ports.ts";
import type { WorkflowSpec } from "../../shared/model/app/manifest.ts";
import { isOfCleanup, type Leak } from "../../shared/model/runs/leak.ts";
import { runHasEnded, taskHasEnded } from "../../shared/model/states.ts";
import type { Audit } from "./audit.ts";
import type { Evidence } from "./check-starts.ts";
import { MAX_SKEW_MS } from "./faults.ts";
import type { SimulatedGitHub } from "./github.ts";
import { type Command, type Delivery, type ManualStart, NEVER, type Request, type SeenRun } from "./history.ts";
import { type Invocation, MAX_LATE_LANDING } from "./invocation.ts";
import { isLoad, LONG_HISTORY } from "./loads.ts";
import { changesWithDeploy, hasOwnKeys } from "./naming.ts";
import type { Answer, Platform } from "./platform.ts";
import { keptIn } from "./scope.ts";
import { Sender } from "./sender.ts";
import type { Situation } from "./situations.ts";
import { DAY, MINUTE, SECOND } from "./timing.ts";
import { type EventName, isCalled, isKeeping, KEYS, nextRelease, type Theme } from "./workflows.ts";

const ACTOR = "operator";

/** By this long after its leak, no frozen function or slow request can still start an attempt's work. */
const LAST_LATE_START = 5 * MINUTE;

type Steering = "cancel" | "force" | "clear" | "mark";
type Action =
  | Exclude<EventName, "noise" | "load">
  | Steering
  | "redeliver"
  | "start"
  | "retryLeak"
  | "resolve"
  | "drop"
  | "openThenClose"
  | "decide"
  | "deploy";

/** What may follow close on a rare moment. Chance alone would seldom put the two together. */
const REACTIONS: Partial<Record<Situation, readonly Action[]>> = {
  "onKill for cancel": ["cancel", "cancel", "force", "close"],
  "onKill for timeout": ["cancel", "clear", "mark"],
  "onKill for clear": ["cancel", "clear", "close"],
  "start takes effect but its reply is lost": ["cancel", "force", "clear", "mark"],
  "RunTask takes effect but its reply is lost": ["cancel", "force", "clear", "close"],
  "freeze in the middle of code": ["cancel", "force", "clear", "mark", "close"],
  "crash after a call": ["clear", "cancel", "open"],
  "teardown follows a stop": ["clear", "cancel", "open", "mark"],
  "run cancelled by operator": ["clear"],
  "run cancelled by webhook": ["clear"],
  "run takes over a key": ["clear", "open"],
  "setup of a resource begins": ["open", "open", "openThenClose", "openThenClose", "drop", "deploy"],
  "resource is taken over": ["close", "drop", "cancel", "clear"],
  "drop begins": ["open", "open", "clear", "mark", "drop"],
  "approval asks": ["clear", "cancel", "mark"],
  "leak of kind job": ["retryLeak", "clear"],
  "leak of kind start_unknown": ["retryLeak", "clear"],
  "leak of kind teardown": ["retryLeak", "open", "drop"],
  "leak of kind callback": ["retryLeak", "clear"],
};

/** Any try before the first answer can be the one whose clock dates the request. False for a later one. */
function noteTry(request: Request, invocation: Invocation): boolean {
  if (request.acknowledgedAt !== NEVER) return false;
  request.earliest = Math.min(request.earliest, invocation.now());
  request.furthestAhead = Math.max(request.furthestAhead, invocation.skew);
  return true;
}

/** Whether a leak of this task keeps a resource or a place. A child's leak also counts against its call. */
function keepsSomething({ told, caller }: SeenRun, task: string): boolean {
  const keeps = (workflow: WorkflowSpec): boolean => {
    const setup = workflow.tasks.find(({ id }) => id === task)?.teardownOf ?? task;
    const hasLimit = workflow.tasks.some(({ id, limit }) => id === setup && limit !== undefined);
    return hasLimit || keptIn(workflow)?.teardownOf === setup;
  };
  return told.workflows().some(keeps) || (caller !== undefined && keepsSomething(caller.run, caller.spec.id));
}

export class Workload {
  readonly #evidence: Evidence;
  readonly #platform: Platform;
  readonly #audit: Audit;
  readonly #theme: Theme;
  readonly #sender: Sender;
  readonly #github: SimulatedGitHub | undefined;
  readonly #weights: Readonly<Record<Action, number>>;

  constructor(evidence: Evidence, platform: Platform, audit: Audit, theme: Theme, github?: SimulatedGitHub) {
    this.#github = github;
    this.#evidence = evidence;
    this.#platform = platform;
    this.#audit = audit;
    this.#theme = theme;
    this.#sender = new Sender(evidence, theme.naming);
    const { dice } = evidence.world;
    const often = (): number => dice.pick([0, 0, 1, 3]);
    this.#weights = {
      open: isKeeping(theme) ? 7 : 3,
      swap: dice.pick([0, 1]),
      close: theme.load === "none" ? dice.pick([0, 1, 3]) : 3,
      push: often(),
      ping: theme.kinds.wait,
      redeliver: often(),
      start:
        hasOwnKeys(theme.naming) && !changesWithDeploy(theme.naming)
          ? dice.pick([0, theme.naming === "fast clock" ? 3 : 0, 1])
          : 0,
      cancel: often(),
      force: dice.pick([0, 0, 0, 1]),
      clear: often(),
      mark: dice.pick([0, 0, 1]),
      retryLeak: dice.pick([0, 1]),
      resolve: isKeeping(theme) ? dice.pick([0, 1]) : 0,
      drop: theme.keeps ? often() : 0,
      decide: theme.kinds.approval,
      openThenClose: theme.keeps ? 1 : 0,
      deploy: dice.pick(isKeeping(theme) ? [0, 1, 3] : [0, 0, 1]),
    };
  }

  /** Schedules a burst of actions, and gives the time at which it is over. */
  burst(): number {
    const { dice, clock, now } = this.#evidence.world;
    const gap = (): number => dice.between(0, dice.pick([60, 600, 6 * SECOND, 20 * SECOND]));
    let delay = this.#startLoad();
    for (let n = 0, count = dice.between(2, 8); n < count; n++) {
      const action = n === 0 && dice.chance(0.8) ? "open" : dice.weighted(this.#weights);
      delay += gap();
      clock.after(delay, () => void this.#act(action));
      if (n === 0 && changesWithDeploy(this.#theme.naming)) clock.after(delay + gap(), () => void this.#act("deploy"));
    }
    if (this.#theme.naming !== "plain") delay = this.#endWithClose(delay, gap);
    const end = now + delay + dice.pick([5 * SECOND, 30 * SECOND, 90 * SECOND]);
    if (dice.chance(0.25)) {
      // Most clears that matter come once a run has ended, and often after its close.
      if (dice.chance(0.5)) clock.after(delay + SECOND, () => void this.#act(dice.pick(["close", "cancel"] as const)));
      clock.after(end - now - SECOND, () => void this.#steer("clear", 0));
    }
    // Nothing follows this close, so nothing else would drop the resource if it were missed.
    const closesLast = this.#theme.keeps && dice.chance(0.4);
    if (closesLast) clock.after(delay + SECOND, () => void this.#deliver("open", false, KEYS[0]));
    this.#reactUntil(end, closesLast ? now + delay + SECOND : NEVER);
    return end;
  }

  /** Puts the runs' keys and names to the test, once all else has happened. Gives the delay of its last action. */
  #endWithClose(delay: number, gap: () => number): number {
    const { dice, clock } = this.#evidence.world;
    const reopens = this.#theme.naming === "reopens";
    const last = delay + gap() + gap();
    clock.after(delay + (last - delay) / 2, () => void (reopens ? this.#deliver("open", false) : this.#redeliver()));
    if (dice.chance(0.8)) clock.after(last, () => void this.#deliver("close", reopens));
    return last;
  }

  /** Gives the time that the load needs to build up. */
  #startLoad(): number {
    const { dice, clock } = this.#evidence.world;
    const { load } = this.#theme;
    if (load === "none") return 0;
    const send = (event: EventName, delay: number): void =>
      void clock.after(delay, () => void this.#deliver(event, false, KEYS[0]));
    send("load", 0);
    if (load !== "hot key") return dice.between(0, 8 * SECOND);
    for (let n = 0; n < LONG_HISTORY; n++) send("noise", SECOND + dice.between(0, 10 * SECOND));
    if (dice.chance(0.7)) send("ping", 12 * SECOND);
    return 8 * SECOND;
  }

  /** The first setup of a resource from `closesFrom` on is met with a push and a close. */
  #reactUntil(end: number, closesFrom: number): void {
    const { world } = this.#evidence;
    let left = world.dice.pick([0, this.#theme.keeps ? 2 : 0, 2, 4]);
    let [hasClosed, hasLookedAgain] = [false, false];
    world.onReach = (situation) => {
      if (situation === "setup of a resource begins" && !hasClosed && world.now >= closesFrom && world.now < end) {
        [hasClosed, left] = [true, 0];
        world.clock.after(0, () => void this.#act("openThenClose"));
      }
      // Such a leak comes late, and its job may show only later still.
      if (situation === "leak of kind start_unknown" && !hasLookedAgain && world.now < end + MINUTE) {
        hasLookedAgain = true;
        const unknown = (): Leak[] => this.#openLeaks().filter(({ kind }) => kind === "start_unknown");
        world.clock.after(world.dice.between(10, 30) * SECOND, () => void this.#retryLeak(unknown()));
      }
      if (situation === "wait opens" && world.now < end && world.dice.chance(0.5)) {
        world.clock.after(0, () => void this.#deliver("ping", false));
      }
      if (situation === "approval asks" && world.now < end && world.dice.chance(0.6)) this.#soon(() => this.#decide());
      const choices = left > 0 && world.now < end ? REACTIONS[situation] : undefined;
      if (!choices || !world.dice.chance(0.6)) return;
      left--;
      this.#soon(() => this.#act(world.dice.pick(choices)));
    };
  }

  #soon(action: () => Promise<void>): void {
    const { clock, dice } = this.#evidence.world;
    clock.after(dice.between(0, dice.pick([50, 2 * SECOND])), () => void action());
  }

  async #act(action: Action): Promise<void> {
    const { world, history } = this.#evidence;
    switch (action) {
      case "redeliver":
        return this.#redeliver();
      case "start":
        return this.#start();
      case "decide":
        return this.#decide();
      case "drop":
        return this.#drop();
      case "resolve":
        return this.#resolveSome();
      case "openThenClose":
        await this.#deliver("open", false, KEYS[0]);
        // By then the new run has most likely told the old one to stop.
        await world.clock.sleep(world.dice.between(100, 1_500));
        return this.#deliver("close", false, KEYS[0]);
      case "deploy":
        // Only the sweeper stores a release.
        if (!this.#platform.sweeperIsOn) return;
        this.#platform.deploy(nextRelease(world.dice, this.#theme, history.releases));
        if (world.dice.chance(0.4)) this.#soon(() => this.#steer("clear"));
        if (isKeeping(this.#theme)) this.#soon(() => this.#act("open"));
        return;
      case "retryLeak":
        return this.#retryLeak();
      case "cancel":
      case "force":
      case "clear":
      case "mark":
        return this.#steer(action);
      default:
        return this.#deliver(action);
    }
  }

  #newRequest(id: string): Request {
    const { dice, now } = this.#evidence.world;
    const key = dice.chance(0.05) ? undefined : KEYS[dice.chance(this.#theme.hasLimits ? 0.65 : 0.85) ? 0 : 1];
    return {
      id,
      key,
      firstTriedAt: now,
      earliest: NEVER,
      latest: NEVER,
      acknowledgedAt: NEVER,
      furthestAhead: -MAX_SKEW_MS,
    };
  }

  async #deliver(
    event: EventName,
    isLate = this.#evidence.world.dice.chance(0.3),
    key?: string,
    chain: Pick<Delivery, "follows" | "precedes"> = {},
  ): Promise<void> {
    const { world, history } = this.#evidence;
    const { dice } = world;
    while (this.#sender.isHeldUp) await world.clock.sleep(SECOND);
    // Senders count whole seconds, and some deliveries are long on their way.
    const happenedAt = world.now - (isLate ? dice.between(0, 30 * SECOND) : 0);
    const isPush = this.#theme.naming === "pushes" && (event === "open" || event === "swap");
    const commit = (name: string): string => `${name}-${history.deliveries.length}`;
    const plain: Delivery = {
      ...this.#newRequest(`${event}-${history.deliveries.length + 1}`),
      ...(key && { key }),
      webhook: event === "close" && dice.chance(0.15) ? "other" : "hook",
      event,
      sentAt: dice.chance(0.7) ? Math.floor(happenedAt / SECOND) * SECOND : undefined,
      firstReleases: [],
      releases: [],
      answeredBy: [],
      commits: isPush
        ? {
            before: chain.follows?.commits?.after ?? commit("from"),
            after: chain.precedes?.commits?.before ?? commit("to"),
          }
        : undefined,
    };
    const delivery = this.#sender.describe(plain, happenedAt, chain);
    history.deliveries.push(delivery);
    if (isPush && !chain.follows && !chain.precedes && delivery.key !== undefined && dice.chance(0.7)) {
      this.#soon(() =>
        this.#deliver(event, false, undefined, { [dice.pick(["follows", "precedes", "precedes"])]: delivery }),
      );
    }
    if (event === "close" && dice.chance(0.25))
      this.#soon(() => this.#deliver("open", this.#theme.naming !== "reopens"));
    const post = (): Promise<Answer> => this.#post(delivery);
    if (this.#github) await this.#github.happens(delivery, () => this.#tryOnce(delivery, post));
    else await this.#untilAcknowledged(delivery, post);
  }

  #post(delivery: Delivery): Promise<Answer> {
    const { id, webhook, key, sentAt } = delivery;
    const words = `DELIVERY ${id} to ${webhook} about ${key}, sent ${sentAt} ${JSON.stringify([delivery.project, delivery.commits])}`;
    return this.#platform.invoke("ingress", words, (ports, invocation) => {
      delivery.releases.push(ports.deployed);
      if (noteTry(delivery, invocation)) delivery.firstReleases.push(ports.deployed);
      return receiveDelivery(ports, this.#sender.arrivalOf(delivery, ports.deployed)).then(() =>
        delivery.answeredBy.push(ports.deployed),
      );
    });
  }

  async #untilAcknowledged(request: Request, attempt: () => Promise<Answer>): Promise<void> {
    const { world } = this.#evidence;
    while (!(await this.#tryOnce(request, attempt))) await world.clock.sleep(world.dice.between(0, 3 * SECOND));
  }

  /** Whether it was acknowledged. */
  async #tryOnce(request: Request, attempt: () => Promise<Answer>): Promise<boolean> {
    const { world } = this.#evidence;
    if ((await attempt()).outcome !== "done") return false;
    if (request.acknowledgedAt !== NEVER) return true;
    world.log?.("OUTSIDE", `${request.id} is acknowledged`);
    request.acknowledgedAt = world.now;
    request.latest = world.now + request.furthestAhead;
    return true;
  }

  async #redeliver(): Promise<void> {
    const { world, history } = this.#evidence;
    const recent = history.deliveries.filter((delivery) => delivery.firstTriedAt > world.now - DAY);
    if (recent.length === 0) return;
    const delivery = world.dice.pick(recent);
    if (delivery.acknowledgedAt === NEVER) world.reach("redelivery races the first");
    if (!delivery.isRecovered && world.dice.chance(0.7)) return void this.#post(delivery);
    await this.#platform.invoke("api", `REPLAY ${delivery.id}`, (ports) => {
      delivery.releases.push(ports.deployed);
      return replay(ports, delivery.webhook, delivery.id, ACTOR).then(() => delivery.answeredBy.push(ports.deployed));
    });
  }

  async #start(): Promise<void> {
    const { world, history } = this.#evidence;
    const workflow = world.dice.pick(
      history.releases[0]?.manifest.workflows.filter((spec) => !isLoad(spec) && !isCalled(spec)) ?? [],
    ).id;
    const start: ManualStart = { ...this.#newRequest(`manual-${history.starts.length + 1}`), workflow };
    history.starts.push(start);
    const input = { id: start.id, ...(start.key && { key: start.key }) };
    await this.#untilAcknowledged(start, () =>
      this.#platform.invoke("api", `START ${workflow} as ${start.id} about ${start.key}`, (ports, invocation) => {
        noteTry(start, invocation);
        return startRun(ports, workflow, { input, idempotencyKey: start.id }, ACTOR);
      }),
    );
  }

  /** An operator looks at a run, and then mostly picks on something that is at work. */
  async #steer(kind: Steering, ofOpenRun = kind === "clear" ? 0.5 : 0.9): Promise<void> {
    const { dice, clock } = this.#evidence.world;
    const runs = await this.#audit.look();
    const open = runs.filter(({ view }) => !runHasEnded(view.state));
    if (runs.length === 0) return;
    const { run, view } = dice.pick(open.length > 0 && dice.chance(ofOpenRun) ? open : runs);
    const atWork = view.tasks.filter(({ state }) => state !== "pending" && !taskHasEnded(state));
    const { id: task, items } = dice.pick(atWork.length > 0 && dice.chance(0.7) ? atWork : view.tasks);
    const item = items?.total && dice.chance(0.6) ? dice.between(0, items.total - 1) : undefined;
    if (kind === "clear") {
      const latest = dice.chance(0.6);
      const force = dice.chance(0.4);
      if (latest && dice.chance(0.2)) {
        void this.#command(run, { kind: "upgrade" }, (ports, command) => {
          command.release = ports.deployed.id;
          return upgradeRun(ports, run.id, {}, ACTOR);
        });
        if (dice.chance(0.7)) return;
      }
      const isRetry = view.tasks.some(({ state }) => state === "failed") && dice.chance(0.4);
      return this.#command(run, isRetry ? { kind, force } : { kind, task, item, force }, (ports, command) => {
        if (latest) command.release = ports.deployed.id;
        if (isRetry) return retryRun(ports, run.id, { latest, force }, ACTOR);
        return clearTask(ports, run.id, { task, item, latest, force }, ACTOR);
      });
    }
    if (kind === "mark") {
      const state = dice.pick(["success", "failed"] as const);
      return this.#command(run, { kind, task, item }, (ports) => markTask(ports, run.id, { task, item, state }, ACTOR));
    }
    for (let times = dice.pick([1, 1, 4]); times > 0; times--) {
      void this.#command(run, { kind }, (ports) => cancelRun(ports, run.id, { force: kind === "force" }, ACTOR));
      await clock.sleep(dice.between(100, 1_500));
    }
  }

  /** Several people can decide at once, and one can cancel instead. */
  async #decide(): Promise<void> {
    const { world, history, records } = this.#evidence;
    const { dice } = world;
    const asking = records.attemptsWhere(({ wait, end }) => wait?.question !== undefined && !end);
    if (asking.length === 0) return;
    const { run: id, task, item } = dice.pick(asking);
    const run = history.run(id);
    if (dice.chance(0.2)) void this.#command(run, { kind: "cancel" }, (ports) => cancelRun(ports, id, {}, ACTOR));
    for (let people = dice.between(1, 3); people > 0; people--) {
      const [kind, verdict] = dice.chance(0.7) ? (["approve", "approved"] as const) : (["reject", "rejected"] as const);
      const actor = `person-${dice.token()}`;
      void this.#command(run, { kind, task, item, actor }, (ports) =>
        decide(ports, id, { task, item, verdict }, actor),
      );
    }
  }

  #openLeaks(): Leak[] {
    return [...this.#evidence.records.leaks.values()].filter((leak) => !leak.resolved);
  }

  async #retryLeak(open = this.#openLeaks()): Promise<void> {
    const { world, history } = this.#evidence;
    if (open.length === 0) return;
    const { id, kind, attempt } = world.dice.pick(open);
    const run = history.run(attempt.run);
    world.reach("leak retried");
    const { task, item } = attempt;
    const again = run.told.versions.at(-1)?.run.keeps === task ? "drop" : "clear";
    await this.#command(run, { kind: kind === "teardown" ? again : "retry leak", task, item }, (ports) =>
      retryLeak(ports, id, ACTOR),
    );
  }

  async #drop(): Promise<void> {
    const { world, history } = this.#evidence;
    const resources = await this.#audit.resources();
    if (resources.length === 0) return;
    const { id, run } = world.dice.pick(resources);
    await this.#command(history.run(run), { kind: "drop", resource: id }, async (ports) => {
      await dropResource(ports, id, ACTOR);
    });
  }

  async #resolveSome(): Promise<void> {
    const open = this.#openLeaks();
    if (open.length > 0) await this.#resolve(this.#evidence.world.dice.pick(open));
  }

  /** A resource or a place waits for ever on an open leak, so in the end an operator has to deal with those. */
  mendLeaksThatKeep(): void {
    const { world, history, records } = this.#evidence;
    for (const leak of records.leaks.values()) {
      if (leak.resolved || !keepsSomething(history.run(leak.attempt.run), leak.attempt.task)) continue;
      void (leak.kind === "teardown" && world.dice.chance(0.5) ? this.#retryLeak([leak]) : this.#resolve(leak));
    }
  }

  /** An honest operator first ends the remote work by hand, and says nothing of work that may yet begin. */
  async #resolve(leak: Leak): Promise<void> {
    const { world, history } = this.#evidence;
    if (!isOfCleanup(leak)) {
      const work = history.attempts.get(leak.id)?.work ?? [];
      const mayYetRun = work.length === 0 || work.some(({ kind, endedAt }) => kind !== "job" && endedAt === NEVER);
      if (mayYetRun && world.now < leak.createdAt + LAST_LATE_START) return;
      for (const one of work) one.endedAt = Math.min(one.endedAt, world.now);
    }
    world.reach("leak resolved by hand");
    const { run, task, item } = leak.attempt;
    // To resolve the leak of a teardown's job is not to say that the teardown's work is done.
    const what = isOfCleanup(leak) ? { task, item } : {};
    await this.#command(history.run(run), { kind: "resolve", ...what }, (ports) =>
      resolveLeakByHand(ports, leak.id, ACTOR),
    );
  }

  async #command(
    run: SeenRun,
    what: Pick<Command, "kind" | "task" | "item" | "force" | "resource" | "actor">,
    call: (ports: Ports, command: Command) => Promise<void>,
  ): Promise<void> {
    const { world } = this.#evidence;
    const command: Command = { ...what, issuedAt: world.now, overAt: NEVER, outcome: "unknown" };
    run.commands.push(command);
    const words = `${what.kind.toUpperCase()} ${run.id} ${what.task ?? ""} ${what.item ?? ""}${what.force ? " --force" : ""}`;
    const { outcome, invocation } = await this.#platform.invoke("api", words, (ports) => {
      command.servedBy = ports.deployed;
      return call(ports, command);
    });
    world.log?.("OUTSIDE", `${words}${command.release ? " --latest" : ""}: ${outcome}`);
    command.outcome = outcome;
    command.overAt = world.now + (invocation.disturbed ? MAX_LATE_LANDING : 0);
  }
}
