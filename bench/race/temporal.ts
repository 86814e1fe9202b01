/** Starts a peer: Temporal's dev server on a SQLite file in WAL mode, and one worker, otherwise at their defaults. */
import { join } from "node:path";
import { freePort } from "../../infra/local/listen.ts";
import type { Marks } from "../marks.ts";
import { startProcess } from "../processes.ts";
import type { Contender } from "./contender.ts";
import { compilePeer, installServer } from "./install.ts";

const HERE = join(import.meta.dirname, "temporal");

export async function startTemporal(folder: string, marks: Marks): Promise<Contender> {
  const program = await compilePeer(HERE, "worker.ts");
  const temporal = installServer("temporal", { variable: "TEMPORAL", conda: "temporalio-cli" });
  const port = `${await freePort(0)}`;
  const server = await startProcess(
    [
      ...[temporal, "server", "start-dev", "--headless", "--ip", "127.0.0.1", "--port", port],
      ...["--db-filename", join(folder, "temporal.db"), "--sqlite-pragma", "journal_mode=WAL"],
      ...["--dynamic-config-value", "frontend.enableServerVersionCheck=false"],
    ],
    {},
    /Server:/,
  );
  const running: { stop(): Promise<void> }[] = [server];
  const stop = async (): Promise<void> => {
    for (const part of running.toReversed()) await part.stop();
  };
  try {
    const address = `127.0.0.1:${port}`;
    const worker = await startProcess(
      [process.execPath, program, address, join(HERE, "workflows.ts")],
      marks.env,
      /is ready/,
    );
    running.push(worker);
    const module: { connectClient(address: string): Promise<Omit<Contender, "pids">> } = await import(
      join(HERE, "client.ts")
    );
    const client = await module.connectClient(address);
    running.push(client);
    return { ...client, pids: [server.pid, worker.pid], stop };
  } catch (error) {
    await stop();
    throw error;
  }
}
