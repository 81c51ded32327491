import { type Artifact, DEVICE_COMMANDS, DEVICE_PARAMS, textContent } from "@muster/protocol";
import { z } from "zod";
import { invokeDevice } from "../../devices/invoke.ts";
import { getArtifact } from "../../sessions/artifacts.ts";
import { showMedia } from "../outside/show-media.ts";
import type { Tool } from "../tool.ts";

const parameters = z
  .strictObject({
    node: z.string().min(1).max(100).describe("A device's name or id"),
    command: z.enum(DEVICE_COMMANDS),
    /** The command's own, which are listed below. */
    params: z
      .record(z.string(), z.unknown())
      .optional()
      .describe("camera: facing (front, back); clip, record: durationMs; notify: title, body"),
  })
  .superRefine(({ command, params = {} }, context) => {
    for (const { path, message } of DEVICE_PARAMS[command].safeParse(params).error?.issues ?? [])
      context.addIssue({ code: "custom", path: ["params", ...path], message });
  });

/**
 * - `camera.snap` takes `facing`, which is `front` or by default `back`. It gives an image in `artifacts`, which the
 *   model sees too.
 * - `camera.clip` takes `facing` and `durationMs`, which is 3,000 by default and at most 60,000. It gives a video.
 * - `screen.record` takes `durationMs`, and gives a video.
 * - `location.get` gives `latitude`, `longitude` and `accuracyMeters`.
 * - `system.notify` takes `title` and `body`, and gives `shown`, which is `system` or `page`.
 *
 * A device that is unknown, not approved or not for this agent is a 404, with the names that the agent has. A command
 * that is not granted, or is revoked during the call, is a 403. An offline device is a 503, at once or after 5 s if its
 * connection is open but dead. If the person declines, or no result comes in `limits.deviceSeconds` plus the duration,
 * that is a `tool_error`. A result over `limits.artifactBytes` is a 413, and a device with 16 open calls answers 429.
 */
const nodeInvokeTool: Tool<z.infer<typeof parameters>> = {
  name: "node.invoke",
  description: "Run a command on a paired phone or computer.",
  parameters,
  reachesHost: true,
  groups: ["nodes", "openclaw"],
  family: "nodes",
  offUntilNamed: true,
  notFor: ["guests"],
  rehearsable: true,
  changes: () => true,
  async execute({ node, command, params = {} }, { ctx, signal }) {
    const result = await invokeDevice(ctx, { node, command, params: DEVICE_PARAMS[command].parse(params) }, signal);
    const details: { node: string; command: string; artifacts?: Artifact[] } & Record<string, unknown> = {
      node,
      command,
      ...("artifact" in result ? { artifacts: [result.artifact] } : result.value),
    };
    if (!("artifact" in result)) return { content: textContent(JSON.stringify(result.value)), details };
    const data = command === "camera.snap" ? (await getArtifact(ctx, result.artifact)).data : null;
    return { content: await showMedia(result.artifact, data), details };
  },
};

export const deviceTools: Tool[] = [nodeInvokeTool];
