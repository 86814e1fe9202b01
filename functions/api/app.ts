import { OpenAPIHono } from "@hono/zod-openapi";
import type { Ports } from "../../shared/engine/ports.ts";
import { type AnyEndpoint, ENDPOINTS } from "../../shared/model/api/endpoints/all.ts";
import { failureOf, refusal } from "./failure.ts";
import { DELIVERY_HANDLERS } from "./handlers/deliveries.ts";
import { RECORD_HANDLERS } from "./handlers/records.ts";
import { RESOURCE_HANDLERS } from "./handlers/resources.ts";
import { RUN_HANDLERS } from "./handlers/runs.ts";
import { TASK_HANDLERS } from "./handlers/tasks.ts";
import { WORKFLOW_HANDLERS } from "./handlers/workflows.ts";
import { type App, type Handler, type Handlers, serve } from "./serve.ts";

const HANDLERS: Handlers<AnyEndpoint> = {
  ...WORKFLOW_HANDLERS,
  ...RUN_HANDLERS,
  ...TASK_HANDLERS,
  ...DELIVERY_HANDLERS,
  ...RESOURCE_HANDLERS,
  ...RECORD_HANDLERS,
};

export function createApp(ports: Ports): App {
  // With `strict` off, a trailing slash makes no difference.
  const app: App = new OpenAPIHono({ strict: false });
  for (const [tag, endpoints] of Object.entries(ENDPOINTS)) {
    for (const endpoint of endpoints) serve(app, ports, tag, endpoint, HANDLERS[endpoint.name] as Handler);
  }
  app.openAPIRegistry.registerComponent("securitySchemes", "sigv4", {
    type: "apiKey",
    in: "header",
    name: "Authorization",
    description: "AWS Signature Version 4 for the service execute-api. The local runtime needs none.",
    "x-amazon-apigateway-authtype": "awsSigv4",
  });
  app.doc31("/api/openapi.json", {
    openapi: "3.1.0",
    info: { title: "Belay", version: "1", description: "Read and steer workflows, runs and webhook deliveries." },
    security: [{ sigv4: [] }],
  });
  app.onError((error) => failureOf(ports, error));
  app.notFound(({ req }) => {
    const allow = ["GET", "POST"].find((method) => app.router.match(method, req.path)[0].length > 0);
    return allow
      ? refusal(405, "method_not_allowed", `${req.path} does not take ${req.method}. Use ${allow}.`, { allow })
      : refusal(404, "not_found", `There is no route ${req.path}. /api/openapi.json lists them.`);
  });
  return app;
}
