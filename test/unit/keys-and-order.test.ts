/** What users of each sender expect of keys and of order, on the test kit's engine. */
import { defineApp, github, gitlab, stripe, workflow } from "belay-workflows";
import { testApp } from "belay-workflows/testing";
import { describe, expect, it } from "vitest";

const [gh, lab, pay] = [github("github"), gitlab("gitlab"), stripe("stripe")];
const ZEROS = "0".repeat(40);

function start(options, addTasks = (wf) => wf.sleep("serve", { for: "7d" })) {
  const wf = workflow("wf", options);
  addTasks(wf);
  return testApp(defineApp({ webhooks: [gh, lab, pay], workflows: [wf] }));
}

const statesOf = async (belay) => (await belay.runs()).map(({ state }) => state);
const running = async (belay) => (await belay.runs({ state: "running" })).map(({ delivery }) => delivery?.deliveryId);
const ago = (belay, seconds) => new Date(belay.now.getTime() - seconds * 1000).toISOString();
const pull = (action) => gh.on("pull_request", { action });

describe.each([
  ["github", gh],
  ["gitlab", lab],
])("pushes to %s", (webhook, source) => {
  /** Each is two letters, for its commits, with `!` if it was forced. All are sent in one second. */
  async function survivorsOf(options, pushes) {
    const belay = start({ on: [source.on("push")], ...options });
    for (const [at, [before, after, forced]] of pushes.split(" ").entries()) {
      await belay.deliver(
        webhook,
        "push",
        { before, after, forced: forced === "!" },
        { id: `${at}:${before}${after}` },
      );
    }
    return running(belay);
  }

  describe.each([
    ["replace", { concurrency: "replace" }],
    ["cancelOn", { cancelOn: [source.on("push")] }],
  ])("under %s", (_, options) => {
    it.each([
      ["in order", "ab bc cd", "2:cd"],
      ["the newer first", "bc ab", "0:bc"],
      ["all in reverse", "de cd bc ab", "0:de"],
      ["one late", "ab cd bc", "1:cd"],
      ["a force-push back", "ab ba!", "1:ba"],
      ["a force-push far back", "ab bc ca!", "2:ca"],
      ["a force-push back that overtakes", "za ba! ab", "1:ba"],
      ["the same commits again after a force-push", "ab bc ca! ab", "3:ab"],
      ["an undone push made again", "ab ba! ab", "2:ab"],
    ])("leave the latest running: %s", async (_, pushes, latest) => {
      expect(await survivorsOf(options, pushes)).toEqual([latest]);
    });
  });

  it("are not chained by a deletion and a creation", async () => {
    const belay = start({ on: [source.on("push")], concurrency: "replace" });
    await belay.deliver(webhook, "push", { before: ZEROS, after: "a" });
    await belay.deliver(webhook, "push", { before: "x", after: ZEROS }, { id: "deletion" });
    expect(await running(belay)).toEqual(["deletion"]);
  });

  it("start nothing for a deleted branch, if its deletion cancels the workflow", async () => {
    const deletion = webhook === "github" ? gh.on("delete") : lab.on("push", { after: ZEROS });
    const belay = start({ on: [source.on("push")], cancelOn: [deletion] });
    const { decisions } = await belay.deliver(webhook, "push", { after: ZEROS });
    expect(decisions).toContainEqual({ workflow: "wf", decision: "already_ended", run: null });
    expect(await belay.runs()).toEqual([]);
  });
});

it("orders pushes that share no commit by when GitHub says they were made", async () => {
  const belay = start({ on: [gh.on("push")], concurrency: "replace" });
  await belay.deliver("github", "push", { before: "c", after: "d" }, { id: "newer" });
  await belay.deliver("github", "push", { before: "a", after: "b", "repository.pushed_at": ago(belay, 9) });
  expect(await running(belay)).toEqual(["newer"]);
});

describe("an event about something closed", () => {
  const closed = { "pull_request.state": "closed" };
  const merged = gh.on("pull_request", { action: "closed", "pull_request.merged": true });
  const mr = (action) => lab.on("merge_request", { "object_attributes.action": action });
  const onMerged = { "issue.state": "closed", "issue.pull_request.merged_at": "2030-01-01T00:00:00Z" };

  it.each([
    ["a label", pull("labeled"), pull("closed"), "pull_request.labeled", closed],
    ["the close itself", gh.on("pull_request"), pull("closed"), "pull_request.closed", {}],
    ["a review", gh.on("pull_request_review"), pull("closed"), "pull_request_review", closed],
    ["a comment on a merged one", gh.on("issue_comment"), merged, "issue_comment", onMerged],
    [
      "a label on an issue",
      gh.on("issues"),
      gh.on("issues", { action: "closed" }),
      "issues.labeled",
      { "issue.state": "closed" },
    ],
    [
      "GitLab's update",
      mr("update"),
      mr(["close", "merge"]),
      "merge_request.update",
      { "object_attributes.state": "merged" },
    ],
    ["GitLab's comment", lab.on("note"), mr("close"), "note", { "merge_request.state": "closed" }],
  ])("starts nothing that only the close would cancel: %s", async (_, on, cancelOn, event, changes) => {
    const belay = start({ on: [on], cancelOn: [cancelOn] });
    expect((await belay.deliver(on.webhook, event, changes)).explanation).toContain("already closed or deleted");
    expect(await belay.runs()).toEqual([]);
  });

  it.each([
    ["`on` names the state", gh.on("pull_request", closed), pull("closed"), "labeled"],
    [
      "`on` lists both states",
      gh.on("pull_request", { "pull_request.state": ["open", "closed"] }),
      pull("closed"),
      "labeled",
    ],
    ["`on` names the close", pull(["opened", "closed"]), pull("closed"), "closed"],
    ["only a merge cancels", pull("labeled"), merged, "labeled"],
    ["every event cancels the last one's run", gh.on("pull_request"), gh.on("pull_request"), "closed"],
  ])("starts a run if %s", async (_, on, cancelOn, action) => {
    const belay = start({ on: [on], cancelOn: [cancelOn] });
    await belay.deliver("github", `pull_request.${action}`, closed);
    expect(await statesOf(belay)).toEqual(["running"]);
  });
});

describe("a renamed repository", () => {
  const named = (name, id = 1, number = 42) => ({
    "repository.id": id,
    "repository.full_name": `my-org/${name}`,
    number,
  });
  const preview = () =>
    start({
      on: [pull(["opened", "synchronize"])],
      cancelOn: [pull("closed")],
      concurrency: "replace",
      inputKey: "my-org/{repo}#{pr}",
    });
  const keysOf = async (belay) => (await belay.runs()).map(({ key, state }) => `${key} ${state}`);

  it("keeps a pull request's key and slot, and gives a new one the new name", async () => {
    const belay = preview();
    await belay.deliver("github", "pull_request.opened", named("web"));
    await belay.deliver("github", "pull_request.synchronize", named("site"));
    for (const action of ["opened", "synchronize"])
      await belay.deliver("github", `pull_request.${action}`, named("site", 1, 57));
    await belay.deliver("github", "pull_request.closed", named("shop"));
    expect(await keysOf(belay)).toEqual([
      "my-org/web#42 cancelled",
      "my-org/web#42 cancelled",
      "my-org/site#57 cancelled",
      "my-org/site#57 running",
    ]);
  });

  it("cancels a run whose start is overtaken by the close under the new name", async () => {
    const belay = preview();
    await belay.deliver("github", "pull_request.closed", named("site"));
    await belay.deliver("github", "pull_request.opened", { ...named("web"), "pull_request.updated_at": ago(belay, 9) });
    expect(await keysOf(belay)).toEqual(["my-org/site#42 cancelled"]);
  });

  it("gives a manual run the same key by either name", async () => {
    const belay = preview();
    await belay.deliver("github", "pull_request.opened", named("web"));
    await belay.deliver("github", "star.created", named("site"), { payload: {} });
    await belay.start("wf", { repo: "site", pr: 42 });
    expect(await keysOf(belay)).toEqual(["my-org/web#42 cancelled", "my-org/web#42 running"]);
  });

  it("is known by the delivery that announces the rename, if that is the first", async () => {
    const belay = preview();
    await belay.start("wf", { repo: "web", pr: 42 });
    await belay.deliver("github", "repository.renamed", named("site"), {
      payload: { changes: { repository: { name: { from: "web" } } } },
    });
    await belay.deliver("github", "pull_request.closed", named("site"));
    expect(await keysOf(belay)).toEqual(["my-org/web#42 cancelled"]);
  });

  it("is kept apart from another that takes its old name", async () => {
    const belay = preview();
    await belay.deliver("github", "pull_request.opened", named("web"));
    await belay.deliver("github", "pull_request.opened", named("web", 2));
    await belay.deliver("github", "pull_request.opened", named("web", 2, 57));
    await belay.deliver("github", "pull_request.closed", named("site", 1, 57));
    expect(await keysOf(belay)).toEqual(["my-org/web#42 running", "my-org/web~2#42 running", "my-org/web#57 running"]);

    await belay.deliver("github", "pull_request.closed", named("blog", 2));
    expect(await statesOf(belay)).toEqual(["running", "cancelled", "running"]);
    await belay.deliver("github", "pull_request.closed", named("site"));
    expect(await statesOf(belay)).toEqual(["cancelled", "cancelled", "running"]);
  });

  it("is followed on GitLab too", async () => {
    const belay = start({ on: [lab.on("note")], cancelOn: [lab.on("merge_request")] });
    await belay.deliver("gitlab", "note");
    await belay.deliver("gitlab", "merge_request.close", {
      "project.id": 1,
      "project.path_with_namespace": "other/web",
    });
    expect(await statesOf(belay)).toEqual(["cancelled"]);
  });

  it("reaches its runs though the delivery's transaction has no room for every key", async () => {
    const workflows = Array.from({ length: 98 }, (_, at) => {
      const wf = workflow(`wf${at}`, { cancelOn: [pull("closed")], inputKey: "my-org/web#{pr}" });
      wf.sleep("serve", { for: "7d" });
      return wf;
    });
    const gate = workflow("gate", { inputKey: "my-org/web#{pr}" });
    gate.wait("closed", { for: [pull("closed")], timeout: "1d" });
    const belay = testApp(defineApp({ webhooks: [gh], workflows: [...workflows, gate] }));
    await belay.deliver("github", "pull_request.opened", named("web", 1, 1));
    for (const id of ["wf97", "gate"]) await belay.start(id, { pr: 42 });
    expect((await belay.deliver("github", "pull_request.closed", named("site"))).key).toBe("my-org/site#42");
    expect(await statesOf(belay)).toEqual(["cancelled", "success"]);
  });
});

it.each([
  ["github", "check_run", gh, "pull_request", "pull_request.head.sha"],
  ["github", "status", gh, "pull_request", "pull_request.head.sha"],
  ["gitlab", "pipeline", lab, "merge_request", "object_attributes.last_commit.id"],
])("a wait hears %s's %s under the commit's key", async (webhook, awaited, source, event, path) => {
  const key = ({ event }) => `my-org/web@${path.split(".").reduce((value, field) => value[field], event.payload)}`;
  const belay = start({ on: [source.on(event)] }, (wf) =>
    wf.wait("ci", { for: [source.on(awaited)], key, timeout: "1d" }),
  );
  await belay.deliver(webhook, event);
  await belay.deliver(webhook, awaited);
  expect(await statesOf(belay)).toEqual(["success"]);
});

describe("a slot", () => {
  async function statesAfter(on, event, ...deliveries) {
    const belay = start({ on: [on], concurrency: "replace" });
    for (const changes of deliveries) await belay.deliver(on.webhook, event, changes);
    return statesOf(belay);
  }
  const from = (fork) => ({ "workflow_run.pull_requests": [], "workflow_run.head_repository.full_name": fork });

  it("is not shared by two forks, and is by two runs on one branch", async () => {
    const forks = [from("ann/web"), from("bob/web"), from("bob/web")];
    expect(await statesAfter(gh.on("workflow_run"), "workflow_run", ...forks)).toEqual([
      "running",
      "cancelled",
      "running",
    ]);
  });

  it("is shared by events that never have a key, and not by deliveries that lack theirs", async () => {
    expect(await statesAfter(gh.on("release"), "release", {}, {})).toEqual(["cancelled", "running"]);
    const snippet = { merge_request: null };
    expect(await statesAfter(lab.on("note"), "note", snippet, snippet)).toEqual(["running", "running"]);
  });
});

it("lets one connected account's event cancel only that account's run", async () => {
  const belay = start({ on: [pay.on("coupon.created")], cancelOn: [pay.on("coupon.deleted")] });
  for (const from of [{}, { account: "acct_1" }, { account: "acct_2" }])
    await belay.deliver("stripe", "coupon.created", from);
  await belay.deliver("stripe", "coupon.deleted", { account: "acct_2" });
  expect(await statesOf(belay)).toEqual(["running", "running", "cancelled"]);
});

it("cancels on a dismissed review, though the review is older than the run", async () => {
  const belay = start({ on: [pull("labeled")], cancelOn: [gh.on("pull_request_review", { action: "dismissed" })] });
  await belay.deliver("github", "pull_request.labeled");
  await belay.deliver("github", "pull_request_review.dismissed", { "review.submitted_at": ago(belay, 3600) });
  expect(await statesOf(belay)).toEqual(["cancelled"]);
});

describe("under replace", () => {
  const options = { on: [pull("labeled")], concurrency: "replace", inputKey: "my-org/web#{pr}" };
  const label = (belay, seconds, id) =>
    belay.deliver("github", "pull_request.labeled", { "pull_request.updated_at": ago(belay, seconds) }, { id });

  it("a manual start follows a run whose sender's clock was ahead, and that sender's order still holds", async () => {
    const belay = start(options);
    await label(belay, -120, "ahead");
    await belay.start("wf", { pr: 42 });
    await label(belay, -110, "stale");
    expect(await statesOf(belay)).toEqual(["cancelled", "running", "cancelled"]);
    await label(belay, -130, "newer");
    expect(await running(belay)).toEqual(["newer"]);
  });

  it("a manual start gives way to an event in the same second, and not to one from before it", async () => {
    const belay = start(options);
    await belay.advance("500ms");
    await belay.start("wf", { pr: 42 });
    await label(belay, 60, "old");
    expect(await statesOf(belay)).toEqual(["running", "cancelled"]);
    await belay.deliver("github", "pull_request.labeled", {}, { id: "now" });
    expect(await running(belay)).toEqual(["now"]);
  });
});

describe("under skip", () => {
  async function runsAfter(...events) {
    const belay = start(
      { on: [pull(["opened", "reopened"])], cancelOn: [pull("closed")], concurrency: "skip" },
      (wf) => {
        const deploy = wf.task("deploy", { run() {} });
        wf.sleep("serve", { after: [deploy], for: "7d" });
        // It fails once, so that a cancelled run holds its slot for a while.
        const run = ({ attempt }) => (attempt === 1 ? Promise.reject(new Error("busy")) : null);
        wf.task("destroy", { teardownOf: deploy, retryDelay: "10s", run });
      },
    );
    for (const [action, seconds] of events) {
      await belay.deliver(
        "github",
        `pull_request.${action}`,
        { "pull_request.updated_at": ago(belay, seconds) },
        { id: action },
      );
    }
    await belay.advance("1m");
    return running(belay);
  }

  it("a reopen gets a run if the run that it was skipped for is cancelled by an earlier close", async () => {
    expect(await runsAfter(["opened", 30], ["reopened", 10], ["closed", 20])).toEqual(["reopened"]);
    expect(await runsAfter(["opened", 30], ["closed", 20], ["reopened", 10])).toEqual(["reopened"]);
  });

  it("a reopen gets none if the close is the latest", async () => {
    expect(await runsAfter(["opened", 30], ["reopened", 20], ["closed", 10])).toEqual([]);
  });
});
