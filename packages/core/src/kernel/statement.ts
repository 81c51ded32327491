/** Statements that were put together in the same way, whatever their values, have one shape and so one text. */
interface Shape {
  id: number;
  /** By the next part: its shape, or null for a value. */
  next: Map<unknown, Shape>;
  text: string | null;
}

/** Filters combine in very many ways, so past this the shapes are learnt anew. */
const MAX_SHAPES = 10_000;
const first: Shape = { id: 0, next: new Map(), text: null };
let shapes = 0;

function after(shape: Shape, part: unknown): Shape {
  let next = shape.next.get(part);
  if (next) return next;
  if (++shapes % MAX_SHAPES === 0) first.next.clear();
  shape.next.set(part, (next = { id: shapes, next: new Map(), text: null }));
  return next;
}

/**
 * SQL with its values kept apart from its text. A part is a value, or more SQL. The text is spelled out once for each
 * shape, since joining and hashing it for every call took a tenth of the gateway's time.
 */
export class Sql {
  readonly values: unknown[] = [];
  readonly #strings: readonly string[];
  readonly #parts: readonly unknown[];
  readonly #shape: Shape;

  /** `strings` go around the parts. `source` and the number of parts must determine them. */
  constructor(source: unknown, strings: readonly string[], parts: readonly unknown[]) {
    let shape = after(first, source);
    for (const part of parts) {
      shape = after(shape, part instanceof Sql ? part.#shape : null);
      if (part instanceof Sql) for (const value of part.values) this.values.push(value);
      else this.values.push(part);
    }
    this.#strings = strings;
    this.#parts = parts;
    this.#shape = shape;
  }

  get text(): string {
    return (this.#shape.text ??= this.#spell({ count: 0 }));
  }

  /** Two statements with one key have the same text and values. */
  get key(): string {
    return this.#shape.id + JSON.stringify(this.values);
  }

  #spell(values: { count: number }): string {
    const parts = this.#parts.map((part) => (part instanceof Sql ? part.#spell(values) : `$${++values.count}`));
    return String.raw({ raw: this.#strings }, ...parts);
  }
}
