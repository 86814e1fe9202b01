/**
 * Gives a function that does each key's work one round at a time. All who ask during a round share the next, which
 * begins after they asked and so misses nothing that they had seen.
 */
export function createCoalescer(): (key: string, work: () => Promise<void>) => Promise<void> {
  const rounds = new Map<string, { readonly done: Promise<void>; next?: Promise<void> }>();
  return function coalesce(key, work): Promise<void> {
    const current = rounds.get(key);
    if (current) {
      const again = (): Promise<void> => coalesce(key, work);
      current.next ??= current.done.then(again, again);
      return current.next;
    }
    const done = work().finally(() => rounds.delete(key));
    rounds.set(key, { done });
    return done;
  };
}
