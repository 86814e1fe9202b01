/** The runner: child processes, kept warm for a while, and as few as the work allows, since each is tens of MB. */
import { setMaxListeners } from "node:events";
import { tmpdir } from "node:os";
import type { Runner, Session } from "../engine/ports.ts";
import type { Release } from "../model/app/manifest.ts";
import { messageOf } from "../model/errors.ts";
import { Masker } from "../model/mask.ts";
import type { ChildHandle, ChildOptions } from "./child-handle.ts";
import { removeFolder } from "./folders.ts";
import { launch } from "./launch.ts";
import { Scratch } from "./scratch.ts";
import { ChildSession, failedSession } from "./session.ts";
import { Watchdog } from "./watchdog.ts";

export interface RunnerOptions extends ChildOptions {
  /** How long a child is kept with nothing to do. */
  readonly idleMs?: number;
  /** The most children that are kept with nothing to do, of all releases together. */
  readonly maxIdle?: number;
  /**
   * The temporary folder, if nothing but this runner and its code uses it, as on Lambda. Whatever code has put there
   * is removed when a session opens while no other is open.
   */
  readonly ownTemp?: string;
}

export interface Pool extends Runner {
  /** Keeps one spare child ready with this release, in place of any earlier one. It resolves when that has loaded. */
  warm(release: Release): Promise<void>;
  /** Kills every child. */
  close(): Promise<void>;
}

const IDLE_MS = 5_000;
const LAUNCHES_AT_ONCE = 2;
/**
 * Each child that may soon be free is worth this much waiting, before another is launched. Only the time in which this
 * process is idle counts: while it is too busy to hear a child's answer, a launch would only take CPU time from it.
 */
const PATIENCE_MS = 10;
/** A child that has been busy for this long is not expected back soon. Nor does anyone wait longer for one. */
const LONG_MS = 300;

const idleTime = (): number => performance.nodeTiming.idleTime;

const CLOSED = failedSession({ kind: "died", error: "Belay is shutting down." });

interface Member {
  readonly releaseId: string;
  readonly child: ChildHandle;
  readonly masker: Masker;
  /** Undefined while it is idle. */
  busySince?: number;
  idleSince?: number;
  retirement?: NodeJS.Timeout;
}

interface Waiter {
  readonly release: Release;
  readonly since: number;
  readonly idleTimeAtFirst: number;
  readonly resolve: (session: Session) => void;
}

class ChildPool implements Pool {
  readonly #options: RunnerOptions;
  readonly #scratch: Scratch;
  readonly #watchdog: Watchdog;
  readonly #closing = new AbortController();
  readonly #members = new Set<Member>();
  /** The launches under way, each with the id of its release. */
  readonly #launches = new Map<Promise<void>, string>();
  readonly #waiters = new Set<Waiter>();
  /** Locally, secrets are in the environment, where code can read them without asking. */
  readonly #secrets: readonly string[];
  #warm: Release | undefined;
  #sweeping: Promise<void> | undefined;
  #idleTimeAtLastReturn = 0;
  #timer: NodeJS.Timeout | undefined;

  constructor(options: RunnerOptions) {
    this.#options = options;
    this.#scratch = new Scratch(options.ownTemp ?? tmpdir());
    const { root } = this.#scratch;
    this.#watchdog = new Watchdog({ childPath: options.childPath, mark: `${root}/`, folder: root });
    this.#secrets = Object.entries(options.env).flatMap(([name, value]) =>
      value && /^(BELAY_SECRET_|AWS_SESSION_TOKEN$)/.test(name) ? [value] : [],
    );
    setMaxListeners(0, this.#closing.signal);
  }

  open(release: Release): Promise<Session> {
    if (this.#closing.signal.aborted) return Promise.resolve(CLOSED);
    if (this.#options.ownTemp !== undefined && this.#isQuiet()) this.#sweep();
    return new Promise((resolve) => {
      this.#waiters.add({ release, since: performance.now(), idleTimeAtFirst: idleTime(), resolve });
      this.#serve();
    });
  }

  async warm(release: Release): Promise<void> {
    this.#warm = release;
    this.#serve();
    await Promise.all(this.#launches.keys());
  }

  async close(): Promise<void> {
    this.#closing.abort();
    clearTimeout(this.#timer);
    for (const waiter of this.#waiters) waiter.resolve(CLOSED);
    this.#waiters.clear();
    await Promise.all([...this.#launches.keys(), ...[...this.#members].map(({ child }) => child.kill())]);
    await removeFolder(this.#scratch.root);
    this.#watchdog.close();
  }

  #isQuiet(): boolean {
    const isAnyBusy = [...this.#members].some(({ busySince }) => busySince !== undefined);
    return !isAnyBusy && this.#waiters.size + this.#launches.size === 0;
  }

  /** Removes what code wrote outside its own folder. The idle children go too, since they may remember those files. */
  #sweep(): void {
    const strays = this.#scratch.strays();
    if (strays.length === 0) return;
    const retired = [...this.#members].map((member) => this.#retire(member));
    this.#sweeping = Promise.all([...retired, ...strays.map(removeFolder)]).then(() => {
      this.#sweeping = undefined;
      this.#serve();
    });
  }

  #membersOf(releaseId: string): Member[] {
    return [...this.#members].filter((member) => member.releaseId === releaseId && !member.child.isDying);
  }

  #launchesOf(releaseId: string): number {
    return [...this.#launches.values()].filter((id) => id === releaseId).length;
  }

  /** Gives idle children to those who wait, oldest first, and launches more for those who have waited enough. */
  #serve(): void {
    clearTimeout(this.#timer);
    if (this.#closing.signal.aborted || this.#sweeping) return;
    // By release, how many earlier waiters have found no idle child.
    const unserved = new Map<string, number>();
    for (const waiter of this.#waiters) {
      const { id } = waiter.release;
      const ahead = unserved.get(id) ?? 0;
      if (ahead >= LAUNCHES_AT_ONCE) continue;
      // Always the oldest child, so that those of a burst fall idle and retire.
      const idle = this.#membersOf(id).find((member) => member.busySince === undefined);
      if (idle) {
        this.#lend(idle, waiter);
        continue;
      }
      unserved.set(id, ahead + 1);
      const needsLaunch = this.#launchesOf(id) <= ahead && this.#launches.size < LAUNCHES_AT_ONCE;
      if (needsLaunch && this.#hasWaitedEnough(waiter)) this.#launch(waiter.release, waiter);
    }
    this.#retireExcess();
    if (this.#waiters.size > 0) this.#timer = setTimeout(() => this.#serve(), PATIENCE_MS / 2);
    else if (this.#warm && this.#membersOf(this.#warm.id).length + this.#launchesOf(this.#warm.id) === 0) {
      this.#launch(this.#warm);
    }
  }

  /** Keeps the children that were used last. */
  #retireExcess(): void {
    const { maxIdle } = this.#options;
    if (maxIdle === undefined) return;
    const idle = [...this.#members].filter(({ busySince, child }) => busySince === undefined && !child.isDying);
    idle.sort((a, b) => (b.idleSince ?? 0) - (a.idleSince ?? 0));
    for (const member of idle.slice(maxIdle)) this.#retire(member);
  }

  #retire({ child }: Member): Promise<string> {
    child.listener = () => {};
    return child.kill();
  }

  #hasWaitedEnough({ release, since, idleTimeAtFirst }: Waiter): boolean {
    const now = performance.now();
    const soonFree = this.#membersOf(release.id).filter(({ busySince = now }) => now - busySince < LONG_MS);
    const inVain = idleTime() - Math.max(idleTimeAtFirst, this.#idleTimeAtLastReturn);
    return now - since >= LONG_MS || inVain >= PATIENCE_MS * soonFree.length;
  }

  #launch(release: Release, waiter?: Waiter): void {
    const surroundings = { scratch: this.#scratch, watchdog: this.#watchdog, signal: this.#closing.signal };
    const launching = launch(release, this.#options, surroundings)
      .then(
        (child) => this.#adopt({ releaseId: release.id, child, masker: new Masker(this.#secrets) }),
        (error) => this.#fail(release, waiter, error),
      )
      .finally(() => {
        this.#launches.delete(launching);
        this.#serve();
      });
    this.#launches.set(launching, release.id);
  }

  async #adopt(member: Member): Promise<void> {
    this.#members.add(member);
    member.child.ended.then(() => {
      clearTimeout(member.retirement);
      this.#members.delete(member);
      this.#serve();
    });
    if (this.#closing.signal.aborted) await member.child.kill();
    else this.#rest(member);
  }

  /** Only the waiter that a launch was for hears of its failure, because the cause may pass. */
  #fail(release: Release, waiter: Waiter | undefined, cause: Error): void {
    this.#stopWarming(release.id);
    if (!waiter || !this.#waiters.delete(waiter)) return;
    const why = new Masker(this.#secrets).mask(cause.message);
    const error = messageOf(`The code of release ${release.id} did not load. ${why}`);
    waiter.resolve(failedSession({ kind: "threw", error, uncertain: false }));
  }

  /** A spare that fails by itself would be replaced without end. */
  #stopWarming(releaseId: string): void {
    if (this.#warm?.id === releaseId) this.#warm = undefined;
  }

  #lend(member: Member, waiter: Waiter): void {
    this.#waiters.delete(waiter);
    clearTimeout(member.retirement);
    member.busySince = performance.now();
    member.child.setIdle(false);
    waiter.resolve(
      new ChildSession(member.child, member.masker, () => {
        this.#idleTimeAtLastReturn = idleTime();
        this.#rest(member);
        this.#serve();
      }),
    );
  }

  #rest(member: Member): void {
    const { child, releaseId } = member;
    member.busySince = undefined;
    member.idleSince = performance.now();
    child.setIdle(true);
    // An idle child has no business reading or failing.
    child.listener = ({ kind }) => {
      if (kind !== "read" && kind !== "crashed" && kind !== "ended") return;
      this.#stopWarming(releaseId);
      this.#retire(member);
    };
    member.retirement = setTimeout(() => {
      const idle = this.#membersOf(releaseId).filter((other) => other.busySince === undefined);
      if (releaseId === this.#warm?.id && idle.length === 1) member.retirement?.refresh();
      else this.#retire(member);
    }, this.#options.idleMs ?? IDLE_MS).unref();
  }
}

export function createRunner(options: RunnerOptions): Pool {
  return new ChildPool(options);
}
