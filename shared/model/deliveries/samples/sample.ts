import type { Json, JsonObject } from "../../json.ts";
import { valueAt, withValueAt } from "../paths.ts";
import type { Layout, Samples } from "../sources/scheme.ts";

/** One event's payload, for an action or its usual one. `at` is the present, in ISO 8601 to the second. */
export type Sample = (at: string, action?: string) => JsonObject;

/** What every sample is about, so that one can cancel or resume what another started. */
export const STORY = {
  owner: "my-org",
  name: "web",
  project: "my-org/web",
  number: 42,
  issue: 7,
  discussion: 8,
  label: "deploy-preview",
  title: "Add a pricing page",
  branch: "pricing-page",
  sha: "5b1f0c7e9a3d4f6b8c2e1a0d9f7b5c3e1a2d4f60",
  baseSha: "0c9e7a5b3d1f2e4a6c8b0d9f7e5a3c1b2d4f6e80",
  mergeSha: "7d3a9c1e5f2b8d4a6c0e9b7f1a3d5c2e4b6f8a01",
  user: "contributor",
} as const;

/** ISO 8601 in whole seconds, as most senders give a time. */
export function isoSeconds(now: number): string {
  return new Date(now).toISOString().replace(/\.\d+Z$/, "Z");
}

/** Gives a sample a field that its key is made of, unless it has that field. */
export function withKeyField(sample: Json, path: string): Json {
  return valueAt(sample, path) === undefined ? withValueAt(sample, path, STORY.number) : sample;
}

/** The samples of a sender that has one for each of a list of events. */
export function listedSamples(layout: Layout, samples: ReadonlyMap<string, Sample>): Samples {
  return {
    layout: () => layout,
    events: [...samples.keys()],
    make: ({ event, action, now }) => samples.get(event)?.(isoSeconds(now), action),
  };
}
