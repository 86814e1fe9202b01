/** Stands in for an EventBridge rule: calls `tick` every `ms`, never twice at once. Gives the function that stops it. */
export function startSchedule(ms: number, tick: () => Promise<void>, onError: (error: unknown) => void): () => void {
  let isBusy = false;
  const timer = setInterval(async () => {
    if (isBusy) return;
    isBusy = true;
    await tick().catch(onError);
    isBusy = false;
  }, ms);
  return () => clearInterval(timer);
}
