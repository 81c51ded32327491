import { order } from "../../../support/access.ts";
import { has } from "../row-helpers.ts";
import type { Rows } from "../world.ts";

export const rows: Rows = {
  async "question.answer"({ api, page, id }) {
    const pending = async () => (await api.questions.list.query({ status: "pending" })).items;
    for (const each of await pending()) await api.questions.answer.mutate({ id: each.id, answers: null });
    const questions = [{ id: "go", header: "Go", question: `${id}?`, options: [{ label: "Yes" }, { label: "No" }] }];
    // Two, so that a second click would find the next card under the pointer.
    for (const n of [1, 2]) {
      const message = order("ask_user", { questions });
      const { taskId } = await api.sessions.send.mutate({ sessionKey: `agent:main:${id}-${n}`, message });
      await api.questions.list.query({ taskId, timeoutSeconds: 25 });
    }
    const press = page.getByRole("button", { name: "Skip", exact: true }).first();
    return { at: "/approvals", press, done: has(async () => (await pending()).length, 1) };
  },
};
