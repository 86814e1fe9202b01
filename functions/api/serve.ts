/** Serves an endpoint: checks each request against its description, calls its handler, and documents it. */
import { type OpenAPIHono, z } from "@hono/zod-openapi";
import type { Ports } from "../../shared/engine/ports.ts";
import type { Endpoint, ParamsIn, SchemaOf } from "../../shared/model/api/endpoints/endpoint.ts";
import { failure } from "../../shared/model/api/schemas/common.ts";
import type { View } from "../../shared/model/api/views.ts";
import { BelayError } from "../../shared/model/errors.ts";
import { readBody, readQuery } from "./request.ts";

export type App = OpenAPIHono<{ Bindings: { readonly actor: string } }>;

interface Call<E extends Endpoint> {
  readonly params: Readonly<Record<ParamsIn<E["path"]>, string>>;
  readonly query: z.output<SchemaOf<E, "query">>;
  readonly body: z.output<SchemaOf<E, "body">>;
  /** For the audit log. */
  readonly actor: string;
}

/** A handler for each of the endpoints, by name. */
export type Handlers<Endpoints extends Endpoint> = {
  readonly [E in Endpoints as E["name"]]: (
    ports: Ports,
    call: Call<E>,
  ) => Promise<View<E["answer"]>> | View<E["answer"]>;
};

/** A handler without its endpoint's types, which `serve` makes good by checking each request. */
export type Handler = (ports: Ports, call: Readonly<Record<keyof Call<Endpoint>, unknown>>) => unknown;

/** What fits in Lambda's 6 MB as base64. */
const MAX_ANSWER_BYTES = 4_700_000;

export function serve(app: App, ports: Ports, tag: string, route: Endpoint, handle: Handler): void {
  const query = z.strictObject(route.query ?? {});
  const body = z.strictObject(route.body ?? {});
  document(app, tag, route, { query, body });
  // A delivery's id may hold slashes.
  const path = route.path.replace(/{(\w+)}/g, (_, name) => (name === "delivery" ? ":delivery{.+}" : `:${name}`));
  app.on(route.method, `/api${path}`, async ({ req, env }) => {
    const answer = await handle(ports, {
      params: req.param(),
      query: readQuery(query, req.queries()),
      body: route.method === "post" ? readBody(body, await req.arrayBuffer()) : {},
      actor: env.actor,
    });
    const text = JSON.stringify(answer);
    if (Buffer.byteLength(text) > MAX_ANSWER_BYTES) {
      throw new BelayError(
        "too_large",
        "The answer is more than Lambda can return. For a list, lower `limit`. For a fan-out, ask by `item`.",
      );
    }
    return new Response(text, { headers: { "content-type": "application/json" } });
  });
}

function document(
  app: App,
  tag: string,
  route: Endpoint,
  { query, body }: Readonly<Record<"query" | "body", z.ZodObject>>,
): void {
  const contentOf = (schema: z.ZodType): { "application/json": { schema: z.ZodType } } => ({
    "application/json": { schema },
  });
  const refused = (description: string) => ({ description, content: contentOf(failure) }) as const;
  const names = route.path.match(/(?<={)\w+/g) ?? [];
  app.openAPIRegistry.registerPath({
    operationId: route.name,
    summary: route.summary,
    tags: [tag],
    method: route.method,
    path: `/api${route.path}`,
    request: {
      params: z.object(Object.fromEntries(names.map((name) => [name, z.string()]))),
      query,
      ...(route.body && { body: { required: !body.safeParse({}).success, content: contentOf(body) } }),
    },
    responses: {
      200: { description: "Done.", content: contentOf(route.answer) },
      400: refused("The request is malformed."),
      ...(names.length > 0 && { 404: refused("It does not exist, or is past retention.") }),
      ...(route.conflict && { 409: refused(route.conflict) }),
      413: refused("The request or its answer is too large."),
      503: refused("The request did not finish, and may have taken effect."),
    },
  });
}
