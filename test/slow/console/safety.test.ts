import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { describe, expect, it, onTestFinished } from "vitest";
import { CONSOLE_FOLDER, PACKAGE_ROOT } from "../../../infra/build/paths.ts";
import { listen, originOf } from "../../../infra/local/listen.ts";
import { act, deliveryView, heading, keyView, launch, panel, rows, shows, useConsole } from "./browser.ts";
import { startCommand, startProxy } from "./command.ts";

const world = useConsole();

describe("untrusted text", () => {
  const MARKUP = `<img src=x onerror=alert(1)><script>alert(2)</script>"'&amp;%2F?a=b#c`;

  it("stays text in keys, ids, events, payloads, outputs, errors and logs", async () => {
    const payload = {
      id: MARKUP,
      type: MARKUP,
      key: MARKUP,
      text: MARKUP,
      start: true,
      [MARKUP]: "javascript:alert(3)",
    };
    const delivery = await world.system.sendAndApply("generic", MARKUP, payload);
    const { id } = await world.system.waitForRun(delivery.runs[0], "failed");
    const page = await world.open("/nowhere");
    for (const [view, place] of [
      ["/runs", "tbody"],
      [`/runs/${id}?task=say`, ".logs"],
      [`/runs/${id}?task=say`, ".json"],
      [`/runs/${id}?task=fail`, ".error"],
      [`/deliveries?webhook=generic&key=${encodeURIComponent(MARKUP)}`, "tbody"],
      [deliveryView(delivery), ".json"],
      ["/keys", "tbody"],
      [keyView(MARKUP), ".story"],
    ]) {
      await page.goto(`${world.system.api}/#${view}`);
      await shows(page.locator(place), "<img src=x onerror=alert(1)><script>alert(2)</script>");
      expect(await page.locator('body :is(img, script), a:not([href^="#/"])').count(), view).toBe(0);
    }

    await page.getByRole("link", { name: MARKUP }).first().click();
    await shows(panel(page, "Payload"), "javascript:alert(3)");
    await page.locator(".facts").getByRole("link").click();
    await shows(panel(page, "Story"), id);
    expect(await page.getByRole("heading", { level: 1 }).innerText()).toBe(MARKUP);
  });

  it("with half a character in it does not stop a list from drawing", async () => {
    await world.system.start("quick", { name: "half\ud83d" });
    await shows(rows(await world.open("/runs")), "quick half");
  });

  it("could not become markup or reach another origin even through a fault in the console", async () => {
    const page = await world.open("/runs");
    await expect(page.evaluate(() => document.body.insertAdjacentHTML("beforeend", "<b>"))).rejects.toThrow(
      /TrustedHTML/,
    );
    await expect(page.evaluate((url) => fetch(url, { mode: "no-cors" }), world.system.webhooks)).rejects.toThrow();
    await expect.poll(() => world.takeFaults().join()).toMatch(/Policy: .*connect-src/);
  });

  it("of 3 MB is drawn only in part", async () => {
    const rowsOfData = Array.from({ length: 100_000 }, (_, index) => ({ index }));
    const delivery = await world.system.sendAndApply("generic", "big", {
      id: "big",
      type: "big",
      text: "y".repeat(1_500_000),
      rowsOfData,
    });
    const page = await world.open(deliveryView(delivery));
    await page.getByText("[100,000 items]").click();
    await shows(panel(page, "Payload"), "Show more (99,900 entries)", "Show more (1,499,002 characters)");
    expect(await page.locator("*").count()).toBeLessThan(2_000);
  });
});

describe("the prebuilt console", () => {
  it("is under 300 KB gzipped", () => {
    const files = readdirSync(CONSOLE_FOLDER);
    expect(files.sort()).toEqual(["index.html", "main.css", "main.js"]);
    const bytes = files.reduce((sum, file) => sum + gzipSync(readFileSync(join(CONSOLE_FOLDER, file))).length, 0);
    expect(bytes).toBeLessThan(300_000);
  });

  it("is served by belay dev, at the link that belay console prints", async () => {
    const flags = [
      "--config",
      join(PACKAGE_ROOT, "examples/preview/belay.config.ts"),
      "--data",
      join(world.system.folder, "dev"),
    ];
    await startCommand(["dev", "--port", "0", ...flags]);
    const page = await world.open((await startCommand(["console", ...flags])).url);
    await page.getByRole("link", { name: "Workflows" }).click();
    await shows(rows(page), "deploy_preview", "label.name deploy-preview");
  });

  it("says so while the config of belay dev fails to reload", async () => {
    const config = join(world.system.folder, "edited.config.ts");
    const good = `import { defineApp } from "belay-workflows"; export default defineApp({ workflows: [] });`;
    writeFileSync(config, good);
    const { api } = await startCommand(["dev", "--port", "0", "--config", config, "--data", `${config}.data`]);
    const page = await world.open(api);
    await shows(page.getByRole("main"), "Nothing needs a person");
    writeFileSync(config, `throw new Error("A slip of the pen"); ${good}`);
    await shows(page.getByRole("alert"), "The config did not reload", "A slip of the pen");
    writeFileSync(config, good);
    await shows(page.getByRole("alert"), /^$/);
  });
});

// The failed run of `echo` that these look for is left by the first test of this file.
describe("belay console --stack", () => {
  it("works from its link, which leaves the address bar, and then in other tabs", async () => {
    const { url, origin } = await startProxy(world.system.api);
    const { id } = await world.system.start("deploy_preview", { pr: 1 });
    const page = await world.open(url);
    await shows(rows(page), "echo");
    await shows(page.getByRole("banner"), "Prod");
    expect(page.url()).toBe(`${origin}/#/`);

    const tab = await page.context().newPage();
    await tab.goto(`${origin}/#/runs/${id}`);
    await act(heading(tab), "Cancel run");
    await world.system.waitForRun(id, "cancelled");
  });

  it("shows nothing without the token, and says which link to open", async () => {
    const { url, origin } = await startProxy(world.system.api);
    const page = await world.open(`${origin}/#/workflows`);
    await shows(page.getByRole("alert"), "Open the link that `belay console` printed");
    await page.goto(url);
    await shows(rows(page), "echo");
  });

  it("gives a page on another local port neither the token nor the API", async () => {
    const { url, origin, token } = await startProxy(world.system.api);
    const seen = [];
    const neighbour = createServer((request, response) => {
      seen.push(request.headers);
      response.writeHead(200, { "content-type": "text/html" }).end("<title>Another app</title>");
    });
    const neighbourOrigin = originOf(await listen(neighbour, 0));
    const browser = await launch();
    onTestFinished(async () => {
      await browser.close();
      neighbour.close();
    });
    const page = await browser.newPage();
    await page.goto(url);
    await shows(rows(page), "echo");

    await page.goto(neighbourOrigin);
    const stored = await page.evaluate(() =>
      JSON.stringify([localStorage, sessionStorage, document.cookie, document.referrer]),
    );
    expect(JSON.stringify([seen, stored])).not.toContain(token);
    await page.evaluate(
      ([target, secret]) =>
        Promise.allSettled([
          fetch(target, { method: "POST", mode: "no-cors", credentials: "include" }),
          fetch(target, { method: "POST", headers: { authorization: `Bearer ${secret}` } }),
        ]),
      [`${origin}/api/workflows/quick/pause`, token],
    );
    expect(await world.system.get("/workflows/quick")).toMatchObject({ paused: false });
  });
});
