export function findModelServer(program: "llama-server" | "ollama"): string | null;
