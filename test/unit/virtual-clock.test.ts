import fc from "fast-check";
import { expect, test } from "vitest";
import { VirtualClock } from "../../shared/testing/virtual-clock.ts";

test("timers fire by their time and then in the order in which they were set, unless they are cancelled", () => {
  fc.assert(
    fc.property(fc.array(fc.record({ ms: fc.nat(8), isCancelled: fc.boolean() }), { size: "medium" }), (plans) => {
      const clock = new VirtualClock(0);
      const fired: { ms: number; index: number }[] = [];
      for (const [index, { ms, isCancelled }] of plans.entries()) {
        const timer = clock.after(ms, () => void fired.push({ ms: clock.now(), index }));
        if (isCancelled) timer.action = undefined;
      }
      const due = plans.flatMap(({ ms, isCancelled }, index) => (isCancelled ? [] : [{ ms, index }]));
      due.sort((a, b) => a.ms - b.ms);
      while (clock.step(100));
      expect(fired).toEqual(due);
    }),
  );
});
