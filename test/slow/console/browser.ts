/** A real Chromium, whose every page is watched for what the console must never do. */
import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { type BrowserContextOptions, chromium, type Locator, type Page } from "playwright-core";
import { afterAll, afterEach, beforeAll, expect } from "vitest";
import { type System, type SystemOptions, startSystem } from "../../support/system.ts";
import { APP } from "./app.ts";

/** These keep the browser itself off the network. */
const QUIET = [
  "--disable-gpu",
  "--disable-quic",
  "--no-first-run",
  "--disable-background-networking",
  "--disable-component-update",
  "--disable-sync",
];

export const PATIENCE_MS = 45_000;

function findChromium(): string {
  const folders = (process.env.PATH ?? "").split(delimiter);
  const candidates = ["chromium", "chromium-browser"].flatMap((name) => folders.map((folder) => join(folder, name)));
  const found = process.env.CHROMIUM ?? candidates.find((path) => existsSync(path));
  if (!found) throw new Error("These tests need Chromium. Put it on PATH, or set CHROMIUM to the browser's path.");
  return found;
}

export const launch = () => chromium.launch({ executablePath: findChromium(), args: QUIET });

/** Starts a browser for one file. A test fails on a policy violation, an exception or a foreign request. */
export function useBrowser() {
  let browser: Awaited<ReturnType<typeof launch>>;
  let faults: string[] = [];

  beforeAll(async () => {
    browser = await launch();
  });
  afterEach(async () => {
    await Promise.all(browser.contexts().map((context) => context.close()));
    expect(watched.takeFaults()).toEqual([]);
  });
  afterAll(() => browser?.close());

  const watched = {
    async open(url: string, contextOptions: BrowserContextOptions = {}): Promise<Page> {
      const context = await browser.newContext({ locale: "en-US", ...contextOptions });
      context.setDefaultTimeout(PATIENCE_MS);
      await context.route(
        (target) => target.origin !== new URL(url).origin,
        (route) => {
          faults.push(`Foreign request: ${route.request().url()}`);
          return route.abort();
        },
      );
      context.on("weberror", (error) => faults.push(`Exception: ${error.error().message}`));
      context.on("console", (message) => {
        if (/Content.Security.Policy|Trusted/i.test(message.text())) faults.push(`Policy: ${message.text()}`);
      });
      const page = await context.newPage();
      await page.goto(url);
      return page;
    },
    /** The faults so far, for a test that causes one on purpose. */
    takeFaults() {
      const taken = faults;
      faults = [];
      return taken;
    },
  };
  return watched;
}

/** A browser, and a local system whose console it opens. */
export function useConsole(options: SystemOptions = {}) {
  const { open, takeFaults } = useBrowser();
  const world = {
    system: undefined as System,
    takeFaults,
    /** Opens a view, such as `/runs`, or a whole link. */
    open: (view: string, contextOptions?: BrowserContextOptions) =>
      open(view.startsWith("http") ? view : `${world.system.api}/#${view}`, contextOptions),
  };
  beforeAll(async () => {
    world.system = await startSystem({ source: APP, recordCalls: false, ...options });
  });
  afterAll(() => world.system?.stop());
  return world;
}

/** Waits until an element's text holds each of these. */
export async function shows(locator: Locator, ...texts: (string | RegExp)[]) {
  for (const text of texts) {
    const read = async () => (await locator.allInnerTexts()).join(" ").replace(/\s+/g, " ");
    await expect.poll(read, { timeout: PATIENCE_MS }).toMatch(text);
  }
}

export const panel = (page: Page, name: string) =>
  page.locator("section.panel").filter({ has: page.getByRole("heading", { name, exact: true, level: 2 }) });

export const heading = (page: Page) => page.locator("main > header");

export const rows = (scope: Page | Locator) => scope.locator("tbody tr");

export const node = (page: Page, task: string) =>
  panel(page, "Graph").getByRole("link", { name: new RegExp(`^${task} `) });

export const button = (scope: Page | Locator, name: string) => scope.getByRole("button", { name, exact: true });

/** Presses an action's button, fills in its dialog, confirms, and waits for it to close. */
export async function act(scope: Locator, name: string, fill?: (dialog: Locator) => Promise<unknown>) {
  const dialog = scope.page().getByRole("dialog");
  await button(scope, name).click();
  await fill?.(dialog);
  await button(dialog, name).click();
  await shows(dialog, /^$/);
}

export async function search(page: Page, text: string) {
  await page.getByRole("searchbox", { name: "Search" }).fill(text);
  await page.keyboard.press("Enter");
}

export const keyView = (key: string) => `/keys?key=${encodeURIComponent(key)}`;

export const deliveryView = ({ webhook, deliveryId }) => `/deliveries/${webhook}/${encodeURIComponent(deliveryId)}`;
