/** A model of the part of GitHub that Belay uses. The test kit calls it in memory, and Belay's own tests also over HTTP. */

import type { Clock } from "../../engine/ports.ts";
import { valueAt } from "../../model/deliveries/paths.ts";
import { isoSeconds } from "../../model/deliveries/samples/sample.ts";
import type { Response } from "../../model/github/reply.ts";
import { isJsonObject, type Json, type JsonObject } from "../../model/json.ts";

export interface Check {
  readonly id: number;
  readonly repository: string;
  readonly sha: string;
  readonly name: string;
  readonly externalId?: string;
  status: string;
  conclusion?: string;
  summary?: string;
}

export interface CommitStatus {
  readonly repository: string;
  readonly sha: string;
  readonly context: string;
  readonly state: string;
}

export interface Deployment {
  readonly id: number;
  readonly repository: string;
  readonly sha: string;
  readonly environment: string;
  readonly payload: Json;
  /** That of its latest status. */
  state: string;
  url?: string;
}

export interface Comment {
  readonly id: number;
  readonly repository: string;
  readonly number: number;
  readonly author: "app" | "token" | "someone";
  body: string;
}

/** What a test can read and do. Each list has the oldest first. */
export interface TestGitHub {
  readonly checks: readonly Readonly<Check>[];
  /** What a check becomes with a token. */
  readonly statuses: readonly CommitStatus[];
  readonly deployments: readonly Readonly<Deployment>[];
  readonly comments: readonly Readonly<Comment>[];
  /** Closes a pull request, such as `my-org/web#42`, and delivers nothing. */
  closeSilently(key: string): void;
  /** Answers a route of your own code's, such as `GET /repos/{owner}/{repo}/labels`. */
  answer(route: string, reply: (params: JsonObject) => Json): void;
}

export interface ApiCall {
  readonly route: string;
  readonly params: JsonObject;
  /** Whether it came with a token of the App's. */
  readonly isApp: boolean;
}

/** Gives the answer in place of GitHub's, or undefined for none at all. `proceed` does what was asked. */
export type Interference = (call: ApiCall, proceed: () => Response) => Response | undefined;

/** One attempt at a delivery. */
export interface Attempt {
  readonly id: string;
  readonly guid: string;
  readonly event: string;
  readonly at: number;
  readonly isRedelivery: boolean;
  /** Sends it to the webhook, and gives the status of the answer. */
  readonly send: () => Promise<number>;
  status?: number;
}

/** As GitHub's do, these ids exceed what a number holds exactly. */
const FIRST_DELIVERY_ID = 3_804_004_623_172_239_366n;

export class MemoryGitHub implements TestGitHub {
  readonly checks: Check[] = [];
  readonly statuses: CommitStatus[] = [];
  readonly deployments: Deployment[] = [];
  readonly comments: Comment[] = [];
  /** By key. */
  readonly pulls = new Map<string, JsonObject>();
  readonly attempts: Attempt[] = [];
  readonly ownRoutes = new Map<string, (params: JsonObject) => Json>();
  readonly clock: Pick<Clock, "now">;
  interfere: Interference = (_, proceed) => proceed();
  #ids = 0;

  constructor(clock: Pick<Clock, "now">) {
    this.clock = clock;
  }

  nextId(): number {
    return ++this.#ids;
  }

  /** Takes a pull request's state from a delivery about it, unless it already has a later one. */
  learn(payload: Json): void {
    const [pull, repo] = [valueAt(payload, "pull_request"), valueAt(payload, "repository")];
    if (!isJsonObject(pull) || !isJsonObject(repo)) return;
    const key = `${repo.full_name}#${pull.number}`;
    if (String(this.pulls.get(key)?.updated_at ?? "") > String(pull.updated_at)) return;
    this.pulls.set(key, { ...pull, base: { ...(isJsonObject(pull.base) && pull.base), repo } });
  }

  closeSilently(key: string): void {
    const pull = this.pulls.get(key);
    if (!pull)
      throw new Error(`No pull request ${key} has been delivered. There are: ${[...this.pulls.keys()].join(", ")}.`);
    const at = isoSeconds(this.clock.now());
    this.pulls.set(key, { ...pull, state: "closed", closed_at: at, updated_at: at });
  }

  answer(route: string, reply: (params: JsonObject) => Json): void {
    this.ownRoutes.set(route, reply);
  }

  /** Makes one attempt at a delivery, and lists it. */
  async deliver(delivery: Pick<Attempt, "guid" | "event" | "send">, isRedelivery = false): Promise<void> {
    const id = String(FIRST_DELIVERY_ID + BigInt(this.attempts.length));
    const attempt: Attempt = { ...delivery, id, at: this.clock.now(), isRedelivery, status: undefined };
    this.attempts.push(attempt);
    attempt.status = await delivery.send().catch(() => 0);
  }
}
