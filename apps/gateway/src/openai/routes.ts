import { type Ctx, defaultAgentFor, usableAgents } from "@muster/core";
import { MusterError } from "@muster/protocol";
import { WORK_HEADERS } from "../rest/headers.ts";
import { type Route, route } from "../rest/route.ts";
import { chatRequest, completeChat } from "./chat.ts";
import { agentOfModel } from "./request.ts";
import { compactRequest, responseRequest } from "./responses-request.ts";
import { compactResponse, createResponse, getResponse } from "./responses.ts";

const modelOf = (id: string): object => ({ id, object: "model", created: 0, owned_by: "muster" });

/** In any spelling that a request may use. An agent that is not the key's answers as a missing one does. */
function getModel(ctx: Ctx, id: string): object {
  const agentId = /^(?:muster|openclaw)(?:[/:].|$)|^agent:./i.test(id) && (agentOfModel(id) ?? defaultAgentFor(ctx));
  if (agentId && usableAgents(ctx).some((agent) => agent.id === agentId.toLowerCase())) return modelOf(id);
  throw new MusterError("not_found", `There is no model "${id}". GET /v1/models lists them.`, {
    code: "model_not_found",
  });
}

const work = { method: "POST", headers: WORK_HEADERS, sizeLimit: "imageRequestBytes" } as const;
const produces = ["text/event-stream"];

export const openaiRoutes: Route[] = [
  route({
    method: "GET",
    path: "/v1/models",
    summary: "This key's agents, as OpenAI models",
    handle(_input, { ctx }) {
      const ids = [...(defaultAgentFor(ctx) ? ["muster"] : []), ...usableAgents(ctx).map(({ id }) => `muster/${id}`)];
      return { object: "list", data: ids.map(modelOf) };
    },
  }),
  route({
    method: "GET",
    path: "/v1/models/:id",
    summary: "One of them",
    handle: (_input, { ctx, params }) => getModel(ctx, (params as { id: string }).id),
  }),
  route({
    method: "GET",
    path: "/v1/models/:family/:agent",
    summary: "The same, for a client that does not escape the slash",
    handle: (_input, { ctx, params }) => getModel(ctx, Object.values(params as object).join("/")),
  }),
  route({
    ...work,
    path: "/v1/chat/completions",
    summary: "Run a turn, in OpenAI's chat format",
    input: chatRequest,
    produces,
    handle: completeChat,
  }),
  route({
    ...work,
    path: "/v1/responses",
    summary: "Run a turn, in the Open Responses format",
    input: responseRequest,
    produces,
    handle: createResponse,
  }),
  route({
    ...work,
    path: "/v1/responses/compact",
    summary: "Summarize a conversation into one item",
    input: compactRequest,
    handle: compactResponse,
  }),
  route({
    method: "GET",
    path: "/v1/responses/:id",
    summary: "A response as it stands",
    handle: (_input, request) => getResponse(request),
  }),
];
