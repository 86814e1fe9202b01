/** Container tasks through the real poller, gate and ECS client, against the local ECS. */
import { afterAll, afterEach, describe, it } from "vitest";
import { ServiceError } from "../../infra/local/ecs/task.ts";
import { noteContainer, pollAttempt } from "../../shared/engine/attempts/remote/poll-attempt.ts";
import { readAttempts } from "../../shared/engine/store/attempts.ts";
import { isAlive } from "../support/processes.ts";
import { startRemoteSystem } from "../support/remote/index.ts";
import { pausePoint, until } from "../support/system.ts";

const timing = { containerPoll: 500, containerLag: 3_000 };
const { system, begin } = await startRemoteSystem({ timing });
afterAll(() => system.stop());

const { ecs } = system;
const callsOf = (command, id) =>
  system.calls.filter((call) => call.command === command && JSON.stringify(call.input).includes(id));
const executorOf = (run) => until("an attempt", async () => (await run.work()).attempts[0]?.executorId);
const launchesOf = async (run) => callsOf("RunTaskCommand", await executorOf(run));
const tasksOf = (run) => executorOf(run).then((id) => ecs.tasks().filter(({ startedBy }) => startedBy === id));
const stopped = (task) => until("the task to stop", () => task.lastStatus === "STOPPED");

describe.concurrent("a container", () => {
  it("finds its own ARN and running stored before its first instruction", async ({ expect }) => {
    const run = await begin("container", { api: system.api, quick: true, output: '{"passed":7}' });
    const { stored, own } = await run.noted("looked");
    expect(stored).toMatchObject({ state: "running", taskArn: own, executorId: (await tasksOf(run))[0].startedBy });
    expect(await run.ended()).toMatchObject({ state: "success", work: { output: { passed: 7 } } });
    expect(run.all("job")).toMatchObject([{ token: "s3cret" }]);
    const [{ lines }] = await system.list(`/runs/${run.id}/tasks/work/logs`);
    expect(lines.map(({ text }) => text)).toContain("working");
  });

  it.for([
    ["container", { exit: 3 }, /exited with code 3/],
    ["container", { padding: "x".repeat(8_000) }, /overrides of task work come to 8\d\d\d characters.*8,192/],
    ["container_typed", { output: '{"passed":"all"}' }, /passed/],
    ["container_typed", {}, /did not POST an output/],
    ["container_image_only", {}, /has no localCommand/],
  ])("fails with the cause: %s %#", async ([workflow, script, cause], { expect }) => {
    const run = await begin(workflow, { quick: true, ...script });
    expect(await run.ended()).toMatchObject({ state: "failed", work: { error: expect.stringMatching(cause) } });
  });

  it("fails with ECS's reason at a Spot interruption, though it exits with 0", async ({ expect }) => {
    const run = await begin("container");
    await run.noted("job");
    ecs.interrupt((await tasksOf(run))[0].arn);
    expect((await run.ended()).work).toMatchObject({
      state: "failed",
      error: expect.stringContaining("Spot Task was interrupted"),
    });
  });

  it("keeps its ARN whatever an ECS event says", async ({ expect }) => {
    const run = await begin("container");
    const { id: executorId } = await run.noted("job");
    const [{ arn }] = await tasksOf(run);
    const other = arn.replace(/\w+$/, "f".repeat(32));
    await noteContainer(system.ports, executorId, { kind: "stopped", arn: other, exitCode: 1, reason: "other" });
    await noteContainer(system.ports, executorId, { kind: "alive", arn: other });
    await run.end();
    expect(await run.ended()).toMatchObject({ state: "success", work: { attempts: [{ taskArn: arn }] } });
  });
});

describe.concurrent("the gate", () => {
  const post = async (url, body, type = "application/json") =>
    (await fetch(url, { method: "POST", body, headers: { "content-type": type } })).status;

  it("answers 401 to a wrong token, and changes nothing", async ({ expect }) => {
    const run = await begin("container");
    const { outputUrl, id } = await run.noted("job");
    const before = await run.work();
    const claim = JSON.stringify({ taskArn: before.attempts[0].taskArn.replace(/\w+$/, "1") });
    for (const url of [`${outputUrl}0`, outputUrl.replace(/\?.*/, ""), outputUrl.replace(id, "0".repeat(32))]) {
      expect(await post(url, "1")).toBe(401);
      expect(await post(url.replace("/output", "/claim"), claim)).toBe(401);
    }
    expect(await post(outputUrl.replace("/output", "/claim"), claim)).toBe(409);
    expect(await run.work()).toEqual(before);
    await run.end();
    expect((await run.ended()).work).toMatchObject({ state: "success", output: null });
  });

  it("has a token that is not in RunTask's request, which ECS shows, and takes no id from it", async ({ expect }) => {
    const run = await begin("container");
    const { outputUrl } = await run.noted("job");
    const [{ input }] = await launchesOf(run);
    expect(JSON.stringify(input)).not.toContain(new URL(outputUrl).searchParams.get("token"));
    for (const id of JSON.stringify(input).match(/[0-9a-f]{32}/g)) {
      expect(await post(outputUrl.replace(/token=.*/, `token=${id}`), "1")).toBe(401);
    }
    expect(await post(outputUrl, "2")).toBe(200);
    await run.end();
    expect((await run.ended()).work.output).toBe(2);
  });

  it("keeps the last of ten outputs", async ({ expect }) => {
    const run = await begin("container");
    const { outputUrl } = await run.noted("job");
    for (let count = 1; count <= 10; count++) expect(await post(outputUrl, String(count))).toBe(200);
    await run.end();
    expect((await run.ended()).work).toMatchObject({ state: "success", output: 10 });
  });

  it("refuses an eleventh, and the attempt then does not succeed with an earlier one", async ({ expect }) => {
    const run = await begin("container");
    const { outputUrl } = await run.noted("job");
    for (let count = 1; count <= 10; count++) await post(outputUrl, String(count));
    expect([await post(outputUrl, "11"), await post(outputUrl, "12")]).toEqual([409, 409]);
    await run.end();
    expect((await run.ended()).work).toMatchObject({
      state: "failed",
      error: expect.stringContaining("more than 10 outputs"),
    });
  });

  it("reads an output as JSON whatever its content type, and refuses anything else", async ({ expect }) => {
    const run = await begin("container");
    const { outputUrl } = await run.noted("job");
    expect(await post(outputUrl, '\uFEFF{\r\n"text": "a+b&c=%20 é"}\r\n', "application/x-www-form-urlencoded")).toBe(
      200,
    );
    for (const bad of ["", "{", "[".repeat(201) + "]".repeat(201), new Uint8Array([0x22, 0xff, 0x22])]) {
      expect(await post(outputUrl, bad, "application/octet-stream")).toBe(400);
    }
    expect(await post(outputUrl, JSON.stringify("x".repeat(4 * 2 ** 20)))).toBe(413);
    expect(await post(outputUrl.replace("/output", "/claim"), '{"taskArn":"mine"}')).toBe(400);
    expect(await post(outputUrl.replace("/output", "/other"), "1")).toBe(404);
    expect((await fetch(outputUrl)).status).toBe(405);
    await run.end();
    expect((await run.ended()).work.output).toEqual({ text: "a+b&c=%20 é" });
    expect(await post(outputUrl, "1")).toBe(409);
  });
});

// These cases take turns, because a fault affects the whole of the shared ECS.
describe("when ECS", () => {
  afterEach(() => {
    for (const fault of Object.keys(ecs.faults)) delete ecs.faults[fault];
  });

  /** Loses the replies to more RunTask calls than the SDK makes by itself, so that the engine has to replay. */
  function loseLaunchReplies(meanwhile = () => {}) {
    let lost = 0;
    ecs.faults.loseReply = ({ action }) => {
      if (action !== "RunTask" || lost++ >= 3) return false;
      meanwhile();
      return true;
    };
  }

  /** Holds every task before its gate, until the returned function is called. */
  function holdTasks() {
    const pause = pausePoint();
    const held = pause.here();
    ecs.faults.provision = () => held;
    return pause.resume;
  }

  it("loses its reply to RunTask, the same task is adopted", async ({ expect }) => {
    loseLaunchReplies();
    const letGo = holdTasks();
    const run = await begin("container", { quick: true });
    await until("a replay", async () => (await launchesOf(run)).some(({ output }) => output));
    letGo();
    expect(await run.ended()).toMatchObject({ state: "success" });
    expect([run.all("job").length, (await tasksOf(run)).length]).toEqual([1, 1]);
  });

  it("loses that reply and forgets the token, only one of the tasks gets past the gate", async ({ expect }) => {
    loseLaunchReplies(ecs.forgetTokens);
    const letGo = holdTasks();
    const run = await begin("container", { quick: true });
    await until("a replay", async () => (await launchesOf(run)).some(({ output }) => output));
    letGo();
    const { state, work } = await run.ended();
    const tasks = await tasksOf(run);
    await Promise.all(tasks.map(stopped));
    expect([state, tasks.length, run.all("job").length]).toEqual(["success", 4, 1]);
    expect(tasks.filter(({ ends }) => ends.main).map(({ arn }) => arn)).toEqual([work.attempts[0].taskArn]);
  });

  it("launches a task after the cancel, it dies at the gate", async ({ expect }) => {
    const pause = pausePoint();
    ecs.faults.before = ({ action }) => (action === "RunTask" ? pause.here() : undefined);
    ecs.faults.ignoreStops = true;
    const run = await begin("container");
    await pause.reached;
    await run.cancel();
    expect(await run.ended()).toMatchObject({ state: "cancelled" });
    pause.resume();
    const task = await until("the launch", async () => (await tasksOf(run))[0]);
    await stopped(task);
    expect(task.ends).toEqual({ gate: { exitCode: 1 } });
    expect(run.story("job", "teardown")).toEqual([]);
    await until("StopTask", () => callsOf("StopTaskCommand", task.arn).length > 0);
  });

  it("has no capacity, the attempt waits without using a retry", async ({ expect }) => {
    ecs.faults.noCapacity = true;
    const run = await begin("container", { quick: true });
    await until("three launches", async () => (await launchesOf(run)).length >= 3);
    expect((await run.work()).waitingFor).toMatch(/capacity/i);
    ecs.faults.noCapacity = false;
    expect(await run.ended()).toMatchObject({ state: "success", work: { attempts: [{ number: 1 }] } });
  });

  /** The first tasks fail before their gates, one for each reason. */
  function failStarts(...reasons) {
    ecs.faults.provision = () => (reasons.length > 0 ? Promise.reject(new Error(reasons.shift())) : undefined);
  }
  const NO_INTERFACE = "Timeout waiting for network interface provisioning to complete.";
  const PULL_LIMIT = "CannotPullContainerError: pull image manifest has been retried 5 time(s): 429 Too Many Requests";

  it("finds no such image, the attempt fails with its reason after one launch", async ({ expect }) => {
    failStarts("CannotPullContainerError: failed to resolve ref app:1: not found");
    const run = await begin("container");
    expect((await run.ended()).work).toMatchObject({
      state: "failed",
      error: expect.stringContaining("app:1: not found"),
    });
    expect(await tasksOf(run)).toHaveLength(1);
  });

  it("fails to start a task for a passing reason, it is launched again within the attempt", async ({ expect }) => {
    failStarts(NO_INTERFACE, PULL_LIMIT);
    const run = await begin("container", { quick: true, output: '{"passed":7}' });
    expect((await run.ended()).work).toMatchObject({
      state: "success",
      output: { passed: 7 },
      attempts: [{ number: 1 }],
    });
    expect([run.all("job").length, (await tasksOf(run)).length]).toEqual([1, 3]);
  });

  it("fails to start four tasks, the attempt fails with the last reason", async ({ expect }) => {
    failStarts(NO_INTERFACE, NO_INTERFACE, NO_INTERFACE, PULL_LIMIT);
    const run = await begin("container", { quick: true });
    expect((await run.ended()).work.error).toBe(`The container did not run in 4 launches. ECS says: ${PULL_LIMIT}`);
    expect(run.story("job", "teardown")).toEqual([]);
  });

  it("loses its event, polling ends the attempt", async ({ expect }) => {
    ecs.faults.loseEvents = true;
    expect(await (await begin("container", { quick: true })).ended()).toMatchObject({ state: "success" });
  });

  it("cannot be read for a while, a healthy container gets no second copy", async ({ expect }) => {
    const run = await begin("container");
    await run.noted("job");
    const [{ arn, createdAt }] = await tasksOf(run);
    ecs.faults.before = () => new ServiceError("AccessDeniedException", "not now");
    await until(
      "failed reads past the lag",
      () => Date.now() > createdAt + timing.containerLag && callsOf("DescribeTasksCommand", arn).at(-1)?.error,
    );
    await run.end();
    expect(await run.ended()).toMatchObject({ state: "success" });
    expect([run.all("job").length, (await tasksOf(run)).length]).toEqual([1, 1]);
  });

  it("has forgotten the task, a cancel counts it as stopped after the lag", async ({ expect }) => {
    ecs.faults.loseEvents = true;
    const run = await begin("container");
    await run.noted("job");
    const [task] = await tasksOf(run);
    ecs.faults.before = () => new ServiceError("AccessDeniedException", "not now");
    await run.end();
    await stopped(task);
    ecs.forgetStoppedTasks();
    await run.cancel();
    ecs.faults.before = undefined;
    expect(await run.ended()).toMatchObject({ state: "cancelled", work: { attempts: [{ leaked: false }] } });
    expect(run.all("teardown")[0].at).toBeGreaterThan(task.createdAt + timing.containerLag);
  });
});

describe.concurrent("a system of its own", () => {
  it("reports a container that a restart cut short, and does not run it again", async ({ expect, onTestFinished }) => {
    const { system, begin } = await startRemoteSystem();
    onTestFinished(() => system.stop());
    const run = await begin("container");
    const { pid } = await run.noted("job");
    await system.restart();
    expect(isAlive(pid)).toBe(false);
    expect((await run.ended()).work).toMatchObject({
      state: "failed",
      error: expect.stringContaining("belay dev stopped"),
    });
    expect(run.story("job", "teardown")).toEqual(["job", "teardown"]);
  });

  it("replaces a task that does not reach the gate, and shuts it out when it does", async ({
    expect,
    onTestFinished,
  }) => {
    const { system, begin } = await startRemoteSystem({ timing: { containerPoll: 3_600_000 } });
    onTestFinished(() => system.stop());
    const held = [pausePoint(), pausePoint()];
    const waiting = [...held];
    Object.assign(system.ecs.faults, { ignoreStops: true, provision: () => waiting.shift().here() });
    const stops = [];
    system.ecs.faults.before = ({ action, input }) => void (action === "StopTask" && stops.push(input.task));
    const run = await begin("container", { quick: true });
    await held[0].reached;
    const [first] = system.ecs.tasks();
    const stored = async () => (await readAttempts(system.ports, [first.startedBy])).get(first.startedBy).value;
    const isParked = async () => (await stored()).lease.until === 0;
    await until("the attempt to be parked", isParked);

    // Two hours later, by the clock of one poller.
    const later = Date.now() + 2 * 3_600_000;
    const pollAt = (now) =>
      pollAttempt(
        { ...system.ports, clock: { ...system.ports.clock, now: () => now } },
        { executorId: first.startedBy, deadline: now + 900_000 },
      );
    await pollAt(later);
    expect((await run.work()).waitingFor).toMatch(/Launching it again.*did not reach the gate within 20 minutes/);
    expect(stops).toEqual([first.arn]);
    await pollAt(later + 60_000);
    await held[1].reached;

    held[0].resume();
    await stopped(first);
    expect(first.ends).toEqual({ gate: { exitCode: 1 } });
    held[1].resume();
    expect(await run.ended()).toMatchObject({
      state: "success",
      work: { attempts: [{ taskArn: system.ecs.tasks()[1].arn }] },
    });
    expect(run.all("job")).toHaveLength(1);
  });

  it("stops a task that ECS does not show yet, once it does", async ({ expect, onTestFinished }) => {
    const { system, begin } = await startRemoteSystem({ timing: { containerPoll: 500 } });
    onTestFinished(() => system.stop());
    system.ecs.faults.lagMs = 600_000;
    const run = await begin("container");
    await run.noted("job");
    await run.cancel();
    await until(
      "two refused stops",
      () => system.calls.filter((call) => call.command === "StopTaskCommand").length >= 2,
    );
    expect((await run.work()).state).toBe("stopping");
    system.ecs.faults.lagMs = 0;
    expect(await run.ended()).toMatchObject({ state: "cancelled" });
    expect(run.story("kill", "teardown")).toEqual(["kill", "teardown"]);
  });

  it("reads ECS at most ten times in each second of the clock, however many attempts are due", async ({
    expect,
    onTestFinished,
  }) => {
    const HOUR = 3_600_000;
    const { system, begin } = await startRemoteSystem({ timing: { containerPoll: HOUR, containerStart: 3 * HOUR } });
    onTestFinished(() => system.stop());
    system.ecs.faults.provision = () => new Promise(() => {});
    await Promise.all(Array.from({ length: 24 }, () => begin("container_bare")));
    await until("every launch", () => system.ecs.tasks().length === 24);
    const ids = system.ecs.tasks().map(({ startedBy }) => startedBy);
    await until("every attempt to be parked", async () =>
      [...(await readAttempts(system.ports, ids)).values()].every(({ value }) => value.lease.until === 0),
    );

    // Twelve pollers at once, on a clock that stands still, so that the count does not depend on the machine's speed.
    async function readsAt(now, due) {
      let reads = 0;
      system.ecs.faults.before = ({ action }) => {
        if (action === "DescribeTasks") reads += 1;
      };
      const ports = { ...system.ports, clock: { ...system.ports.clock, now: () => now } };
      await Promise.all(due.map((id) => pollAttempt(ports, { executorId: id, deadline: Number.POSITIVE_INFINITY })));
      return reads;
    }
    const later = Date.now() + 2 * HOUR;
    expect(await readsAt(later, ids.slice(0, 12))).toBe(10);
    expect(await readsAt(later + 1_000, ids.slice(12))).toBe(10);
  });
});
