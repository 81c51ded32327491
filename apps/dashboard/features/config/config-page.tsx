"use client";
import { type ConfigView, setConfigInput } from "@muster/protocol";
import { useQuery } from "@tanstack/react-query";
import type { ReactNode } from "react";
import { Badge } from "../../ui/badge.tsx";
import { JsonBlock } from "../../ui/code.tsx";
import { useForm } from "../../ui/form/use-form.ts";
import { Page } from "../../ui/page.tsx";
import { Loaded } from "../../ui/states.tsx";
import { Tabs } from "../../ui/tabs.tsx";
import { TextEditor } from "../../ui/text-editor.tsx";
import { toast } from "../../ui/toast.tsx";
import { useUrlState } from "../../ui/url-state.ts";
import { ConfigProblems } from "../agents/config-problems.tsx";
import { useTRPC, useTRPCClient } from "../gateway/api.ts";
import { ConfigFileNotice } from "./config-file.tsx";
import { ImportForm } from "./import-form.tsx";
import { Revisions } from "./revisions.tsx";

export function ConfigPage(): ReactNode {
  const query = useQuery(useTRPC().config.get.queryOptions());
  return (
    <Page
      title="Config"
      summary="Every setting of the gateway. A change applies at once, with no restart."
      actions={query.data && <Badge>revision {query.data.revision}</Badge>}
    >
      <ConfigProblems />
      <ConfigFileNotice />
      <Loaded query={query}>
        {(config) =>
          config.source === "file" ? <JsonBlock label="config" value={config.document} /> : <Managed config={config} />
        }
      </Loaded>
    </Page>
  );
}

function Managed({ config }: { config: ConfigView }): ReactNode {
  const { view } = useUrlState().params;
  return (
    <>
      <Tabs views={{ "": "Edit", revisions: "Revisions", import: "Import" }} />
      {view !== "revisions" && view !== "import" && <Editor config={config} />}
      {view === "revisions" && <Revisions current={config.revision} />}
      {view === "import" && <ImportForm current={config.revision} />}
    </>
  );
}

function Editor({ config }: { config: ConfigView }): ReactNode {
  const form = useForm("config.edit", {
    values: { document: JSON.stringify(config.document, null, 2) },
    stored: { revision: config.revision, queries: useTRPC().config.get.queryFilter() },
    draft: "memory",
    schema: setConfigInput,
    input: ({ document }, baseRevision) => ({ document, baseRevision }),
    call: useTRPCClient().config.set.mutate,
    onDone: ({ revision }) => toast(`Saved as revision ${revision}`),
  });
  return (
    <TextEditor
      form={form}
      name="document"
      label="Config"
      hint="JSON5; comments are not kept. A credential left as [redacted] keeps its stored value."
    />
  );
}
