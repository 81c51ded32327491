import type { AnyTRPCProcedure } from "@trpc/server";
import type { Type } from "typescript/sync";
import type { z } from "zod";
import { appRouter } from "../../apps/gateway/src/trpc/router.ts";
import { MATRIX } from "../../e2e/access/matrix.ts";
import { errorBodySchema, ROLES } from "../../packages/protocol/src/index.ts";
import type { Compiler } from "./compiler.ts";
import { type Place, Tables, typeHeading, typeOf } from "./fields.ts";
import { code, link, page, paragraphs, prose, table } from "./markdown.ts";
import { fromZod, objectsIn, type Schema, variantsOf, withDocs } from "./schema.ts";
import { Types } from "./types.ts";

const INTRO = `\`\`\`sh
curl http://localhost:18789/trpc/sessions.send \\
  -H "Authorization: Bearer $MUSTER_KEY" -H "Content-Type: application/json" \\
  -d '{"sessionKey": "agent:main:notes", "message": "Hello"}'
\`\`\`

A mutation is a \`POST\` of its input, and a query is \`GET /trpc/<name>?input=<JSON>\`. The answer is plain JSON in
\`result.data\`. A WebSocket at \`/trpc\` passes \`{ key }\` as its connection params. The typed client has each procedure
under \`client.api\`, and \`GET /openapi.json\` has the schema of every input.

- **Roles** are those of the keys that may call it, as a test checks for every procedure. A key's agents, tools and
  sessions narrow what it reaches. A person has their role in a team, and may do more where a procedure says so.
- **Pages.** A procedure that takes a \`cursor\` answers a page at a time. A page also ends at about 2 MB, after at least
  one item, so only a null \`nextCursor\` means that there are no more.
- **Batches.** An HTTP batch has up to 100 calls. Once its answers pass 8 MB, its remaining queries answer \`too_large\`.
- **Errors.** A failure has ${link("ErrorBody", typeHeading("ErrorBody"))} in \`error.data\`, beside tRPC's \`code\` and
  \`httpStatus\`. An error ends a subscription. A lost connection does not, since the client reconnects.
- **Repeats.** A call that got no answer may still have taken effect. Repeat it with the same \`idempotencyKey\`.
- **Stale saves.** A write that names a \`baseRevision\` is refused if the record has changed since then, as a \`conflict\`
  with the rule \`baseRevision\`. A write that names none replaces whatever is there.

In an answer, \`?\` marks a field that may be absent.`;

function whoMayCall(path: string): string {
  const roles = ROLES.filter((role) => MATRIX[path]![0].includes(role));
  if (roles.length === 0) return "No key may call it.";
  return roles.length === ROLES.length ? "Any key may call it." : `Roles: ${roles.join(", ")}.`;
}

export function proceduresPage(compiler: Compiler): string {
  const routers = compiler.typeOfExport("apps/gateway/src/trpc/router.ts", "appRouter");
  const requests = new Types(compiler, { keepsNames: false });
  const answers = new Types(compiler, { keepsNames: true });
  const [inputTables, answerTables] = [new Tables(), new Tables()];
  answers.named.set("ErrorBody", fromZod(errorBodySchema));

  const procedures = Object.entries(appRouter._def.procedures).map(([path, procedure]: [string, unknown]) => {
    const { type: kind, inputs } = (procedure as AnyTRPCProcedure)._def;
    const [router = "", name = ""] = path.split(".");
    const typeOfIts = (part: string): Type => compiler.typeAt(routers, router, name, "_def", "$types", part)!;
    const returned = typeOfIts("output");
    const isStream = kind === "subscription" && returned.isTypeReference();
    const output = answers.schemaOf(isStream ? compiler.checker.getTypeArguments(returned)[0]! : returned);
    const input = inputs[0] ? withDocs(fromZod(inputs[0] as z.ZodType), requests.schemaOf(typeOfIts("input"))) : {};
    const doc = compiler.docOf(compiler.typeAt(routers, router)!.getProperty(name));
    if (!doc) throw new Error(`Give ${path} a doc comment in its router, to say what it does.`);
    inputTables.expect(input, { name: path, heading: path });
    return { path, router, name, kind, doc, input, output };
  });
  const named = [...answers.named].toSorted(([a], [b]) => a.localeCompare(b, "en"));
  for (const [name, schema] of named) answerTables.expect(schema, { name, heading: typeHeading(name) });

  /** What is not just an object with fields is named in a line, which `lead` begins. */
  function answer(schema: Schema, place: Place, title: string, lead: string): string {
    const isPlain = variantsOf(schema).every((each) => each.properties) && objectsIn(schema).length > 0;
    const fields = answerTables.of(schema, place, { title, lead, isAnswer: true });
    return paragraphs(!isPlain && `${lead} ${typeOf(schema).replace(/\bobject$/, "an object")}.`, fields);
  }

  const types = named.flatMap(([name, schema]) => [
    `### ${typeHeading(name)}`,
    prose(schema.description),
    answer(schema, { name, heading: typeHeading(name) }, "Field", "It holds"),
  ]);
  const groups = [...Map.groupBy(procedures, ({ router }) => router)].toSorted(([a], [b]) => a.localeCompare(b, "en"));
  const index = groups.map(([router, members]) => [
    link(code(router), router),
    members.map(({ name, path }) => link(name, path)).join(", "),
  ]);
  const sections = groups.flatMap(([router, members]) => [
    `## ${router}`,
    prose(compiler.docOf(routers.getProperty(router))),
    ...members.flatMap(({ path, kind, doc, input, output }) => {
      const place = { name: path, heading: path };
      return [
        `### ${path}`,
        `_A ${kind}. ${whoMayCall(path)}_`,
        prose(doc),
        inputTables.of(input, place, { title: "Input", lead: "It takes" }).replace(/^It has/, "It takes"),
        answer(output, place, "Output", kind === "subscription" ? "It sends" : "It returns").replace(
          /^It has/,
          "It returns",
        ),
      ];
    }),
  ]);
  return page(
    "Procedure reference",
    `the routers in \`apps/gateway/src/trpc\`, the types in \`packages/protocol\` and the roles in \`e2e/access/matrix.ts\``,
    INTRO,
    table(["Router", "Procedures"], index),
    ...sections,
    "## Types",
    ...types,
  );
}
