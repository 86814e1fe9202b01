import { describe, expect, it } from "vitest";
import { isUncertain } from "../../shared/runner/thrown.ts";
import { meet, VENDORS } from "../support/stand-ins/index.ts";
import { isPreliminary, Refusal } from "../support/stand-ins/server.ts";

const errorOf = (promise) =>
  promise.then(
    () => expect.unreachable("it did not throw"),
    (error) => error,
  );

describe.each(Object.values(VENDORS))("the $name trigger", (vendor) => {
  async function started() {
    const { service, trigger, attempt } = await meet(vendor);
    const context = attempt();
    const handle = await trigger.start(context);
    return { service, trigger, job: service.jobs[0], context: { ...context, handle } };
  }

  it("starts one job with its args, and gives its id", async () => {
    const { service, job, context } = await started();
    expect(service.jobs).toHaveLength(1);
    expect(context.handle).toEqual({ id: job.id });
    expect(JSON.stringify(job.request)).toContain("héllo 👋");
  });

  it("tells every state of the service apart", async () => {
    const { trigger, job, context } = await started();
    const pollIn = (state) => {
      job.state = state;
      return trigger.poll(context);
    };
    for (const state of [...vendor.running, "A_STATE_ADDED_LATER"]) {
      expect(await pollIn(state), state).toEqual({ status: "running" });
    }
    for (const state of vendor.success) {
      expect(await pollIn(state), state).toEqual({ status: "success", output: vendor.output(job.id) });
    }
    for (const state of vendor.failed) {
      expect(await pollIn(state)).toEqual({ status: "failed", error: expect.stringMatching(`${job.id}.*${state}`) });
    }
  });

  it("asks the service to cancel, and leaves the confirmation to polling", async () => {
    const { trigger, job, context } = await started();
    await trigger.onKill(context);
    expect(job.isCancelled).toBe(true);
    expect(await trigger.poll(context)).toEqual({ status: "running" });
  });

  it("accepts a cancel of a job that has already ended", async () => {
    const { trigger, job, context } = await started();
    for (job.state of [...vendor.success, ...vendor.failed]) {
      await expect(trigger.onKill(context)).resolves.toBeUndefined();
    }
  });

  it("throws when a running job's cancel is refused, so that it is tried again", async () => {
    const { service, trigger, context } = await started();
    service.faults.push(new Refusal(400, "NotNow", "try later"));
    await expect(trigger.onKill(context)).rejects.toThrow(`${vendor.name} answered 400 NotNow: try later`);
  });

  it("takes no failed poll for the job's end", async () => {
    const { service, trigger, context } = await started();
    service.faults.push(new Refusal(503, "Unavailable", "down"), (response) => response.writeHead(404).end("<html>"));
    await expect(trigger.poll(context)).rejects.toMatchObject({ status: 503 });
    await expect(trigger.poll(context)).rejects.toMatchObject({ status: 404 });
  });

  it("reports wrong credentials as a refusal, without showing them", async () => {
    const { service, trigger, attempt } = await meet(vendor);
    const error = await errorOf(trigger.start(attempt("mistaken")));
    expect([400, 401, 403]).toContain(error.status);
    expect(isUncertain(error)).toBe(false);
    expect(error.message).not.toMatch(/mistaken|PRIVATE KEY/);
    expect(service.jobs).toEqual([]);
  });

  it.each([
    ["a 500", new Refusal(500, "Oops", "oops")],
    ["a lost reply", "lose the reply"],
    ["a 200 that is not JSON", (response) => response.end("<html>")],
  ])("reports %s to a start as uncertain, and does not repeat it", async (_, fault) => {
    const { service, trigger, attempt } = await meet(vendor);
    service.faults.push(fault);
    expect(isUncertain(await errorOf(trigger.start(attempt())))).toBe(true);
    expect(service.requests.filter((request) => !isPreliminary(request))).toHaveLength(1);
  });

  it("gives up on a start when its signal aborts", async () => {
    const { service, trigger, attempt } = await meet(vendor);
    const controller = new AbortController();
    service.faults.push(() => controller.abort());
    expect(isUncertain(await errorOf(trigger.start({ ...attempt(), signal: controller.signal })))).toBe(true);
  });

  it("follows no redirect", async () => {
    const { service, trigger, attempt } = await meet(vendor);
    service.faults.push((response) => response.writeHead(307, { location: `${service.origin}/elsewhere` }).end());
    await expect(trigger.start(attempt())).rejects.toMatchObject({ status: 307 });
  });

  it(`has this way to recover a start whose reply was lost: ${vendor.recovery}`, async () => {
    const { service, trigger, attempt } = await meet(vendor);
    expect({ token: "idempotentFor" in trigger, find: "find" in trigger }).toEqual({
      token: vendor.recovery === "token",
      find: vendor.recovery === "find",
    });
    if (vendor.recovery === "none") return;

    const context = attempt();
    service.faults.push("lose the reply");
    await errorOf(trigger.start(context));
    for (let others = 0; others < 4; others++) await trigger.start(attempt());
    expect(await (trigger.find ?? trigger.start)(context)).toEqual({ id: service.jobs[0].id });
    expect(await trigger.find?.(attempt())).toBeUndefined();
    expect(service.jobs).toHaveLength(5);
  });
});
