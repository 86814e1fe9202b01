/**
 * The built command, under a heap cap. Real runs are too small for a cap to notice 2,000 of them, so a stand-in API
 * pads each one's key until they come to more than twice the cap.
 */
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { expect, onTestFinished, test } from "vitest";
import { PACKAGE_ROOT } from "../../../infra/build/paths.ts";
import { DEV_FILE } from "../../../infra/local/data-folder.ts";
import { listen, originOf } from "../../../infra/local/listen.ts";

const HEAP_MB = 40;
const COUNT = 2_000;
/** Short, as the API's pages may be, so that one page is far below the cap. */
const PAGE = 20;
const KEY = "k".repeat(45_000);

const newestFirst = Array.from({ length: COUNT }, (_, index) => String(COUNT - index));

/** Gives how the command ended, the ids that it acted on in their order, and the files that it left. */
async function runCapped(...args: string[]) {
  const acted: string[] = [];
  const server = createServer((request, response) => {
    const { pathname, searchParams } = new URL(request.url, "http://localhost");
    if (request.method === "POST") {
      acted.push(pathname.split("/").at(-2));
      return response.end("{}");
    }
    const start = Number(searchParams.get("cursor"));
    const end = start + PAGE;
    const items = newestFirst
      .slice(start, end)
      .map((id) => ({ id, deliveryId: id, webhook: "github", key: KEY, state: Number(id) % 2 ? "queued" : "running" }));
    return response.end(JSON.stringify({ items, cursor: end < COUNT ? String(end) : null }));
  });
  const data = mkdtempSync(join(tmpdir(), "belay-bulk-"));
  onTestFinished(() => {
    server.close().closeAllConnections();
    rmSync(data, { recursive: true });
  });
  writeFileSync(join(data, DEV_FILE), JSON.stringify({ pid: process.pid, api: originOf(await listen(server, 0)) }));

  const command = [`--max-old-space-size=${HEAP_MB}`, join(PACKAGE_ROOT, "dist/cli/main.js"), ...args];
  const child = spawn(process.execPath, [...command, "--since", "1h", "--yes", "--data", data], {
    env: { TMPDIR: data },
    stdio: ["ignore", "pipe", "ignore"],
  });
  const [stdout, [status]] = await Promise.all([text(child.stdout), once(child, "exit")]);
  return { status, stdout, acted, files: readdirSync(data) };
}

test("a cancel of 2,000 runs holds a page at a time, and takes the queued ones first", async () => {
  const { status, stdout, acted, files } = await runCapped("cancel");
  expect([status, stdout, files]).toEqual([0, "Cancelled 2000 runs.\n", [DEV_FILE]]);
  expect(acted.toSorted()).toEqual(newestFirst.toSorted());
  // Four requests are under way at once, so a few can change places.
  expect(acted.slice(0, COUNT / 2 - 4).filter((id) => Number(id) % 2 === 0)).toEqual([]);
});

test("a replay of 2,000 deliveries holds a page at a time, and goes from the oldest", async () => {
  const { status, acted } = await runCapped("replay");
  expect([status, acted]).toEqual([0, newestFirst.toReversed()]);
});
