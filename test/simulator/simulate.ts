/** One seed: an app, a burst of work under faults, a calm, and then time enough for everything to end. */

import { MAX_PAUSE_MS } from "../../shared/engine/github/turn.ts";
import type { Release } from "../../shared/model/app/manifest.ts";
import { reportAssertionsTo } from "./assertions.ts";
import { Audit } from "./audit.ts";
import { checkCloses } from "./check-closes.ts";
import { checkAlarm, OVERDUE } from "./check-progress.ts";
import { checkPrompt } from "./check-prompt.ts";
import type { Evidence } from "./check-starts.ts";
import { scriptedRunner } from "./code.ts";
import { SimulatedEcs } from "./ecs.ts";
import { chooseFaults, NO_FAULTS } from "./faults.ts";
import { SimulatedGitHub } from "./github.ts";
import { History } from "./history.ts";
import { RemoteJobs } from "./jobs.ts";
import { noteHeld, noteItem, noteLateName } from "./mechanisms.ts";
import { Platform, ROLLOUT } from "./platform.ts";
import { hasTwoResources } from "./previews.ts";
import { Records } from "./records.ts";
import type { Situation } from "./situations.ts";
import { SimulatedTable } from "./storage.ts";
import { DAY, EPOCH, HOUR, MINUTE, RETENTION, SECOND } from "./timing.ts";
import { Witness } from "./witness.ts";
import { chooseTheme, firstRelease, isKeeping, type Theme, withoutSchedules } from "./workflows.ts";
import { Workload } from "./workload.ts";
import { type Violation, World } from "./world.ts";

/** After the last fault: a freeze, a lease, an unknown release, and a few rounds of the sweeper. */
const CALM = 3 * MINUTE;

/** Longer than any generated run, or queue of runs, can honestly take. */
const LONGEST = 1_500 * DAY;

/** Just short of a run's first renewal, which needs the sweeper. */
const LONGEST_UNSWEPT = RETENTION / 4 - HOUR;

export interface Result {
  readonly seed: number;
  readonly violation: Violation | undefined;
  readonly reached: readonly Situation[];
  /** How many port calls the scheduler interleaved. */
  readonly calls: number;
  readonly trace: readonly string[];
}

interface Simulation extends Evidence {
  readonly theme: Theme;
  readonly platform: Platform;
  readonly ecs: SimulatedEcs;
  readonly github: SimulatedGitHub | undefined;
  readonly audit: Audit;
  readonly workload: Workload;
}

export async function simulate(seed: number, tracing = false): Promise<Result> {
  const world = new World(seed, tracing);
  reportAssertionsTo(world);
  await play(assemble(world)).catch((error: Error) => world.violate("engine", error.stack ?? error.message));
  return { seed, violation: world.violation, reached: [...world.reached], calls: world.calls, trace: world.lines };
}

function assemble(world: World): Simulation {
  const tables = { inbox: new SimulatedTable(world, "inbox"), runs: new SimulatedTable(world, "runs") };
  const history = new History();
  const records = new Records(world, history, tables.runs);
  const evidence = { world, history, records };
  world.isExcused = (run) => hasTwoResources(history, run);
  const platform = new Platform(world, history, tables);
  const witness = new Witness(evidence);
  const stage = { world, witness, jobs: new RemoteJobs(world, witness) };
  const ecs = new SimulatedEcs(world, witness, platform, records);
  platform.attach = (invocation, deployed) => ({
    runner: scriptedRunner(stage, invocation),
    containers: ecs.portFor(invocation),
    github: github?.portFor(invocation, deployed),
  });
  for (const table of Object.values(tables)) {
    table.onWrite = (key) => {
      platform.noteWrite();
      if (table === tables.runs) records.noteWrite(key);
      else noteLateName(world, table.store, key);
      noteItem(world, table.store.get(key) ?? { pk: key.pk, sk: key.sk });
    };
  }
  tables.runs.onExpire = (item) => witness.expires(item);
  const ttlIsLate = world.dice.chance(0.3);
  platform.onTick = () => {
    if (world.now > EPOCH + RETENTION) for (const table of Object.values(tables)) table.expire(ttlIsLate);
  };
  const theme = chooseTheme(world.dice, world.stack.load);
  const audit = new Audit(evidence, platform);
  const github = theme.naming === "github" ? new SimulatedGitHub(evidence) : undefined;
  const workload = new Workload(evidence, platform, audit, theme, github);
  return { ...evidence, theme, platform, ecs, github, audit, workload };
}

async function play(simulation: Simulation): Promise<void> {
  const { world, theme, platform, github, audit } = simulation;
  platform.sweeperIsOn = theme.mode !== "fast path";
  platform.deploy(firstRelease(world.dice, theme));
  if (!platform.sweeperIsOn) await world.runUntil(world.now + MINUTE, hasSettled(platform.sweep()));
  if (theme.load === "outage") platform.queues.broken = world.dice.pick(["worker", "poller"] as const);
  await burst(simulation);
  if (theme.load === "outage") await endOutage(simulation);
  if (theme.load === "wide fan-out") noteHeld(world, simulation.history);
  if (theme.mode === "cron") checkTicks(simulation);
  if (github) checkCloses(simulation, await audit.look(), github.closes);
  if (theme.mode === "cron" || github) await endSchedules(simulation);
  if (theme.mode === "long lived") {
    await rest(simulation, EPOCH + world.dice.between(7 * DAY, 9 * DAY));
    await burst(simulation);
  }
  await comeToRest(simulation);
  if (world.violation) return;
  if (!platform.sweeperIsOn) world.reach("runs finish with the sweeper off");
  const isIdle = platform.isIdle;
  if (simulation.records.leaks.size > 0) await world.runUntil(world.now + MINUTE, hasSettled(platform.sweep()));
  await audit.atEnd();
  github?.reports.checkEnd(await audit.look());
  if (!isIdle) world.violate("G8", "something stays due for ever");
}

async function burst(simulation: Simulation): Promise<void> {
  const { world, theme, workload, audit, platform } = simulation;
  const faults = theme.hasFaults ? chooseFaults(world.dice) : NO_FAULTS;
  world.faults = theme.mode === "fast path" ? { ...NO_FAULTS, slowCall: faults.slowCall } : faults;
  const setting = `${theme.mode}, on the stack ${JSON.stringify(world.stack)}`;
  world.log?.("OUTSIDE", `${setting}, with the faults ${JSON.stringify(world.faults)}`);
  const end = workload.burst();
  const probe = (): void => {
    checkPrompt(simulation, platform.queues);
    if (world.now < end + CALM) world.clock.after(SECOND, probe);
  };
  if (!theme.hasFaults) probe();
  await world.runUntil(end);
  world.faults = NO_FAULTS;
  world.log?.("OUTSIDE", "faults stop");
  if (simulation.github) await awaitGitHub(world, simulation.github);
  await world.runUntil(world.now + CALM);
  if (!world.violation) await audit.inCalm();
}

/** Belay backs off from GitHub, from a delivery and from a report, each time for about as long as that has been failing. */
async function awaitGitHub(world: World, github: SimulatedGitHub): Promise<void> {
  const calmFrom = world.now;
  await world.runUntil(calmFrom + MAX_PAUSE_MS + CALM, () => github.askedAt > calmFrom);
  await world.runUntil(world.now + calmFrom - EPOCH);
}

/** A function cannot start for long enough to raise the alarm, or even for its hints to become dead letters. */
async function endOutage(simulation: Simulation): Promise<void> {
  const { world, platform } = simulation;
  await world.runUntil(EPOCH + OVERDUE + 2 * MINUTE);
  checkAlarm(simulation, platform.overdueAlarm);
  if (world.dice.chance(0.5)) await rest(simulation, world.now + 8 * HOUR);
  world.log?.("OUTSIDE", `${platform.queues.broken} works again`);
  platform.queues.broken = undefined;
}

/** Looks each day, so that no run's end is missed before retention removes it. */
async function rest({ world, audit, platform, ecs }: Simulation, until: number, done = () => false): Promise<void> {
  platform.rest(true);
  while (!world.violation && world.now < until && !done()) {
    await world.runUntil(Math.min(until, world.now + DAY), done);
    await audit.look();
    ecs.checkEnds();
  }
  platform.rest(false);
}

/** Now and then, an operator retries or resolves the leaks that keep a resource or a place. */
async function comeToRest(simulation: Simulation): Promise<void> {
  const { world, theme, platform, workload } = simulation;
  const until = world.now + (platform.sweeperIsOn ? LONGEST : LONGEST_UNSWEPT);
  const rounds = isKeeping(theme) ? (platform.sweeperIsOn ? DAY : HOUR) : until - world.now;
  while (!world.violation && world.now < until) {
    await rest(simulation, world.now + rounds, () => platform.isIdle);
    workload.mendLeaksThatKeep();
    if (platform.isIdle) return;
  }
}

/** In the calm every tick has its run. */
function checkTicks({ world, history }: Simulation): void {
  const tick = Math.floor((world.now - 10 * SECOND) / MINUTE) * MINUTE;
  for (const time of [tick, tick - MINUTE]) {
    const started = [...history.runs.values()].some(
      ({ position }) => !position.firstTriedAt && position.earliest === time,
    );
    if (started) world.reach("cron tick starts a run");
    else world.violate("cron", `the tick at ${time} started no run`);
  }
}

/** The system would never come to rest while a schedule starts runs or rounds of reconciling. */
async function endSchedules({ world, history, platform }: Simulation): Promise<void> {
  platform.deploy(withoutSchedules(world.dice, history.releases.at(-1) as Release));
  await world.runUntil(world.now + ROLLOUT);
}

function hasSettled(promise: Promise<unknown>): () => boolean {
  let settled = false;
  void promise.then(() => {
    settled = true;
  });
  return () => settled;
}
