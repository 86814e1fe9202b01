import { findWorkflow } from "../../model/app/manifest.ts";
import { unreachable } from "../../model/assert.ts";
import { type Hint, queueOf } from "../../model/runs/hints.ts";
import { callOnLeak } from "../attempts/on-leak.ts";
import { noteContainer, noteTimeout, pollAttempt } from "../attempts/remote/poll-attempt.ts";
import { takeTurn } from "../attempts/turn.ts";
import { applyDelivery } from "../deliveries/apply-delivery.ts";
import { serveGitHub } from "../github/serve.ts";
import type { Ports } from "../ports.ts";
import { advanceById } from "../runs/advance.ts";
import { tickCron } from "../runs/cron.ts";
import { renewSlice } from "../runs/retain.ts";
import { serveLimit } from "../runs/serve-limit.ts";
import { Unreadable } from "../store/codec.ts";
import { servingStopsBeside } from "./serve-stops.ts";

/** A queue delays by whole seconds and clocks differ, so a hint can be early by about this much. */
const MAX_EARLY_MS = 5_000;

/** `deadline` is the time at which the invocation is killed. */
export async function handleHint(ports: Ports, hint: Hint, deadline: number): Promise<void> {
  const earlyMs = (hint.at ?? 0) - ports.clock.now();
  // A timer can fire a millisecond short of its time.
  if (earlyMs > 0) await ports.clock.sleep(Math.min(earlyMs + 1, MAX_EARLY_MS));
  try {
    const own = dispatch(ports, hint, deadline);
    await (queueOf(hint) === "cleanup" ? servingStopsBeside(ports, own, deadline) : own);
  } catch (error) {
    if (!(error instanceof Unreadable)) throw error;
    // Trying again here would not help. The item is still due, so the sweeper offers it until a newer version takes it.
    ports.telemetry.warn("Left an item for a newer version of Belay.", error);
  }
}

async function dispatch(ports: Ports, hint: Hint, deadline: number): Promise<void> {
  switch (hint.kind) {
    case "delivery":
      if (!hint.by) return applyDelivery(ports, hint);
      return takeTurn(ports, hint, deadline, (turn) => applyDelivery(turn.ports, hint));
    case "run": {
      const { resend, backedUp, from } = hint;
      return advanceById(ports, hint.run, { readAll: true, resend, backedUp, from });
    }
    case "renew": {
      const keptAt = await renewSlice(ports, hint.run);
      return keptAt === undefined ? undefined : advanceById(ports, hint.run, { keptAt });
    }
    case "limit":
      return void (await serveLimit(ports, hint.name));
    case "github":
      return serveGitHub(ports, hint.webhook);
    case "cron": {
      const workflow = findWorkflow(ports.deployed.manifest, hint.workflow);
      return void (workflow?.cron && (await tickCron(ports, workflow, workflow.cron)));
    }
    case "leak":
      return callOnLeak(ports, hint.id);
    case "work":
      return takeTurn(ports, hint, deadline, (turn) => turn.work(hint.attempt));
    case "poll":
      return pollAttempt(ports, { executorId: hint.attempt.id, ref: hint.attempt, at: hint.at ?? 0, deadline });
    case "timeout":
      return noteTimeout(ports, hint.executorId);
    case "orphan":
      return pollAttempt(ports, { executorId: hint.executorId, deadline });
    case "container":
      return noteContainer(ports, hint.executorId, hint.status);
    default:
      return unreachable(hint);
  }
}
