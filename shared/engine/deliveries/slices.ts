import type { Bookmark } from "../../model/deliveries/delivery.ts";
import type { Header } from "../../model/runs/cancel.ts";
import type { Hint } from "../../model/runs/hints.ts";
import { forAll } from "../for-all.ts";
import type { Ports } from "../ports.ts";
import { advanceOrHint } from "../runs/advance.ts";
import { sendHints } from "../send-hints.ts";
import type { Records } from "../store/keys.ts";

/** A delivery that reaches more runs than this leaves their steps to hints, so that it ends within one invocation. */
const ADVANCE_INLINE = 16;

export type SliceResult =
  | { readonly kind: "done" }
  | { readonly kind: "more"; readonly bookmark: Bookmark }
  /** It has reached the end, but an earlier slice failed. */
  | { readonly kind: "start_again" };

/**
 * Does the work for one slice of a key's records. A failure throws only in the last slice. In an earlier one it is
 * noted in the bookmark, so that one bad record does not keep the delivery from all those after it.
 */
export async function throughSlice<T>(
  ports: Ports,
  slice: Records<T>,
  from: Bookmark | undefined,
  work: (values: readonly T[]) => Promise<void>,
): Promise<SliceResult> {
  let missed = from?.missed;
  try {
    await work(slice.values);
    if (slice.refusal) throw slice.refusal;
  } catch (error) {
    if (slice.after === undefined) throw error;
    ports.telemetry.warn("A delivery passed over a run, and will come back to it.", error);
    missed = true;
  }
  if (slice.after !== undefined) return { kind: "more", bookmark: { after: slice.after, missed } };
  return { kind: missed ? "start_again" : "done" };
}

/** Calls `post` for each value, and advances the run whose header it gives. Gives how many runs that was. */
export async function postToEach<T>(
  ports: Ports,
  values: readonly T[],
  post: (value: T) => Promise<Header | undefined>,
): Promise<number> {
  const hints: Hint[] = [];
  const posted = await forAll(values, async (value) => {
    const header = await post(value);
    if (header && values.length <= ADVANCE_INLINE) await advanceOrHint(ports, header);
    else if (header) hints.push({ kind: "run", run: header.run.id });
    return header !== undefined;
  }).finally(() => sendHints(ports, hints));
  return posted.filter(Boolean).length;
}
