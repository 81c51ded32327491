import { type ContentBlock, textContent } from "@muster/protocol";
import { z } from "zod";
import { getArtifact } from "../../sessions/artifacts.ts";
import type { PageReport } from "../browser/session-pages.ts";
import type { Tool } from "../tool.ts";
import { untrusted } from "../../kernel/untrusted.ts";

export const webAddress = z
  .string()
  .refine((url) => /^https?:$/.test(URL.parse(url)?.protocol ?? ""), "expected an http:// or https:// address");

const NEEDS: Record<string, ("url" | "ref" | "text")[]> = { navigate: ["url"], click: ["ref"], type: ["ref", "text"] };

const parameters = z
  .strictObject({
    /**
     * `snapshot` gives the accessibility tree with a ref on each element, as `button "Buy" [ref=e5]`, and so do
     * `navigate`, `click` and `type` afterwards. `text` gives the visible text, and `screenshot` a PNG of the window.
     * `close` drops the pages and cookies.
     */
    action: z.enum(["navigate", "click", "type", "snapshot", "screenshot", "text", "close"]),
    /** `navigate` needs it. Any other action goes there first. */
    url: webAddress.optional(),
    /** The element for `click` and `type`. */
    ref: z
      .string()
      .regex(/^(f\d+)?e\d+$/, "expected a ref from a snapshot, such as e5")
      .optional(),
    /** For `type`: what to fill in, or the option to choose. */
    text: z.string().optional(),
    submit: z.boolean().optional().describe("Press Enter after typing"),
  })
  .superRefine((params, check) => {
    for (const name of NEEDS[params.action] ?? []) {
      if (params[name] === undefined)
        check.addIssue({ code: "custom", path: [name], message: `${params.action} needs one` });
    }
  });

/**
 * It reaches public addresses, and the private ones in `browser.allowedHosts`. A sandboxed session has it only if its
 * sandbox has a network. The newest pop-up is the current page until it closes. Dialogs are dismissed, and downloads
 * are refused. What a page says reaches the model marked as data.
 *
 * A call gets 30 s, or `limits.commandSeconds` if that is less, and a page that has not answered by then is closed. A
 * session has at most 8 pages. `GET /v1/artifacts/<id>` serves a screenshot.
 */
const browserTool: Tool<z.infer<typeof parameters>> = {
  name: "browser",
  description: "Use this session's web browser. click and type take a ref from the latest snapshot.",
  parameters,
  groups: ["ui", "openclaw"],
  changes: ({ action, url }) => url !== undefined || !["snapshot", "screenshot", "text"].includes(action),
  unavailableAt({ agent, rights }) {
    if (!rights.sandboxed || (agent.sandbox.docker.network ?? "none") !== "none") return null;
    const rule = `agents.${agent.id}.sandbox.docker.network`;
    return { layer: "sandbox", rule, reason: `browser is off in a sandbox that has no network (${rule})` };
  },
  async execute(params, { ctx, site, signal }) {
    const { actOnPage } = await import("../browser/session-pages.ts");
    const { key: sessionKey, resetSeq, createdAt } = site.session;
    const report = await actOnPage(ctx.app, { ...params, actor: ctx.actor, sessionKey, resetSeq, createdAt }, signal);
    if (!report) return { content: textContent("The browser is closed."), details: { closed: true } };
    const content: ContentBlock[] = [{ type: "text", text: describe(report) }];
    for (const artifact of report.artifacts ?? []) {
      const { mimeType, data } = await getArtifact(ctx, artifact);
      content.push({ type: "image", mimeType, data: data.toString("base64") });
    }
    return { content, details: { ...report, untrusted: true } };
  },
};

function describe({ url, title, refused, snapshot, text }: PageReport): string {
  return untrusted([
    `URL: ${url}`,
    `Title: ${title}`,
    ...(refused.length > 0 ? [`Refused, as not public: ${refused.join(", ")}`] : []),
    snapshot ?? text ?? "",
  ]);
}

export const browserTools: Tool[] = [browserTool];
