import { describe, expect, it } from "vitest";
import { pullRequest, taskOf } from "../../support/system.ts";
import { act, button, heading, node, PATIENCE_MS, panel, rows, shows, useConsole } from "./browser.ts";

const world = useConsole();

async function runningPreview(pr: number) {
  const { runs } = await world.system.sendAndApply("github", "pull_request", pullRequest("labeled", pr));
  await world.system.waitForTask(runs[0], "e2e", "running");
  return runs[0];
}

describe("the list of runs", () => {
  it("filters by workflow, state and key, and pages, all in its address", async () => {
    const { system } = world;
    for (let index = 0; index < 27; index++) await system.start("quick", { name: `a b+c/${index}#é` });
    await system.waitForRun((await system.start("flaky")).id);
    const page = await world.open("/runs");

    await page.getByLabel("Workflow").selectOption("quick");
    await shows(rows(page).first(), "a b+c/26#é");
    expect(await rows(page).count()).toBe(25);
    await page.getByRole("link", { name: "Older" }).click();
    await page.reload();
    await shows(rows(page).last(), "a b+c/0#é");
    expect(await rows(page).count()).toBe(2);

    await page.getByLabel("Key").fill("  a b+c/7#é ");
    await page.keyboard.press("Enter");
    await shows(rows(page).first(), "a b+c/7#é");
    expect(await rows(page).count()).toBe(1);

    await page.getByLabel("State").selectOption("failed");
    await shows(page.getByRole("main"), "No run matches");
    await page.getByRole("link", { name: "Show all runs" }).click();
    await page.getByLabel("State").selectOption("failed");
    await shows(rows(page), /^\S+ Failed flaky .* A task failed$/);
  });

  it("builds on a change of address that the browser has yet to announce", async () => {
    const page = await world.open("/runs?workflow=quick&key=nothing");
    // All in one turn of the page's event loop, so that no `hashchange` comes between.
    await page.getByRole("link", { name: "Show all runs" }).evaluate((link) => {
      link.click();
      const state = document.querySelector("select[aria-label=State]");
      state.value = "failed";
      state.dispatchEvent(new Event("change"));
      const key = document.querySelector("input[aria-label=Key]");
      key.value = "nobody";
      key.form.requestSubmit();
    });
    await expect.poll(() => new URL(page.url()).hash, { timeout: PATIENCE_MS }).toBe("#/runs?state=failed&key=nobody");
  });
});

describe("a run", () => {
  it("follows a cancel by webhook without a reload, and says why it was cancelled", async () => {
    const id = await runningPreview(1);
    const page = await world.open(`/runs/${id}`);
    await shows(node(page, "e2e"), "Running");
    await shows(node(page, "destroy"), "Teardown", "Pending");
    await shows(panel(page, "Why was this not cancelled?"), "matches a cancel condition");

    const { deliveryId } = await world.system.send("github", "pull_request", pullRequest("closed", 1));
    await shows(heading(page), "Cancelled");
    await shows(node(page, "e2e"), "Cancelled");
    await shows(node(page, "destroy"), "Success");
    await shows(page.locator("main > .callout"), `Cancelled by webhook github delivery ${deliveryId}`);
    await shows(panel(page, "Why was this cancelled?"), deliveryId);
    await shows(panel(page, "e2e"), "Told to stop", "because of a cancel", "After the stop It");

    await panel(page, "Timeline").getByRole("link", { name: "onFailure" }).click();
    await shows(panel(page, "onFailure"), "The preview is over: cancelled");
  });

  it("answers why one delivery did not cancel it", async () => {
    const id = await runningPreview(2);
    const other = await world.system.sendAndApply("github", "pull_request", pullRequest("closed", 902));
    const { explanation } = await world.system.get(`/runs/${id}/why?delivery=${other.deliveryId}`);
    const page = await world.open(`/runs/${id}`);
    await page.getByLabel("Delivery id").fill(other.deliveryId);
    await button(page, "Ask").click();
    await shows(panel(page, "Why was this not cancelled?"), explanation, "my-org/web#902");
  });

  it("shows each attempt with its own error, executor id and logs, then clears the task", async () => {
    const run = await world.system.waitForRun((await world.system.start("flaky")).id);
    const [first, second] = taskOf(run, "fetch").attempts;
    const page = await world.open(`/runs/${run.id}`);
    const details = panel(page, "fetch");
    await shows(details, "The upstream refused try 2", second.executorId, "Try number 2");
    await shows(node(page, "store"), "Upstream failed");
    await shows(page.locator("main > .callout"), "A task failed: fetch");
    expect(
      await panel(page, "Timeline")
        .getByRole("img", { name: /^Attempt \d: Failed/ })
        .count(),
    ).toBe(2);

    await details.getByRole("link", { name: "Attempt 1" }).click();
    await page.reload();
    await shows(details, "The upstream refused try 1", first.executorId, "Try number 1");

    await act(details, "Clear", (dialog) => dialog.getByLabel("Use the deployed code").check());
    await shows(heading(page), "Success");
    await shows(details, "Output", "rows: 12", "Try number 3");
    await shows(panel(page, "Earlier endings"), "Failed", "A task failed");
  });

  it("shows a container's ARN and logs", async () => {
    const run = await world.system.waitForRun((await world.system.start("boxed")).id, "success");
    const page = await world.open(`/runs/${run.id}`);
    await shows(
      panel(page, "build"),
      taskOf(run, "build").attempts[0].taskArn,
      "Built in the container",
      "Exit code 0",
    );
  });

  it("says what it waits for, and what blocks it", async () => {
    const { runs } = await world.system.sendAndApply("github", "pull_request", pullRequest("opened", 3));
    await world.system.waitForTask(runs[0], "merged", "waiting");
    await shows(panel(await world.open(`/runs/${runs[0]}`), "merged"), /Waiting until [A-Z][a-z]+ \d.*action closed/);

    const holder = await runningPreview(4);
    const page = await world.open(`/runs/${(await world.system.start("deploy_preview", { pr: 4 })).id}`);
    await shows(page.locator("main > .callout"), `Blocked by run ${holder}`);
    await page.getByRole("link", { name: holder }).click();
    await shows(heading(page), holder, "Running");
  });

  it("asks before it cancels, clears or marks, and does nothing at Go back", async () => {
    const id = await runningPreview(5);
    const page = await world.open(`/runs/${id}?task=e2e`);
    const posts = [];
    page.on(
      "request",
      (request) =>
        request.method() === "POST" &&
        !request.url().endsWith("/preview") &&
        posts.push(new URL(request.url()).pathname),
    );
    for (const name of ["Cancel run", "Clear", "Mark"]) {
      await button(page, name).click();
      await button(page.getByRole("dialog"), "Go back").click();
    }
    expect(posts).toEqual([]);

    await act(panel(page, "e2e"), "Mark", (dialog) => dialog.getByLabel("Success").check());
    await shows(node(page, "e2e"), "Success");
    await act(heading(page), "Cancel run");
    await shows(heading(page), "Cancelled");
    expect(await world.system.run(id)).toMatchObject({ state: "cancelled", cause: "operator" });
    expect(posts).toEqual([`/api/runs/${id}/tasks/e2e/mark`, `/api/runs/${id}/cancel`]);

    await page.getByRole("link", { name: "Audit" }).click();
    await shows(rows(page).filter({ hasText: id }), /Task mark .* task e2e, state success/, "Run cancel");
  });

  it("draws a fan-out of 10,000 as one node with counts, and gives each item an address", async () => {
    const { id } = await world.system.start("fan");
    const page = await world.open(`/runs/${id}`);
    await shows(node(page, "shard"), "10,000 items", "Pending 9,998", "Waiting 2");
    expect(await panel(page, "Graph").getByRole("link").count()).toBe(1);

    await page.getByLabel("Item state").selectOption("waiting");
    await expect.poll(() => rows(panel(page, "shard")).count(), { timeout: 30_000 }).toBe(2);
    await page.getByRole("link", { name: "shard[1]" }).click();
    await page.reload();
    await act(panel(page, "shard[1]"), "Mark", (dialog) => dialog.getByLabel("Failed").check());
    await shows(node(page, "shard"), "Failed 1", "Pending 9,997");
    await shows(panel(await world.open(`/runs/${id}?task=shard&item=9999`), "shard[9999]"), "Pending");
  });

  it("keeps a graph of 400 tasks at reading size, and finds any task in it", async () => {
    const page = await world.open(`/runs/${(await world.system.start("wide")).id}`);
    await shows(node(page, "shard_0"), "and 199 like it", "Pending 200");
    await page.getByLabel("Find tasks").fill("step_150");
    await panel(page, "Timeline").getByRole("link").click();
    await panel(page, "step_150").waitFor();
    const box = await node(page, "step_150").boundingBox();
    expect(box.width).toBeGreaterThan(150);
    expect(box.x).toBeGreaterThan(0);
    expect(box.x + box.width).toBeLessThan(page.viewportSize().width);

    await button(page, "Zoom in").press("Tab");
    await page.keyboard.press("ArrowRight");
    await shows(page.locator(":focus"), /^step_151 /);
  });

  it("draws only a part of a huge output and a long log until asked for more", async () => {
    const run = await world.system.waitForRun((await world.system.start("bulky")).id, "success");
    const page = await world.open(`/runs/${run.id}`);
    await button(page, "Load the large output").click();
    await page.getByText("[50,000 items]").click();
    await shows(panel(page, "dump"), "Show more (49,900 entries)", "line 5000");
    expect(await page.locator("*").count()).toBeLessThan(5_000);
    expect((await page.locator("body").innerText()).length).toBeLessThan(50_000);

    await button(page, "Show more (4,700 earlier lines)").click();
    await shows(panel(page, "dump"), "line 4401 ");
  });
});
