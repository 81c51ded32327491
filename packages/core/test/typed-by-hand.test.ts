import { expect, test } from "vitest";
import { parseConfig } from "../src/config/parse-config.ts";
import { parseSkillText } from "../src/skills/front-matter.ts";
import { toolNames } from "../src/tools/names.ts";

function warningsFor(id: string) {
  const local = { baseUrl: "http://127.0.0.1:8080/v1", models: [{ id, contextWindow: 8192 }] };
  const config = { models: { providers: { local } }, agents: { defaults: { model: "local/small" } } };
  return parseConfig(JSON.stringify(config), { env: {}, home: "/home/m", baseDir: "/home/m", toolNames }).warnings;
}

test("a model that just misses its entry is told so", () => {
  for (const id of ["Small", "small.", "ｓｍａｌｌ"])
    expect(warningsFor(id)).toEqual([expect.stringContaining(`differs from the listed "local/${id}"`)]);
  expect([...warningsFor(" small "), ...warningsFor("large")]).toEqual([]);
});

test("a skill is kept from the model by any usual word for yes", () => {
  const offered = (word: string) => parseSkillText(`---\ndisable-model-invocation: ${word}\n---\n`).offered;
  expect(["True", "yes", "on", "no", "false"].map(offered)).toEqual([false, false, false, true, true]);
});

test.each(["```markdown\n", "---\n"])("front matter after a stray %j still counts", (stray) => {
  const skill = parseSkillText(`${stray}---\nname: tides\ndisable-model-invocation: true\n---\nText\n`);
  expect(skill).toMatchObject({ name: "tides", offered: false });
});
