/** The ECS adapter, through the real clients, against the local ECS. A stand-in answers the gate script's claims. */
import { fork } from "node:child_process";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { existsSync, mkdtempSync, readFileSync, realpathSync, rmSync } from "node:fs";
import { createServer, request } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { json } from "node:stream/consumers";
import { describe, it } from "vitest";
import { localClientConfig } from "../../infra/local/client-config.ts";
import { startLocalEcs } from "../../infra/local/ecs/index.ts";
import { ServiceError } from "../../infra/local/ecs/task.ts";
import { ecsContainers } from "../../shared/aws/ecs.ts";
import { hintOfEcsEvent } from "../../shared/aws/ecs-events.ts";
import { containerManifest } from "../support/container-manifest.ts";
import { isAlive } from "../support/processes.ts";
import { until } from "../support/until.ts";

const sh = (script) => ["sh", "-c", script];

const MANIFEST = containerManifest(
  {
    hello: sh('echo ran >> runs; echo "$PWD|$GREETING|$TOKEN|$MINE|$BELAY_SECRET_OTHER"; exit 3'),
    stubborn: sh('echo ran >> runs; trap "" TERM; sleep 600 & echo $$ $! > p; mv p pids; wait'),
    polite: sh('trap "echo bye; exit 0" TERM; touch pids; sleep 600 & wait'),
    leaver: sh("sleep 600 & echo $! > pids"),
    chatty: [process.execPath, "-e", 'for (let i = 0; i < 3000; i++) console.log(i + " " + "é".repeat(300))'],
    typo: ["no-such-program"],
    secretless: sh("true"),
    imageOnly: undefined,
  },
  { hello: { secrets: { TOKEN: "API" } }, secretless: { secrets: { TOKEN: "UNSET" } } },
);

async function setUp(onTestFinished) {
  const folder = realpathSync(mkdtempSync(join(tmpdir(), "belay-ecs-")));
  const claims = [];
  /** Statuses for the next claims. After them, 200. */
  const answers = [];
  const gate = createServer(async (incoming, response) => {
    claims.push((await json(incoming)).taskArn);
    const status = answers.shift() ?? 200;
    if (status === "lost") response.destroy();
    else response.writeHead(status).end(JSON.stringify({ error: { message: "It has ended." } }));
  });
  await once(gate.listen(0, "127.0.0.1"), "listening");

  const hints = [];
  const open = () =>
    startLocalEcs({
      dataDir: folder,
      cwd: folder,
      env: { PATH: process.env.PATH, MINE: "mine", BELAY_SECRET_OTHER: "other" },
      secrets: { app: async (name) => ({ API: "s3cret" })[name] },
      onEvent: async (event) => hints.push(hintOfEcsEvent(JSON.parse(JSON.stringify(event)))),
    });
  const world = {
    folder,
    claims,
    answers,
    hints,
    ecs: await open(),
    port: (changes = {}, endpoint = world.ecs.endpoint) =>
      ecsContainers({ containers: { ...world.ecs.settings(""), ...changes } }, localClientConfig(endpoint)),
    request(definition, gateEnvironment = {}) {
      const executorId = randomBytes(16).toString("hex");
      const BELAY_CLAIM_URL = `http://127.0.0.1:${gate.address().port}/claim?token=hush`;
      const variables = {
        gateEnvironment: { BELAY_CLAIM_URL, ...gateEnvironment },
        environment: { GREETING: "a 'b' $c" },
      };
      return { definition, executorId, clientToken: executorId, ...variables };
    },
    launch: async (...request) => (await world.port().launch(world.request(...request))).arn,
    ended: async (arn) => (await until("its event", () => hints.find(({ status }) => status.arn === arn))).status,
    logs: async (arn) => (await world.port().logs(arn)).map(({ text }) => text),
    read: (file) => (existsSync(join(folder, file)) ? readFileSync(join(folder, file), "utf8") : undefined),
    async pids() {
      await until("the command to begin", () => world.read("pids") !== undefined);
      return world.read("pids").trim().split(" ").map(Number);
    },
    async restart() {
      await world.ecs.close();
      hints.length = 0;
      world.ecs = await open();
    },
  };
  world.ecs.register(MANIFEST);
  onTestFinished(async () => {
    await world.ecs.close();
    gate.close();
    rmSync(folder, { recursive: true });
  });
  return world;
}

const test = it.extend({ world: async ({ onTestFinished }, use) => use(await setUp(onTestFinished)) });

describe.concurrent("a task", () => {
  test("claims with its own ARN, then runs its command with its variables and only its secrets", async ({
    world,
    expect,
  }) => {
    const request = world.request("hello");
    const { arn } = await world.port().launch(request);
    const status = await world.ended(arn);
    expect(status).toMatchObject({ kind: "stopped", exitCode: 3, stopCode: "EssentialContainerExited" });
    expect(world.hints).toEqual([{ kind: "container", executorId: request.executorId, status }]);
    expect(await world.port().describe(arn)).toEqual(status);
    expect(world.claims).toEqual([arn]);
    expect(await world.logs(arn)).toEqual([`${world.folder}|a 'b' $c|s3cret|mine|`]);
  });

  test("gets SIGTERM first", async ({ world, expect }) => {
    const arn = await world.launch("polite");
    await world.pids();
    await world.port().stop(arn, "cancelled");
    expect(await world.ended(arn)).toMatchObject({ exitCode: 0, stopCode: "UserInitiated", reason: "cancelled" });
    expect(await world.logs(arn)).toEqual(["bye"]);
  });

  test("that ignores it is killed with its children, whatever the reason's length", async ({ world, expect }) => {
    const arn = await world.launch("stubborn");
    const pids = await world.pids();
    expect(await world.port().describe(arn)).toEqual({ kind: "alive", arn });
    await world.port().stop(arn, "👋".repeat(200));
    expect(await world.ended(arn)).toMatchObject({ exitCode: 137, reason: "👋".repeat(127) });
    expect(pids.filter(isAlive)).toEqual([]);
    await world.port().stop(arn, "again");
  });

  test("leaves no child behind when it exits", async ({ world, expect }) => {
    await world.ended(await world.launch("leaver"));
    expect((await world.pids()).filter(isAlive)).toEqual([]);
  });

  test.for([
    ["typo", "spawn no-such-program ENOENT. Check the localCommand"],
    ["secretless", "belay secret set UNSET"],
  ])("that cannot start has no exit code, and says why: %s", async ([name, reason], { world, expect }) => {
    const arn = await world.launch(name);
    const stopCode = "TaskFailedToStart";
    expect(await world.ended(arn)).toEqual({ kind: "stopped", arn, stopCode, reason: expect.stringContaining(reason) });
  });

  test("that prints over a megabyte shows its last lines, and where the rest is", async ({ world, expect }) => {
    const arn = await world.launch("chatty");
    await world.ended(arn);
    const [note, ...lines] = await world.logs(arn);
    expect(note).toContain(`belay/main/${arn.split("/").at(-1)}`);
    expect(lines).toEqual(Array.from({ length: 1730 }, (_, i) => `${1270 + i} ${"é".repeat(300)}`));
  });

  test("is missing while ECS lags, and stopping it is no error", async ({ world, expect }) => {
    Object.assign(world.ecs.faults, { lagMs: 600_000, provision: () => new Promise(() => {}) });
    const arn = await world.launch("hello");
    expect(await world.port().describe(arn)).toEqual({ kind: "missing", arn });
    await world.port().stop(arn, "cancelled");
    expect(await world.logs(arn)).toEqual([]);
  });

  test("is looked for in its own cluster after a deploy has replaced it", async ({ world, expect }) => {
    const arn = await world.launch("secretless");
    await world.ended(arn);
    expect(await world.port({ cluster: "newer" }).describe(arn)).toMatchObject({ kind: "stopped" });
  });
});

describe.concurrent("the gate script", () => {
  test("repeats a claim that got no clear answer", async ({ world, expect }) => {
    world.answers.push("lost", 503, 429);
    const arn = await world.launch("hello");
    expect(await world.ended(arn)).toMatchObject({ exitCode: 3 });
    expect(world.claims).toEqual([arn, arn, arn, arn]);
  });

  test.for([401, 409, 302])("keeps the command from starting after a %i", async (status, { world, expect }) => {
    world.answers.push(status);
    const arn = await world.launch("hello");
    expect((await world.ended(arn)).reason).toContain("the gate exited with code 1");
    expect(await world.logs(arn)).toEqual([`Belay gate: the claim was refused (HTTP ${status}). It has ended.`]);
    expect(world.read("runs")).toBeUndefined();
  });

  test("gives up in time, and does not print the token", async ({ world, expect }) => {
    const arn = await world.launch("hello", { BELAY_CLAIM_URL: "no-url?token=hush", BELAY_GATE_PATIENCE_MS: "200" });
    expect((await world.ended(arn)).reason).toContain("the gate exited with code 2");
    expect(await world.logs(arn)).toEqual([expect.stringMatching(/the claim got no answer \(ERR_INVALID_URL\)[^?]*$/)]);
  });
});

describe.concurrent("a launch", () => {
  test("that is replayed gives the same task, even with other subnets", async ({ world, expect }) => {
    const request = world.request("hello");
    const first = await world.port().launch(request);
    await world.ended(first.arn);
    expect(await world.port().launch(request)).toEqual(first);
    expect(await world.port({ subnets: ["subnet-new"] }).launch(request)).toEqual(first);
    expect(world.ecs.tasks()).toHaveLength(1);
  });

  test("without capacity needs a new token", async ({ world, expect }) => {
    const request = world.request("secretless");
    world.ecs.faults.noCapacity = true;
    expect(await world.port().launch(request)).toMatchObject({ kind: "no_capacity" });
    world.ecs.faults.noCapacity = false;
    expect(await world.port().launch(request)).toMatchObject({ kind: "no_capacity" });
    expect(await world.port().launch({ ...request, clientToken: "new" })).toMatchObject({ kind: "launched" });
  });

  test.for([
    ["ClientException", "You’ve reached the limit on the number of vCPUs you can run concurrently", "no_capacity"],
    ["AccessDeniedException", "not authorized to perform: iam:PassRole", "rejected"],
    ["InvalidParameterException", "subnets can not be empty", "rejected"],
    ["InvalidParameterException", "Error retrieving subnet information: Rate exceeded", "unknown"],
    ["InvalidParameterException", "Request limit exceeded. (ErrorCode: RequestLimitExceeded)", "unknown"],
    ["ThrottlingException", "Slow down", "unknown"],
    ["ServerException", "Service Unavailable", "unknown"],
  ])("that meets %s (%s) is %s", async ([type, reason, kind], { world, expect }) => {
    world.ecs.faults.before = () => new ServiceError(type, reason);
    const launch = world.port().launch(world.request("hello"));
    expect(await launch.catch((error) => ({ kind: "unknown", reason: error.message }))).toEqual({ kind, reason });
  });

  test("is unknown when the SDK's own retry is refused after a lost reply", async ({ world, expect }) => {
    world.ecs.faults.loseReply = () => {
      world.ecs.faults.before = () => new ServiceError("AccessDeniedException", "denied");
      return true;
    };
    await expect(world.port().launch(world.request("secretless"))).rejects.toThrow("denied");
    expect(world.ecs.tasks()).toHaveLength(1);
  });

  test("whose token cannot be stored is rejected, and starts nothing", async ({ world, expect }) => {
    const result = await world.port({ tokenBucketArn: "arn:aws:s3:::gone" }).launch(world.request("hello"));
    expect(result).toEqual({ kind: "rejected", reason: expect.stringContaining("bucket gone") });
    expect(world.ecs.tasks()).toEqual([]);
  });

  test("without a localCommand is rejected with the fix", async ({ world, expect }) => {
    const reason = expect.stringMatching(/imageOnly of wf has no localCommand.*Add one/);
    expect(await world.port().launch(world.request("imageOnly"))).toEqual({ kind: "rejected", reason });
  });

  test.for([{ host: "web.example" }, { origin: "http://web.example" }])(
    "from a web page is refused: %o",
    async (headers, { world, expect }) => {
      const [response] = await once(request(world.ecs.endpoint, { method: "POST", headers }).end("{}"), "response");
      expect(await json(response)).toMatchObject({ __type: "AccessDeniedException" });
    },
  );
});

describe.concurrent("a restart", () => {
  async function expectInterrupted(world, expect, request, arn) {
    expect(await world.port().describe(arn)).toMatchObject({
      kind: "stopped",
      stopCode: "TerminationNotice",
      exitCode: 137,
    });
    expect(await world.ended(arn)).toMatchObject({ reason: "belay dev stopped while the task was running" });
    expect(await world.port().launch(request)).toEqual({ kind: "launched", arn });
    expect(world.read("runs")).toBe("ran\n");
  }

  test("ends what was running, and keeps its token and older definitions", async ({ world, expect }) => {
    const request = world.request("stubborn");
    const { arn } = await world.port().launch(request);
    const pids = await world.pids();
    await world.restart();
    expect(pids.filter(isAlive)).toEqual([]);
    await expectInterrupted(world, expect, request, arn);
    expect(await world.ended(await world.launch("hello"))).toMatchObject({ exitCode: 3 });
  });

  test("after kill -9 leaves no process, and runs no command twice", async ({ world, expect, onTestFinished }) => {
    const main = new URL("../support/ecs-main.ts", import.meta.url);
    const doomed = fork(main, [world.folder, JSON.stringify(MANIFEST)], { execArgv: ["--import", "tsx"] });
    onTestFinished(() => doomed.kill());
    const [endpoint] = await once(doomed, "message");
    const request = world.request("stubborn");
    const { arn } = await world.port({}, endpoint).launch(request);
    const pids = await world.pids();
    expect(pids.filter(isAlive)).toHaveLength(2);

    doomed.kill("SIGKILL");
    await until("its commands to die", () => !pids.some(isAlive));
    await world.restart();
    await expectInterrupted(world, expect, request, arn);
  });
});
