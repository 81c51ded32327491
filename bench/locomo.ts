// LoCoMo: long conversations, and questions that name the turns which answer them. It is by Maharana, Lee, Tulyakov,
// Bansal, Barbieri and Fang (2024), at github.com/snap-research/locomo, and is not part of this project.
import { readFile } from "node:fs/promises";

interface Turn {
  speaker: string;
  dia_id: string;
  text: string;
  blip_caption?: string;
}

interface Sample {
  qa: { question: string; evidence: string[]; category: number }[];
  conversation: Record<string, Turn[] | string>;
}

export interface Conversation {
  /** A file of notes for each day, with a line for each turn. */
  files: Map<string, string[]>;
  /** `evidence` has the lines that answer it. An adversarial one asks of something that nobody said. */
  questions: { question: string; evidence: string[]; adversarial: boolean }[];
}

export async function readLocomo(path: string): Promise<Conversation[]> {
  return (JSON.parse(await readFile(path, "utf8")) as Sample[]).map(({ qa, conversation }) => {
    const files = new Map<string, string[]>();
    const lines = new Map<string, string>();
    for (const [name, turns] of Object.entries(conversation)) {
      if (typeof turns === "string") continue;
      const day = (conversation[`${name}_date_time`] as string).split(" on ")[1];
      const file = `memory/${new Date(`${day} UTC`).toISOString().slice(0, 10)}.md`;
      for (const { speaker, dia_id, text, blip_caption } of turns) {
        const line = `${speaker}: ${text}${blip_caption ? ` [${blip_caption}]` : ""}`.replaceAll(/\s+/g, " ").trim();
        lines.set(dia_id, line);
        files.set(file, [...(files.get(file) ?? []), line]);
      }
    }
    const questions = qa.map(({ question, evidence, category }) => ({
      question,
      evidence: (evidence.join(" ").match(/D\d+:\d+/g) ?? []).flatMap((id) => lines.get(id) ?? []),
      adversarial: category === 5,
    }));
    return { files, questions: questions.filter(({ evidence }) => evidence.length > 0) };
  });
}
