import { useEffect, useRef, useState } from "preact/hooks";
import type { GetAnswer, GetPath, GetRequest } from "../../../../shared/model/api/requests.ts";
import { messageOf } from "../../../../shared/model/errors.ts";
import { ApiError, get, isRefusal } from "./api.ts";
import { createStore, type Store } from "./store.ts";

/** Milliseconds between reads. On AWS each read is billed, so what has settled is read seldom. */
export const PACE = { active: 2_000, steady: 5_000, settled: 15_000, bulky: 60_000 } as const;

export type Live<T> =
  | { readonly kind: "loading" }
  | { readonly kind: "failed"; readonly status: number; readonly message: string }
  | { readonly kind: "ready"; readonly data: T };

interface Outage {
  /** When the data on screen was read, in epoch milliseconds. Undefined when there is none. */
  readonly readAt: number | undefined;
  readonly message: string;
}

/** One for each `useLive` on the page whose latest read failed. */
export const outages: Store<readonly Outage[]> = createStore<readonly Outage[]>([]);

const refreshes = createStore(0);

/** Reads everything on the page again, now. */
export function refresh(): void {
  refreshes.set(refreshes.get() + 1);
}

document.addEventListener("visibilitychange", refresh);

interface Source<T> {
  readonly load: () => Promise<T>;
  /** How long to wait before the next read, given what this one found. */
  readonly pace: (data: T) => number;
}

/** Reads a source until the returned function is called. A hidden tab reads nothing. */
function watch<T>(source: () => Source<T>, show: (live: Live<T>) => void): () => void {
  let timer: number | undefined;
  let readAt: number | undefined;
  let outage: Outage | undefined;
  // Only the latest read counts, so a slow answer from before an action cannot undo what the action showed.
  let latest = 0;

  function report(next: Outage | undefined): void {
    if (outage || next) outages.set([...outages.get().filter((other) => other !== outage), ...(next ? [next] : [])]);
    outage = next;
  }

  function fail(error: unknown): void {
    const status = error instanceof ApiError ? error.status : 0;
    const message = messageOf(error);
    // A refusal is an answer. Any other failure leaves the last good data on screen.
    const isAnswer = isRefusal(error);
    if (isAnswer) readAt = undefined;
    if (readAt === undefined) show({ kind: "failed", status, message });
    report(isAnswer ? undefined : { readAt, message });
  }

  async function read(): Promise<void> {
    clearTimeout(timer);
    if (document.hidden) return;
    const turn = ++latest;
    const [result] = await Promise.allSettled([source().load()]);
    if (turn !== latest) return;
    if (result.status === "fulfilled") {
      readAt = Date.now();
      report(undefined);
      show({ kind: "ready", data: result.value });
    } else fail(result.reason);
    timer = setTimeout(read, result.status === "fulfilled" ? source().pace(result.value) : PACE.steady);
  }

  const unsubscribe = refreshes.subscribe(read);
  void read();
  return () => {
    latest++;
    clearTimeout(timer);
    unsubscribe();
    report(undefined);
  };
}

/** Keeps what `load` reads up to date. A new `key` means that it is a different thing, which loads afresh. */
export function useLive<T>(key: string, load: Source<T>["load"], pace: Source<T>["pace"] = () => PACE.steady): Live<T> {
  const [shown, setShown] = useState<{ readonly key: string; readonly live: Live<T> }>();
  const source = useRef({ load, pace });
  source.current = { load, pace };
  useEffect(
    () =>
      watch(
        () => source.current,
        (live) => setShown({ key, live }),
      ),
    [key],
  );
  return shown?.key === key ? shown.live : { kind: "loading" };
}

export function useApi<Path extends GetPath>(
  path: Path,
  request: GetRequest<Path>,
  pace?: Source<GetAnswer<Path>>["pace"],
): Live<GetAnswer<Path>> {
  return useLive(JSON.stringify([path, request]), () => get(path, request), pace);
}

export function dataOf<T>(live: Live<T>): T | undefined {
  return live.kind === "ready" ? live.data : undefined;
}
