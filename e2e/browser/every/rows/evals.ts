import { readFile } from "node:fs/promises";
import { expect } from "@playwright/test";
import { turn } from "../../../support/index.ts";
import { has, NEW, ONE_WAY, READS } from "../row-helpers.ts";
import type { Given, Rows } from "../world.ts";

async function reply({ api, gateway, id }: Given) {
  const { id: taskId } = await turn(gateway.client, `agent:main:${id}`, id);
  const feedback = async () => (await api.feedback.list.query({ taskId })).items;
  return { at: `/tasks?id=${taskId}`, taskId, feedback };
}

async function storedSet({ api, id: set }: Given) {
  await api.evals.import.mutate({ set, cases: [{ message: "Hello" }] });
  const cases = async (name = set) => (await api.evals.cases.query({ set: name })).items;
  return { at: `/evals?agentId=main&set=${set}`, cases, caseId: (await cases())[0]!.id };
}

export const rows: Rows = {
  async "feedback.rate"(given) {
    const { at, feedback } = await reply(given);
    return { at, done: has(feedback, [{ rating: "good" }]) };
  },
  async "feedback.note"(given) {
    const { at, taskId, feedback } = await reply(given);
    await given.api.feedback.give.mutate({ taskId, rating: "bad" });
    return {
      at,
      via: ["Add a note"],
      type: { note: "Too short." },
      bad: { note: "n".repeat(2001) },
      unstored: true,
      theirs: "Each person has a note of their own.",
      done: has(feedback, [{ rating: "bad", note: "Too short." }]),
    };
  },
  async "task.replay"(given) {
    const { at } = await reply(given);
    const replays = async () => (await given.api.audit.list.query({ action: "task.replay", limit: 1 })).items;
    return {
      at,
      via: ["Replay…"],
      type: { version: "original", live: true },
      bad: "It has no text box.",
      theirs: NEW,
      done: has(replays, [{ target: at.split("=")[1], arguments: { version: "original", tools: "live" } }]),
    };
  },
  async "case.add"(given) {
    const { at, taskId } = await reply(given);
    return { at, done: has(() => given.api.evals.cases.query({ taskId }), { items: [{ set: "regressions" }] }) };
  },
  async "case.edit"(given) {
    const { at, cases, caseId } = await storedSet(given);
    const set = `${given.id} moved`;
    return {
      at: `${at}&case=${caseId}`,
      type: { expect: "contains: mine", rubric: "It is polite.", set },
      bad: { expect: "contain: mine" },
      theirs: {
        save: () => given.api.evals.updateCase.mutate({ id: caseId, expect: { contains: "theirs" } }),
        shows: "contains: theirs",
        kept: has(cases, [{ expect: { contains: "theirs" } }]),
      },
      done: has(() => cases(set), [{ expect: { contains: "mine", rubric: "It is polite." } }]),
    };
  },
  async "case.remove"(given) {
    const { at, cases } = await storedSet(given);
    return { at, via: ["Remove Hello"], theirs: ONE_WAY, done: has(cases, []) };
  },
  async "set.remove"(given) {
    const { at, cases } = await storedSet(given);
    return { at, via: ["Remove the set"], theirs: ONE_WAY, done: has(cases, []) };
  },
  async "set.export"(given) {
    const { at } = await storedSet(given);
    const download = given.page.waitForEvent("download");
    download.catch(() => {});
    const text = async () => readFile(await (await download).path(), "utf8");
    return { at, theirs: READS, done: has(text, expect.stringContaining("message: Hello")) };
  },
  async "set.run"(given) {
    const { api, id } = given;
    const { at } = await storedSet(given);
    const { id: baseline } = await api.versions.draft.mutate({ agentId: "main", files: { "SOUL.md": id } });
    const chosen = { baseline, judge: "local/small" };
    return {
      at,
      via: ["Run…"],
      type: { ...chosen, candidate: "current", repeats: "2", live: true },
      bad: { judge: "nowhere/none" },
      theirs: NEW,
      done: has(() => api.evals.runs.query({ set: id }), { items: [{ ...chosen, repeats: 2, tools: "live" }] }),
    };
  },
  async "eval.cancel"({ api, id: set }) {
    const { id } = await api.evals.start.mutate({ set, cases: [{ message: "hang" }] });
    return { at: `/evals?run=${id}`, done: has(() => api.evals.report.query({ id }), { run: { status: "stopped" } }) };
  },
  async "version.draft"({ api, id: agentId }) {
    await api.agents.create.mutate({ id: agentId });
    const files = { IDENTITY: "One", AGENTS: "Two", SOUL: "Three", TOOLS: "Four" };
    const settings = { model: "local/small", thinking: "high" };
    const newest = async () =>
      api.versions.get.query({ id: (await api.versions.list.query({ agentId })).items[0]!.id });
    return {
      at: `/agents?id=${agentId}&view=versions`,
      via: ["New draft"],
      type: { ...files, ...settings },
      bad: { model: "nowhere/none" },
      unstored: true,
      theirs: NEW,
      done: has(newest, { ...settings, files: Object.values(files).map((text) => ({ text })) }),
    };
  },
  async "version.makeCurrent"({ api, id: agentId }) {
    await api.agents.create.mutate({ id: agentId });
    const { id } = await api.versions.draft.mutate({ agentId, files: { "AGENTS.md": "Be brief." }, thinking: "high" });
    return {
      at: `/agents?id=${agentId}&view=versions&version=${id}`,
      via: ["Roll it out…"],
      theirs: "The gateway refuses it once another version is current, and the dialog says so.",
      done: has(() => api.versions.list.query({ agentId }), { items: [{ id, current: true }, {}] }),
    };
  },
};
