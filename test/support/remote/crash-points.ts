/**
 * A poller's `wrap` that stops dead at a different point for each attempt, and says where in a warning.
 * A workflow's first attempt stops before its first step, its second after that step, and so on. A step is a write
 * of the attempt, a call of `start`, or RunTask. Renewals of the lease do not count, since a slow machine makes more
 * of them. The test then kills the process, so they all crash at once.
 */
import { ATTEMPT } from "../../../shared/engine/store/attempts.ts";
import { decode } from "../../../shared/engine/store/records.ts";
import { intercept } from "../pause.ts";

const attempts = new Map();

export function wrap(_name, ports) {
  async function pass(id, point) {
    const attempt = attempts.get(id);
    if (attempt.pointsLeft === 0) ports.telemetry.warn(`crashed ${id}`, point);
    if (attempt.pointsLeft-- <= 0) await new Promise(() => {});
  }

  async function step(id, name, work) {
    await pass(id, `before ${name}`);
    const result = await work();
    await pass(id, `after ${name}`);
    return result;
  }

  function put(real, item, expect) {
    if (item.sk !== "attempt") return real(item, expect);
    const { lease, ...attempt } = decode(ATTEMPT, item).value;
    const { id, workflow } = attempt;
    const pointsLeft = [...attempts.values()].filter((other) => other.workflow === workflow).length;
    if (!attempts.has(id)) attempts.set(id, { workflow, pointsLeft });
    const seen = attempts.get(id);
    const text = JSON.stringify([attempt, lease?.epoch, lease?.until === 0]);
    if (seen.text === text && seen.pointsLeft >= 0) return real(item, expect);
    seen.text = text;
    return step(id, "a write", () => real(item, expect));
  }

  const call = (real, made, host) =>
    made.kind === "start"
      ? { result: step(made.executorId, "start", () => real(made, host).result), stop() {} }
      : real(made, host);

  return {
    ...ports,
    runs: intercept(ports.runs, { put }),
    runner: intercept(ports.runner, { open: async (real, release) => intercept(await real(release), { call }) }),
    containers: intercept(ports.containers, {
      launch: (real, request) => step(request.executorId, "RunTask", () => real(request)),
    }),
  };
}
