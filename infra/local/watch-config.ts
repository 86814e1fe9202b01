/** Rebuilds a config when one of its files changes. */
import { statSync } from "node:fs";
import { dirname } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import type { Release } from "../../shared/model/app/manifest.ts";
import { ConfigError } from "../build/config-error.ts";
import { loadRelease } from "../build/release.ts";

/** Polling by path sees a save by rename, a switch of branch and a shared volume alike. A config has few files. */
const LOOK_EVERY_MS = 200;

/** An editor may empty a file, or move it away, just before it writes. */
const SETTLE_MS = 50;

export interface ConfigListener {
  onRelease(release: Release): Promise<void>;
  /** The config does not build, or `onRelease` threw. */
  onError(error: unknown): void;
}

export interface WatchedConfig {
  readonly release: Release;
  /** Reports each change since `release` was built, one at a time, until the signal aborts. */
  watch(listener: ConfigListener, signal: AbortSignal): Promise<void>;
}

/** By path, what the file looked like. */
type Stamps = ReadonlyMap<string, string>;

function statOf(path: string): { readonly stamp: string; readonly changedAt: number } {
  try {
    const { ino, size, ctimeMs } = statSync(path);
    return { stamp: `${ino}/${size}/${ctimeMs}`, changedAt: ctimeMs };
  } catch {
    return { stamp: "missing", changedAt: 0 };
  }
}

/** A file that changed while it was being built gets no stamp, so that it is built again. */
function stampsOf(paths: readonly string[], builtFrom: number): Stamps {
  return new Map(
    paths.map((path) => {
      const { stamp, changedAt } = statOf(path);
      return [path, changedAt >= builtFrom && changedAt <= Date.now() + 1 ? "" : stamp];
    }),
  );
}

function hasChanged(stamps: Stamps): boolean {
  return [...stamps].some(([path, stamp]) => statOf(path).stamp !== stamp);
}

/** Throws if the config is broken from the start. */
export async function openConfig(config: string): Promise<WatchedConfig> {
  const openedAt = Date.now();
  const first = await loadRelease(config);
  let goodFiles = [config, ...first.files];
  let stamps = stampsOf(goodFiles, openedAt);

  async function rebuild(listener: ConfigListener): Promise<void> {
    const startedAt = Date.now();
    try {
      const { release, files } = await loadRelease(config);
      goodFiles = [config, ...files];
      stamps = stampsOf(goodFiles, startedAt);
      await listener.onRelease(release);
    } catch (error) {
      // The cure may be a file that does not exist yet, which will show in its folder.
      const suspects = [...goodFiles, ...(error instanceof ConfigError ? error.files : [])];
      stamps = stampsOf([...suspects, ...suspects.map((file) => dirname(file))], startedAt);
      listener.onError(error);
    }
  }

  return {
    release: first.release,
    async watch(listener, signal) {
      while (!signal.aborted) {
        const isStale = hasChanged(stamps);
        await delay(isStale ? SETTLE_MS : LOOK_EVERY_MS);
        if (isStale && !signal.aborted) await rebuild(listener);
      }
    },
  };
}
