import type { App } from "@muster/core";
import { commaCounter, type JsonExcess, jsonExcess, MusterError, tooManyValues } from "@muster/protocol";
import type { FastifyBodyParser, FastifyInstance } from "fastify";

function refusal({ fault, rule }: JsonExcess): MusterError {
  return new MusterError("invalid_request", `The JSON ${fault} (${rule}).`, { rule });
}

export function checkJsonSize(app: App, json: unknown): void {
  const excess = jsonExcess(json, app.config.current.limits);
  if (excess) throw refusal(excess);
}

/** Fastify's own, but a body that plainly has too many values is refused unparsed. */
export function jsonParser(server: FastifyInstance, app: App): FastifyBodyParser<string> {
  const parse = server.getDefaultJsonParser("error", "error");
  return (request, body, done) => {
    const excess = tooManyValues(commaCounter()(body), app.config.current.limits);
    return excess ? done(refusal(excess)) : parse(request, body, done);
  };
}
