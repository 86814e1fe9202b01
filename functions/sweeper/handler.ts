import middy from "@middy/core";
import { sweep } from "../../shared/engine/dispatch/sweep.ts";
import type { Ports } from "../../shared/engine/ports.ts";

/** Runs each minute, whatever the event says. */
export function createSweeper(ports: Ports): middy.MiddyfiedHandler<unknown, void> {
  return middy(() => sweep(ports));
}
