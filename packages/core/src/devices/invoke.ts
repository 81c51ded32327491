import { randomUUID } from "node:crypto";
import { DEVICE_VALUES, type DeviceCall, MusterError, parseInput } from "@muster/protocol";
import { z } from "zod";
import { type App, asSystem, type Ctx, type SessionActor } from "../kernel/context.ts";
import { WOULD_ACT } from "../kernel/transaction.ts";
import { storeArtifact } from "../sessions/artifacts.ts";
import { type Answer, type CallResult, offline, type OpenCall } from "./link.ts";
import { acceptOnLink, askLink, settleOnLink } from "./links.ts";
import { type DeviceRow, findDevices, permits } from "./records.ts";

/** A device that is not approved, or is not for this agent, answers as a missing one does. */
export async function invokeDevice(
  { app, actor: { agentId, sessionKey, dryRun } }: Ctx<SessionActor>,
  { node, command, params }: Pick<DeviceCall, "command" | "params"> & { node: string },
  signal: AbortSignal,
): Promise<CallResult> {
  const approved = await findDevices(app, (d) => d("d.approvedAt", "is not", null));
  const devices = approved.filter(({ agents }) => agents?.includes(agentId) ?? true);
  const device =
    devices.find(({ id }) => id === node) ?? devices.find(({ name }) => name.toLowerCase() === node.toLowerCase());
  if (!device) {
    const names = devices.map(({ name }) => JSON.stringify(name)).join(", ") || "none";
    throw new MusterError("not_found", `There is no device "${node}". This agent's devices: ${names}.`);
  }
  const call = { id: randomUUID(), agentId, sessionKey, command, params };
  if (!permits(device, call)) {
    const message = `"${device.name}" is not granted ${command} (device.commands: ${device.commands.join(", ") || "none"}).`;
    throw new MusterError("forbidden", message, { rule: "device.commands" });
  }
  if (!device.gatewayId) throw offline(device.name);
  if (dryRun) throw WOULD_ACT;
  const seconds = app.config.current.limits.deviceSeconds + ("durationMs" in params ? params.durationMs / 1000 : 0);
  const answer = await askLink(app, device.gatewayId, { device, call, seconds }, signal);
  if (!("error" in answer)) return answer;
  const { type, message, ...extras } = answer.error;
  throw new MusterError(type, message, extras);
}

const JSON_BYTES = 16_384;
/** How long the gateway that holds the stream has to answer. */
const GATEWAY_ANSWER_MS = 10_000;
const failureSchema = z.object({ error: z.string().transform((text) => text.slice(0, 500).toWellFormed()) });

export interface Upload {
  mimeType: string;
  body: AsyncIterable<Buffer>;
}

function noSuchCall(): never {
  throw new MusterError("not_found", "Nothing waits for this call.");
}

/** A device asks before it acts, so that one that wakes late does nothing for a call that has ended. */
export async function acceptCall(app: App, device: DeviceRow, id: string): Promise<OpenCall> {
  const { gatewayId, id: deviceId } = device;
  const call =
    gatewayId && (await acceptOnLink(app, gatewayId, { deviceId, id }, AbortSignal.timeout(GATEWAY_ANSWER_MS)));
  return call && permits(device, call) ? call : noSuchCall();
}

/** Any gateway takes the upload and stores it, so that only its id travels between gateways. */
export async function answerCall(app: App, device: DeviceRow, id: string, upload: Upload): Promise<void> {
  const call = await acceptCall(app, device, id);
  const settle = (answer: Answer): Promise<boolean> =>
    settleOnLink(
      app,
      device.gatewayId as string,
      { deviceId: device.id, id, answer },
      AbortSignal.timeout(GATEWAY_ANSWER_MS),
    );
  const answer = await readAnswer(app, device, call, upload).catch(async (error: unknown) => {
    const known = error instanceof MusterError ? error : new MusterError("tool_error", "It did not arrive.");
    const message = `The result from "${device.name}" was refused. ${known.message}`;
    await settle({ error: { ...known.extras, type: known.type === "too_large" ? known.type : "tool_error", message } });
    throw error;
  });
  if (!(await settle(answer))) noSuchCall();
}

async function readAnswer(app: App, device: DeviceRow, call: OpenCall, { mimeType, body }: Upload): Promise<Answer> {
  const { command, sessionKey } = call;
  const schema = command === "location.get" || command === "system.notify" ? DEVICE_VALUES[command] : null;
  if (mimeType === "application/json") {
    const value = parseJson(await readUpTo(body, JSON_BYTES, "a JSON result's limit"));
    const failure = failureSchema.safeParse(value).data;
    if (failure) return { error: { type: "tool_error", message: `"${device.name}" answered: ${failure.error}` } };
    if (schema) return { value: parseInput(schema, value) };
  }
  const wanted = schema ? "application/json" : command === "camera.snap" ? "image/" : "video/";
  if (schema || !mimeType.startsWith(wanted))
    throw new MusterError("invalid_request", `The type of a result of ${command} starts with ${wanted}.`);
  const data = await readUpTo(body, app.config.current.limits.artifactBytes, "limits.artifactBytes");
  if (data.length === 0) throw new MusterError("invalid_request", "The result is empty.");
  return { artifact: await storeArtifact(asSystem(app), sessionKey, mimeType, data) };
}

function parseJson(data: Buffer): unknown {
  try {
    return JSON.parse(data.toString());
  } catch {
    throw new MusterError("invalid_request", "The result is not valid JSON.");
  }
}

async function readUpTo(body: Upload["body"], limit: number, rule: string): Promise<Buffer> {
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of body) {
    size += chunk.length;
    if (size > limit) throw new MusterError("too_large", `The result is over ${limit} bytes (${rule}).`, { rule });
    chunks.push(chunk);
  }
  return Buffer.concat(chunks);
}
