/** The REST API of the local runtime or of a stack. */
import { type Api, apiAt } from "../infra/client/api.ts";
import { findRuntime, type Target } from "./target.ts";

export async function connect(target: Target): Promise<Api> {
  const endpoint =
    target.kind === "local"
      ? { api: findRuntime(target).api }
      : await (await import("../infra/client/stack.ts")).openStack(target.name);
  return apiAt(async () => endpoint);
}
