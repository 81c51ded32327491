import { expect, test } from "vitest";
import { createRedactor } from "../src/kernel/redaction/redactor.ts";

const redactor = createRedactor({ secrets: [], patterns: [] });

test("a view leaves out an image in each of its forms, and still masks what is beside it", () => {
  const image = { mimeType: "image/png", data: "iVBORw0KGgo=" };
  const result = {
    content: [{ type: "image", ...image }],
    details: { photo: { ...image, password: "hunter2hunter2" }, url: `data:image/png;base64,${image.data}` },
  };
  expect(redactor.view(result)).toEqual({
    content: [{ type: "text", text: "[image omitted]" }],
    details: {
      photo: { mimeType: "image/png", data: "[image omitted]", password: "[redacted]" },
      url: "[image omitted]",
    },
  });
  expect(redactor.value(result.content)).toBe(result.content);
});

test("a view of what has no image and no secret is that very value", () => {
  const details = { artifacts: [{ id: "a", mimeType: "image/png", bytes: 8 }], data: "plain" };
  expect(redactor.view(details)).toBe(details);
});

test("a view masks an image inside a page or Markdown, however it is spelled or wrapped", () => {
  const wrapped = `${"QUJD".repeat(19)}\r\n${"REVG".repeat(3)}==`;
  const page = `<img src="data:image/png;base64,${wrapped}"> ![a](DATA:image/svg+xml;charset=utf-8;BASE64,QU%2BD) end`;
  expect(redactor.view(page)).toBe(
    '<img src="data:image/png;base64,[redacted]"> ![a](DATA:image/svg+xml;charset=utf-8;BASE64,[redacted]) end',
  );
  expect(redactor.value(page)).toBe(page);
  expect(redactor.view(`<img src="data:image/png;base64,${"QUJD".repeat(2_500_000)}">`)).toHaveLength(44);
});
