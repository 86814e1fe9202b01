import { join } from "node:path";
import type { Telemetry } from "../../shared/engine/ports.ts";
import type { Settings } from "../../shared/model/topology.ts";
import type { DataFolder } from "./data-folder.ts";
import { type Dynoxide, startDynoxide } from "./dynoxide.ts";
import { createTables } from "./tables.ts";

export interface Database {
  readonly endpoint: string;
  readonly tables: Settings["tables"];
  pid(): number | undefined;
  close(): Promise<void>;
}

/** The data folder's tables, on a server that is started again at the same address if it dies. */
export async function startDatabase(
  data: DataFolder,
  ports: readonly number[],
  telemetry: Telemetry,
): Promise<Database> {
  const file = join(data.path, "tables.sqlite");
  // Runtimes take turns at the same few ports, and the names keep a late call from reaching another's tables.
  const tables = { inbox: `${data.deployment}-inbox`, runs: `${data.deployment}-runs` };
  let server = await startDynoxide(ports, file);
  let restarting: Promise<void> | undefined;
  let isClosed = false;

  function watch(watched: Dynoxide): void {
    server = watched;
    void watched.exited.then((printed) => {
      if (isClosed) return;
      telemetry.warn("The local database stopped, and is starting again.", printed);
      restarting = startDynoxide([Number(new URL(watched.endpoint).port)], file).then(watch, (error: unknown) =>
        telemetry.warn("The local database is down. Restart `belay dev`.", error),
      );
    });
  }

  async function close(): Promise<void> {
    isClosed = true;
    await restarting;
    await server.stop();
  }

  await createTables(server.endpoint, tables).catch(async (error: unknown) => {
    await close();
    throw error;
  });
  watch(server);
  return { endpoint: server.endpoint, tables, pid: () => server.pid, close };
}
