import { textContent } from "@muster/protocol";
import { headAndTail } from "@muster/sandbox";
import { z } from "zod";
import { readCanvas, writeCanvas } from "../../canvas/store.ts";
import { storeArtifact } from "../../sessions/artifacts.ts";
import { evaluable, evaluate, onCanvasPage } from "../browser/canvas-page.ts";
import { outlineOf } from "../browser/page-actions.ts";
import type { Tool } from "../tool.ts";

const push: Tool<{ html: string }> = {
  name: "canvas.push",
  description: "Replace the HTML page shown beside the chat. It has no network: inline everything.",
  parameters: z.strictObject({ html: z.string() }),
  groups: ["ui"],
  family: "canvas",
  rehearsable: true,
  changes: () => true,
  async execute({ html }, { ctx }) {
    const revision = await writeCanvas(ctx, { html, scripts: [] });
    return { content: textContent("The canvas is shown."), details: { revision } };
  },
};

const reset: Tool = {
  name: "canvas.reset",
  description: "Clear the canvas.",
  parameters: z.strictObject({}),
  groups: ["ui"],
  family: "canvas",
  rehearsable: true,
  changes: () => true,
  async execute(_params, { ctx }) {
    const revision = await writeCanvas(ctx, { html: "", scripts: [] });
    return { content: textContent("The canvas is clear."), details: { revision } };
  },
};

/**
 * The script may use `await` and `return`, and its value is `result`, as JSON. It gets 10 s, or `limits.commandSeconds`
 * if that is less. Every view of the canvas runs the kept evals again in order. One that throws, runs out of time or
 * provably only reads is not kept.
 */
const run: Tool<{ script: string }> = {
  name: "canvas.eval",
  description: "Run JavaScript in the canvas and get its value. Changes stay.",
  parameters: z.strictObject({ script: z.string().min(1) }),
  groups: ["ui"],
  family: "canvas",
  changes: () => true,
  async execute(params, { ctx, limits, signal }) {
    const script = evaluable(params.script);
    const canvas = await readCanvas(ctx, ctx.actor.sessionKey);
    const { json, changed } = await onCanvasPage(ctx.app, canvas, signal, (page) => evaluate(page, script));
    const revision = changed
      ? await writeCanvas(ctx, { ...canvas, scripts: [...canvas.scripts, script] }, canvas.revision)
      : canvas.revision;
    const { text, truncated } = headAndTail(json, limits.toolOutputKeptBytes);
    return { content: textContent(text), details: { result: parsed(text), truncated, revision } };
  },
};

const snapshot: Tool = {
  name: "canvas.snapshot",
  description: "See the canvas, as text and as an image.",
  parameters: z.strictObject({}),
  groups: ["ui"],
  family: "canvas",
  changes: () => false,
  async execute(_params, { ctx, limits, signal }) {
    const { sessionKey } = ctx.actor;
    const canvas = await readCanvas(ctx, sessionKey);
    const [outline, png] = await onCanvasPage(ctx.app, canvas, signal, (page) =>
      Promise.all([outlineOf(page, "default"), page.screenshot()]),
    );
    const artifact = await storeArtifact(ctx, sessionKey, "image/png", png);
    const { text } = headAndTail(outline || "The canvas has no text.", limits.toolOutputModelBytes);
    return {
      content: [...textContent(text), { type: "image", mimeType: artifact.mimeType, data: png.toString("base64") }],
      details: { snapshot: text, revision: canvas.revision, artifacts: [artifact] },
    };
  },
};

/** The text itself if it was cut short, or if the page has a `JSON` of its own. */
function parsed(json: string): unknown {
  try {
    return JSON.parse(json);
  } catch {
    return json;
  }
}

export const canvasTools: Tool[] = [push, reset, run, snapshot];
