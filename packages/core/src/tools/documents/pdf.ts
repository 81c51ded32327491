import { MusterError } from "@muster/protocol";
import { getDocumentProxy } from "unpdf";
import type { Document, Source } from "./parse.ts";

export async function readPdf({ name, bytes, enough }: Source): Promise<Document> {
  const pdf = await getDocumentProxy(new Uint8Array(bytes), { verbosity: 0 }).catch((error: Error) => {
    const why = error.name === "PasswordException" ? "needs a password" : `is damaged (${error.message})`;
    throw new MusterError("tool_error", `${name} is a PDF that ${why}.`);
  });
  try {
    const pages: string[] = [];
    let [size, hasText] = [0, false];
    const wanted = "chars" in enough ? enough.chars : enough.lines;
    for (let number = 1; number <= pdf.numPages && (size <= wanted || !hasText); number++) {
      const { items } = await (await pdf.getPage(number)).getTextContent();
      const text = items.map((item) => ("str" in item ? item.str + (item.hasEOL ? "\n" : "") : "")).join("");
      hasText ||= text.trim() !== "";
      const page = `[Page ${number} of ${pdf.numPages}]\n${text.trim()}`;
      pages.push(page);
      size += "chars" in enough ? page.length : page.split("\n").length;
    }
    if (!hasText) throw new MusterError("tool_error", `${name} is a PDF with no text to read. It may be a scan.`);
    const { Title } = (await pdf.getMetadata()).info as { Title?: unknown };
    return { title: typeof Title === "string" ? Title : "", text: pages.join("\n\n") };
  } finally {
    await pdf.loadingTask.destroy();
  }
}
