import type { QueueName } from "../topology.ts";
import type { AttemptRef } from "./attempt.ts";
import type { ContainerStatus } from "./container.ts";

/** What a hint asks of a run, besides reading its attempts. */
export interface Recheck {
  /** Repeat the run's own hints, which may have been lost. */
  readonly resend?: boolean;
  /** The queues in which messages are waiting. A hint sent to one of them is more likely late than lost. */
  readonly backedUp?: readonly QueueName[];
  /** Where an earlier step stopped, in a run with too many attempts for one. */
  readonly from?: number;
}

/** A record as its writer stored it, which saves a read. Like any read, it may be out of date. */
export interface Copy {
  readonly format: number;
  readonly text: string;
  readonly rev: number;
}

export interface DeliveryHint {
  readonly kind: "delivery";
  readonly ref: string;
  /** It may lead straight to a task or a teardown, which this function can then run itself. */
  readonly by?: "worker" | "cleanup";
  /** Of the delivery, and of cancel requests under its own key. */
  readonly copy?: Copy;
  readonly requests?: readonly Copy[];
}

/** A reason to look at something stored. Losing, repeating or reordering one costs only time. */
export type Hint = (
  | DeliveryHint
  | ({ readonly kind: "run"; readonly run: string } & Recheck)
  /** The next slice of a long run's renewal. */
  | { readonly kind: "renew"; readonly run: string }
  /** A limit may have a place or a start to give. */
  | { readonly kind: "limit"; readonly name: string }
  /** A leak is owed its call of `onLeak`. */
  | { readonly kind: "leak"; readonly id: string }
  /** A webhook may have a report to send, or be due to reconcile. */
  | { readonly kind: "github"; readonly webhook: string }
  | { readonly kind: "cron"; readonly workflow: string }
  /** `cleanup` is set for a teardown, a stop order or a timeout. */
  | { readonly kind: "work" | "poll"; readonly attempt: AttemptRef; readonly cleanup?: true }
  /** Remote work may have reached its timeout. */
  | { readonly kind: "timeout"; readonly executorId: string }
  | { readonly kind: "orphan"; readonly executorId: string }
  /** Made from an ECS Task State Change event. */
  | { readonly kind: "container"; readonly executorId: string; readonly status: ContainerStatus }
) & {
  /** Not before this time. */
  readonly at?: number;
};

const QUEUE_OF = {
  delivery: "apply",
  run: "apply",
  renew: "apply",
  limit: "apply",
  cron: "apply",
  leak: "worker",
  work: "worker",
  poll: "poller",
  github: "poller",
  timeout: "apply",
  orphan: "cleanup",
  container: "apply",
} as const satisfies Record<Hint["kind"], QueueName>;

export const HINT_KINDS = Object.keys(QUEUE_OF);

export function queueOf(hint: Hint): QueueName {
  if (hint.kind === "delivery" && hint.by) return hint.by;
  return "cleanup" in hint && hint.cleanup ? "cleanup" : QUEUE_OF[hint.kind];
}

/** The longest delay that SQS gives a message. The sweeper brings later times within reach. */
export const MAX_HINT_DELAY_MS = 900_000;
