// A shape as a table of its fields. What a page has shown once, it links to.
import { isDeepStrictEqual } from "node:util";
import { code, link, paragraphs, prose, sentence, table } from "./markdown.ts";
import { objectsIn, type Schema, valuesOf, variantsOf } from "./schema.ts";

type Fields = Record<string, Schema>;

/** Where some fields are listed. */
export interface Place {
  name: string;
  heading: string;
}

/** Fewer fields than this are repeated, which is quicker to read than a link. */
const WORTH_A_LINK = 5;
/** The bounds of what the gateway itself gives out would tell a reader nothing. */
const IS_HANDLE = /^(?:id|cursor)$|(?:Id|Key|Ref|Revision)$/;
/** A block that says this of itself is not listed again. */
export const REPEATS_ANOTHER = /^Another spelling|the same keys/;
const FORMATS: Record<string, string> = { "date-time": "ISO time", uri: "URL" };

export const typeHeading = (name: string): string => `type ${name}`;
const joined = (words: string[], type: Intl.ListFormatType): string =>
  new Intl.ListFormat("en-GB", { type }).format(words);
const figure = (value: number): string => value.toLocaleString("en-US");
const linkTo = ({ name, heading }: Place): string => link(name.includes(" ") ? name : code(name), heading);

function boundsOf({ minimum, maximum, maxLength, maxItems }: Schema): string {
  if (maxLength) return ` (up to ${figure(maxLength)} characters)`;
  if (maxItems) return ` (up to ${figure(maxItems)})`;
  if (maximum === undefined || maximum === Number.MAX_SAFE_INTEGER) return "";
  return minimum === undefined ? ` (up to ${figure(maximum)})` : ` (${figure(minimum)} to ${figure(maximum)})`;
}

function wordsFor(schema: Schema, isBounded: boolean): string[] {
  const { $ref, items, type = "any", format = "" } = schema;
  const inner = items ?? valuesOf(schema);
  const bounds = isBounded ? boundsOf(schema) : "";
  if ($ref) return [link($ref, typeHeading($ref))];
  if ("const" in schema || schema.enum) return (schema.enum ?? [schema.const]).map((value) => code(String(value)));
  if (!inner) return [FORMATS[format] ?? `${String(type)}${bounds}`];
  const held = typeOf(inner, false);
  if (held === "any") return [items ? "list" : "object"];
  return [`${items ? "list" : "map"} of ${held.includes(" or ") ? `(${held})` : held}${bounds}`];
}

export function typeOf(schema: Schema, isBounded: boolean = true): string {
  const words = new Set(variantsOf(schema).flatMap((each) => wordsFor(each, isBounded)));
  if (words.has("`true`") && words.delete("`false`") && words.delete("`true`")) words.add("boolean");
  if (words.delete("null")) words.add("null");
  return joined([...words], "disjunction") || "nothing";
}

/** The fields of several objects as one. A field that only some of them have says which, if a tag tells them apart. */
function merged(objects: Schema[]): { fields: Fields; required: string[] } {
  const tag = Object.keys(objects[0]?.properties ?? {}).find((name) =>
    objects.every((object) => "const" in (object.properties![name] ?? {})),
  );
  const fields: Fields = {};
  const required: string[] = [];
  for (const name of new Set(objects.flatMap((object) => Object.keys(object.properties!)))) {
    const having = objects.filter((object) => object.properties![name]);
    const all = having.map((object) => object.properties![name]!);
    const tags = tag && having.length < objects.length && having.map((object) => object.properties![tag]!.const);
    const when = tags ? `If ${code(tag)} is ${typeOf({ enum: tags })}.` : "";
    const description = [when, ...new Set(all.map((each) => each.description))].filter(Boolean).join(" ");
    fields[name] = { ...(all.length === 1 ? all[0] : { anyOf: all }), description };
    if ((tag ? having : objects).every((object) => object.required?.includes(name))) required.push(name);
  }
  return { fields, required };
}

/** A default that is applied after parsing is written at the end of the description, as "Default: 5". */
function defaultAndMeaning(field: Schema): [string, string] {
  const [meaning, written] = (field.description ?? "").replace(/\s+/g, " ").split(/(?:^| )Default: /);
  return [written ? writtenDefault(written.replace(/\.$/, "")) : parsedDefault(field.default), sentence(meaning)];
}

const writtenDefault = (text: string): string => (/^\d+$/.test(text) ? figure(Number(text)) : prose(text));

function parsedDefault(value: unknown): string {
  if (typeof value === "number") return figure(value);
  const text = typeof value === "string" ? value : JSON.stringify(value ?? null);
  return ["null", "{}", "[]"].includes(text) ? "" : code(text);
}

const fieldsOf = (schema: Schema): Fields => merged(objectsIn(schema).map(({ object }) => object)).fields;
const actedOn = (fields: Fields): string[] => Object.keys(fields).filter((name) => !fields[name]!.foreign);
export const countFields = (schema: Schema): number => actedOn(fieldsOf(schema)).length;

export interface Options {
  /** The title of the first column. */
  title: string;
  /** Begins a sentence, which stands in place of a table of one or two bare fields. */
  lead?: string;
  /** An answer marks the fields that it may lack, and a request those that it needs. */
  isAnswer?: boolean;
  /** The table may build on an earlier one that has fields which it lacks. */
  mayDiffer?: boolean;
  /** May take a nested block out of the table, to list it under a heading of its own. Returns that heading. */
  setApart?(schema: Schema, path: string): string | undefined;
  /** Gets the keys that Muster does not act on. */
  onForeign?(path: string, field: Schema): void;
}

interface Block {
  fields: Fields;
  place: Place;
}

/** The tables of one page. */
export class Tables {
  /** The blocks that have had a table of their own. */
  readonly #whole: Block[] = [];
  /** All that a nested block may link to. */
  readonly #known: Block[] = [];

  /** Says that a table will come, so that a nested block before it can link to it. */
  expect(schema: Schema, place: Place): void {
    this.#known.push({ fields: fieldsOf(schema), place });
  }

  of(schema: Schema, place: Place, options: Options): string {
    const { note, rows } = this.#block(schema, "", place, options);
    this.#whole.push({ fields: fieldsOf(schema), place });
    const isBare = rows.every(([, , fallback, meaning]) => !meaning && /^(?:Required)?$/.test(fallback!));
    if (!options.lead || note || !isBare || rows.length === 0 || rows.length > 2)
      return paragraphs(note, table([options.title, "Type", "Default", "Meaning"], rows));
    const each = rows.map(
      ([name, type, needed]) => `${name} (${needed || options.isAnswer ? "" : "optional, "}${type})`,
    );
    return `${options.lead} ${joined(each, "conjunction")}.`;
  }

  #block(schema: Schema, path: string, place: Place, options: Options): { note: string; rows: string[][] } {
    const found = objectsIn(schema);
    const prefix = path && found[0] ? `${path}${found[0].step}.` : "";
    const { fields, required } = merged(found.map(({ object }) => object));
    const { note, own } = apartFrom(path ? this.#known : this.#whole, fields, Boolean(path || options.mayDiffer));
    this.#known.push({ fields, place: { ...place, name: path ? `${place.name}.${path}` : place.name } });
    const rows = Object.entries(own).flatMap(([name, field]) => {
      if (field.foreign) options.onForeign?.(prefix + name, field);
      if (field.foreign || field.hidden) return [];
      const [fallback, meaning] = defaultAndMeaning(field);
      const needed = required.includes(name);
      const isLeaf = countFields(field) === 0 || REPEATS_ANOTHER.test(meaning);
      const apart = isLeaf ? undefined : this.#placeOf(field, prefix + name, options);
      const inner = isLeaf || apart ? { note: "", rows: [] } : this.#block(field, prefix + name, place, options);
      const row = [
        code(`${prefix}${name}${options.isAnswer && !needed ? "?" : ""}`),
        typeOf(field, !IS_HANDLE.test(name)),
        needed && !options.isAnswer ? "Required" : fallback,
        [meaning, apart && `See ${linkTo(apart)}.`, inner.note].filter(Boolean).join(" "),
      ];
      const onlyHolds = !options.isAnswer && inner.rows.length > 0 && row.slice(1).join("") === "object";
      return onlyHolds ? inner.rows : [row, ...inner.rows];
    });
    return { note, rows };
  }

  #placeOf(field: Schema, path: string, options: Options): Place | undefined {
    const fields = fieldsOf(field);
    const same = this.#known.find((each) => isDeepStrictEqual(each.fields, fields));
    if (same && Object.values(fields).reduce((count, each) => count + 1 + countFields(each), 0) > 3) return same.place;
    const isNew = actedOn(apartFrom(this.#known, fields, true).own).length >= WORTH_A_LINK;
    const heading = isNew && options.setApart?.(field, path);
    return heading ? { name: heading, heading } : undefined;
  }
}

/** Leaves out the fields that one of `blocks` has too, and says which block that is. */
function apartFrom(blocks: Block[], fields: Fields, mayLack: boolean): { note: string; own: Fields } {
  const [best] = blocks
    .map((other) => ({
      ...other,
      shared: actedOn(fields).filter((name) => isDeepStrictEqual(fields[name], other.fields[name])).length,
      lacking: actedOn(other.fields).filter((name) => !fields[name] || fields[name].foreign),
    }))
    .filter(({ shared, lacking }) => shared >= WORTH_A_LINK && lacking.length < (mayLack ? shared : 1))
    .toSorted((a, b) => a.lacking.length - b.lacking.length || b.shared - a.shared);
  if (!best) return { note: "", own: fields };
  const own = Object.fromEntries(
    Object.entries(fields).filter(([name, field]) => !isDeepStrictEqual(field, best.fields[name])),
  );
  const without = best.lacking.length > 0 ? `, without ${joined(best.lacking.map(code), "conjunction")}` : "";
  const more = actedOn(own).length > 0 ? " These are its own:" : "";
  return { note: `It has the fields of ${linkTo(best.place)}${without}.${more}`, own };
}
