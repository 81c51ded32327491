import { SymbolFlags, type Type, TypeFlags } from "typescript/sync";
import { type Compiler, partsOf } from "./compiler.ts";
import type { Schema } from "./schema.ts";

const ABSENT = TypeFlags.Undefined | TypeFlags.Void | TypeFlags.Never;
const PRIMITIVES: [TypeFlags, string][] = [
  [TypeFlags.StringLike, "string"],
  [TypeFlags.NumberLike, "number"],
  [TypeFlags.Null, "null"],
];
/** A choice among more words than this is listed once, under its name. */
const LONG_CHOICE = 10;

/** Turns TypeScript's types into schemas of their JSON, with their doc comments as descriptions. */
export class Types {
  /** The types that a `$ref` names. */
  readonly named = new Map<string, Schema>();
  readonly #names = new Map<number, string>();
  readonly #compiler: Compiler;
  readonly #keepsNames: boolean;

  constructor(compiler: Compiler, { keepsNames }: { keepsNames: boolean }) {
    this.#compiler = compiler;
    this.#keepsNames = keepsNames;
  }

  schemaOf(type: Type): Schema {
    const known = this.#names.get(type.id);
    if (known) return { $ref: known };
    const symbol = type.getAliasSymbol() ?? type.getSymbol();
    if (symbol?.name === "Date") return { type: "string", format: "date-time" };
    const isNamed = this.#keepsNames && symbol && symbol.flags & (SymbolFlags.Interface | SymbolFlags.TypeAlias);
    if (!isNamed || this.#isGeneric(type) || this.named.has(symbol.name)) return this.#spell(type);
    const description = this.#compiler.docOf(symbol);
    const parts = partsOf(type);
    if (!description && parts.length <= LONG_CHOICE && parts.every((part) => part.isLiteralType()))
      return this.#spell(type);
    this.#names.set(type.id, symbol.name);
    this.named.set(symbol.name, { ...this.#spell(type), description });
    return { $ref: symbol.name };
  }

  anyOf(types: readonly Type[]): Schema {
    const schemas = types.filter((type) => !(type.flags & ABSENT)).map((type) => this.schemaOf(type));
    const anyOf = [...new Map(schemas.map((schema) => [JSON.stringify(schema), schema])).values()];
    return anyOf.length === 1 ? anyOf[0]! : { anyOf };
  }

  #isGeneric(type: Type): boolean {
    if (type.getAliasTypeArguments().length > 0) return true;
    return type.isTypeReference() && this.#compiler.checker.getTypeArguments(type).length > 0;
  }

  #spell(type: Type): Schema {
    const { checker } = this.#compiler;
    if (type.isUnionType() || type.flags & ABSENT) return this.anyOf(partsOf(type));
    if (type.isBooleanLiteralType()) return { const: checker.typeToString(type) === "true" };
    if (type.isLiteralType()) return { const: type.value };
    const primitive = PRIMITIVES.find(([flags]) => type.flags & flags);
    if (primitive) return { type: primitive[1] };
    if (!type.isObjectType() && !type.isIntersectionType()) return {};
    if (type.isTypeReference() && checker.isArrayLikeType(type))
      return { type: "array", items: this.anyOf(checker.getTypeArguments(type)) };
    const values = type.getStringIndexType();
    const fields = type.getProperties();
    if (values && fields.length === 0) return { type: "object", additionalProperties: this.schemaOf(values) };
    const properties: Record<string, Schema> = {};
    const required: string[] = [];
    for (const field of fields) {
      const optional = field.flags & SymbolFlags.Optional;
      const schema = this.schemaOf(checker.getNonMissingTypeOfSymbol(field));
      if (schema.anyOf?.length === 0) continue;
      const description = this.#compiler.docOf(field);
      properties[field.name] = { ...schema, ...(description && { description }) };
      if (!optional) required.push(field.name);
    }
    return { type: "object", properties, required };
  }
}
