import type { Handlers } from "../../functions/api/serve.ts";
import type { Api } from "../../infra/client/api.ts";
import type { AnyEndpoint } from "../../shared/model/api/endpoints/all.ts";
import type { RunSummary, RunView } from "../../shared/model/api/views.ts";

declare const api: Api;
const params = { run: "r", task: "t" };

// The path gives the type of the answer.
const run: RunView = await api.post("/runs/{run}/tasks/{task}/mark", { params, body: { state: "failed", item: 1 } });
export const runs: readonly RunSummary[] = (await api.list("/runs", { query: { state: "queued" } })).items;
// @ts-expect-error A list of runs has only summaries.
(await api.list("/runs", {})).items[0]?.tasks;
// @ts-expect-error An answer is read-only at every depth.
run.tasks[0]?.attempts.pop();

// @ts-expect-error The route is misspelt.
api.post("/runs/{run}/cancle", { params: { run: "r" } });
// @ts-expect-error The route takes another method.
api.get("/runs/{run}/cancel", { params: { run: "r" } });
// @ts-expect-error The route has no pages.
api.list("/runs/{run}", { params: { run: "r" } });
// @ts-expect-error A parameter of the path is missing.
api.get("/runs/{run}/tasks/{task}", { params: { run: "r" } });
// @ts-expect-error The field is misspelt.
api.post("/runs/{run}/tasks/{task}/clear", { params, body: { item: 1, lastest: true } });
// @ts-expect-error The body is required.
api.post("/runs/{run}/tasks/{task}/mark", { params });
// @ts-expect-error The route takes no body.
api.post("/leaks/{leak}/retry", { params: { leak: "l" }, body: { force: true } });
// @ts-expect-error The route takes no query.
api.get("/runs/{run}", { params: { run: "r" }, query: { limit: 1 } });
// @ts-expect-error This is a state of a task, not of a run.
api.list("/runs", { query: { state: "deferred" } });
// @ts-expect-error An item is a number.
api.get("/runs/{run}/tasks/{task}/output", { params, query: { item: "first" } });

// The server is held to the same descriptions.
type Server = Handlers<AnyEndpoint>;
declare const allButOne: Omit<Server, "showRun">;
export const whole: Server = { ...allButOne, showRun: () => run };
// @ts-expect-error An endpoint has no handler.
export const incomplete: Server = allButOne;
// @ts-expect-error The answer has another shape.
export const showInput: Server["showInput"] = () => ({ output: null });
// @ts-expect-error The body has no such field.
export const cancelRun: Server["cancelRun"] = (_, { body }) => body.latest && run;
