import { existsSync } from "node:fs";
import { join } from "node:path";
import { createFromConda, toolchainBin } from "../bin/toolchain.mjs";

/** Each gets an environment of its own: beside llama.cpp, Ollama loads the wrong ggml library and crashes. */
const PACKAGES = { "llama-server": "llama.cpp=9222=cpu*", ollama: "ollama=0.24=cpu*" };

/** The program's path, or null if `ensureModelServers` has not installed it. */
export function findModelServer(program) {
  const path = join(toolchainBin(PACKAGES[program]), program);
  return existsSync(path) ? path : null;
}

export function ensureModelServers() {
  for (const [program, spec] of Object.entries(PACKAGES)) if (!findModelServer(program)) createFromConda(spec);
}
