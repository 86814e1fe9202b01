import { defineApp, github } from "belay-workflows";
import { receiveDelivery } from "../../../shared/engine/deliveries/receive-delivery.ts";
import { readHeader } from "../../../shared/engine/store/runs.ts";
import { Machine } from "../../../shared/testing/machine.ts";
import { EPOCH } from "../timing.ts";

export const gh = github("github");

export const machineOf = (flow) =>
  new Machine(defineApp({ webhooks: [gh], workflows: [flow] }), { now: EPOCH, secrets: {}, patienceMs: 60_000 });

export const running = () => ({ status: "running" as const });

export const deliver = (ports, event, sentAt?) =>
  receiveDelivery(ports, { webhook: "github", deliveryId: `${sentAt ?? event}`, event, key: "a", payload: {}, sentAt });

export const stateOf = async (ports, id, task) => (await readHeader(ports, id)).run.tasks.get(task);
