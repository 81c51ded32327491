// What the compiler knows of the server: its types, and the doc comments on them.
import { globSync } from "node:fs";
import { join } from "node:path";
import type { Node } from "typescript/ast";
import { isObjectLiteralExpression, isVariableDeclaration } from "typescript/ast/is";
import { API, type Checker, type Program, type Symbol as Name, type Type, TypeFlags } from "typescript/sync";

const root = join(import.meta.dirname, "../..");

export interface ToolSource {
  name: string;
  /** The comment on its declaration. */
  doc: string;
  parameters: Type;
  details: Type[];
  /** Every call parks its run, so it has no result of its own. */
  onlyWaits: boolean;
}

export const partsOf = (type: Type): readonly Type[] => (type.isUnionType() ? type.getTypes() : [type]);

export class Compiler implements Disposable {
  readonly #api = new API({ cwd: root });
  readonly #program: Program;
  readonly checker: Checker;

  constructor() {
    const [project] = this.#api.createSnapshot({ openProjects: [join(root, "tsconfig.json")] }).getProjects();
    this.#program = project!.program;
    this.checker = project!.checker;
  }

  [Symbol.dispose](): void {
    this.#api.close();
  }

  docOf(symbol: Name | undefined): string {
    return symbol ? this.checker.getDocumentationCommentOfSymbol(symbol) : "";
  }

  typeAt(type: Type | undefined, ...path: string[]): Type | undefined {
    return path.reduce((outer, name) => {
      const field = outer?.getProperty(name);
      return field && this.checker.getTypeOfSymbol(field);
    }, type);
  }

  typeOfExport(file: string, name: string): Type {
    const module = this.checker.getSymbolAtLocation(this.#program.getSourceFile(join(root, file))!)!;
    const symbol = this.checker.getMemberInModuleExports(module, name)!;
    return this.checker.getTypeOfSymbol(symbol);
  }

  /** Each object with a `name` and an `execute` in these folders of core's `tools`. */
  tools(...folders: string[]): ToolSource[] {
    const tools: ToolSource[] = [];
    const visit = (node: Node, declared?: Node): void => {
      const fields = isObjectLiteralExpression(node) ? node.properties.map((each) => each.getText()) : [];
      const name = fields.map((text) => /^name: "(.+)"$/.exec(text)?.[1]).find(Boolean);
      if (name && fields.some((text) => /^(?:async )?execute\b/.test(text)))
        tools.push(this.#tool(name, node, declared));
      node.forEachChild((child) => visit(child, isVariableDeclaration(node) ? node.name : declared));
    };
    const files = globSync(folders.map((folder) => join(root, "packages/core/src/tools", folder, "*.ts")));
    for (const file of files) visit(this.#program.getSourceFile(file)!);
    return tools;
  }

  #tool(name: string, node: Node, declared: Node | undefined): ToolSource {
    const type = this.checker.getTypeAtLocation(node);
    const [execute] = this.typeAt(type, "execute")!.getCallSignatures();
    const outcomes = partsOf(this.checker.getAwaitedType(execute!.getReturnType())!);
    return {
      name,
      doc: this.docOf(declared && this.checker.getSymbolAtLocation(declared)),
      parameters: this.typeAt(type, "parameters", "_zod", "input")!,
      details: outcomes
        .flatMap((each) => this.typeAt(each, "details") ?? [])
        .filter((each) => !(each.flags & TypeFlags.Undefined)),
      onlyWaits: outcomes.every((each) => each.getProperty("wait")),
    };
  }
}
