import type { Page, WebhookView, WorkflowView } from "../../../../shared/model/api/views.ts";
import { collect } from "./api.ts";
import { type Live, PACE, useLive } from "./live.ts";

export function useWorkflows(): Live<Page<WorkflowView>> {
  return useLive("workflows", () => collect("/workflows", {}));
}

export function useWebhooks(): Live<Page<WebhookView>> {
  return useLive(
    "webhooks",
    () => collect("/webhooks", {}),
    () => PACE.settled,
  );
}
