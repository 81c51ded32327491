import { expect, test } from "vitest";
import { parseSkillText } from "../src/skills/front-matter.ts";
import { describeNeeds, needsOf } from "../src/skills/needs.ts";

const [JQ, TOKEN] = ["It needs the programs jq", "It needs the variables TOKEN"];

test.each([
  ["metadata: {anybot: {requires: {bins: [jq]}}}", [JQ]],
  ["metadata:\n  requires:\n    binaries: jq", [JQ]],
  ["openclaw:\n  requires: {bin: jq, env_vars: [TOKEN]}", [JQ, TOKEN]],
  ["requires:\n  env:\n    TOKEN: From the console", [TOKEN]],
  ["prerequisites:\n  commands: [jq]\n  env_vars: [TOKEN]", [JQ, TOKEN]],
  ["required_environment_variables:\n  - name: TOKEN\n  - {name: SPARE, optional: true}", [TOKEN]],
  ["metadata: {openclaw: {envVars: [{name: TOKEN, required: true}, {name: SPARE, required: false}]}}", [TOKEN]],
  ["metadata: {openclaw: {requires: {env: {required: [TOKEN], optional: [SPARE]}}}}", [TOKEN]],
  ["platforms: [macos, linux]", ["It runs only on macos, linux"]],
  ["requires:\n\u00A0\u00A0bins:\u00A0[jq]", [JQ]],
  ["platforms: [twitter]", ['Not checked, platforms: ["twitter"]']],
  ["metadata: {openclaw: {requires: {pip: [rich]}}}", ['Not checked, requires.pip: ["rich"]']],
  ["dependencies: python>=3.8", ["Not checked, dependencies: python>=3.8"]],
  ["metadata: {openclaw: {requires: {bins: [jq]}}, anybot: {requires: {bins: [other]}}}", [JQ]],
  ["requires: []\nmetadata: {author: me, tags: [a]}", []],
])("%j is heeded or reported", (front, said) => {
  expect(describeNeeds(needsOf(parseSkillText(`---\nname: a\n${front}\n---\n`).front))).toEqual(said);
});
