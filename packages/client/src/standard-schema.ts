/** What the client uses of a Standard Schema, which Zod, Valibot and ArkType all are. */
export interface OutputType<Output = unknown> {
  readonly "~standard": {
    readonly types?: { readonly output: Output } | undefined;
    readonly validate: (value: unknown) => Validated<Output> | Promise<Validated<Output>>;
    readonly jsonSchema?: { readonly input: (options: { target: "draft-2020-12" }) => Record<string, unknown> };
  };
}

type Validated<Output> =
  | { readonly value: Output; readonly issues?: undefined }
  | {
      readonly issues: readonly {
        readonly message: string;
        readonly path?: readonly (PropertyKey | { key: PropertyKey })[] | undefined;
      }[];
    };

/** `field` names the schema in an error, and `instead` says what else may be given. */
export function jsonSchemaOf(type: OutputType, field: string, instead: string): Record<string, unknown> {
  const { jsonSchema } = type["~standard"] ?? {};
  if (jsonSchema) return jsonSchema.input({ target: "draft-2020-12" });
  throw new TypeError(
    `${field}: expected a schema that can give its JSON Schema, as Zod 4's can. Pass a JSON Schema as ${instead}.`,
  );
}

/** A refinement is not part of a JSON Schema, so the gateway can have passed what fails here. */
export async function parse<T>(type: OutputType<T>, value: unknown, failure: (faults: string) => Error): Promise<T> {
  const parsed = await type["~standard"].validate(value);
  if (!parsed.issues) return parsed.value;
  const faults = parsed.issues.map(({ path = [], message }) => {
    const place = path.map((part) => String(typeof part === "object" ? part.key : part)).join(".");
    return place ? `${place}: ${message}` : message;
  });
  throw failure(faults.join("; "));
}
