import type { Clock, Secrets } from "../../shared/engine/ports.ts";
import type { Source } from "../../shared/model/app/manifest.ts";
import type { RefusalReason } from "../../shared/model/deliveries/refusals.ts";
import type { Posted } from "../../shared/model/deliveries/sources/scheme.ts";
import { schemeOf } from "../../shared/model/deliveries/sources/schemes.ts";
import { TOLERANCE_SECONDS, verifyDelivery } from "../../shared/model/deliveries/sources/verify.ts";
import { BelayError } from "../../shared/model/errors.ts";

interface Ports {
  readonly clock: Clock;
  readonly secrets: Pick<Secrets, "webhook">;
}

export class Unverified extends BelayError {
  readonly reason: RefusalReason;

  constructor(reason: RefusalReason, message: string) {
    super(reason === "no_secret" ? "unavailable" : "unauthorized", message);
    this.reason = reason;
  }
}

/** Throws unless the request comes from someone who holds the webhook's secret. */
export async function authenticate({ clock, secrets }: Ports, source: Source, request: Posted): Promise<void> {
  if (verifyDelivery(source, await secrets.webhook(source.name), request, clock.now()) === "verified") return;

  // The secret may have changed since it was cached, and GitHub does not send a refused delivery again.
  const latest = await secrets.webhook(source.name, "fresh");
  if (latest.length === 0) {
    throw new Unverified("no_secret", `The webhook has no secret. Run \`belay secret set ${source.name}\`.`);
  }
  const verdict = verifyDelivery(source, latest, request, clock.now());
  if (verdict === "verified") return;
  if (verdict === "stale") {
    const problem = `The signed time is more than ${TOLERANCE_SECONDS} s from now.`;
    throw new Unverified("stale", `${problem} Check the sender's clock, and sign again.`);
  }
  const problem = `${schemeOf(source).signedIn(source)} is missing or wrong.`;
  throw new Unverified("signature", `${problem} Give the sender this webhook's secret.`);
}
