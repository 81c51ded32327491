import type { $ZodRawIssue, $ZodStringFormatIssues } from "zod/v4/core";

const TYPES: Partial<Record<string, string>> = {
  string: "text",
  number: "a number",
  int: "a whole number",
  boolean: "true or false",
  array: "a list",
  tuple: "a list",
  object: "an object",
  record: "an object",
};

const FORMATS: Partial<Record<string, string>> = {
  datetime: "a date and time, such as 2030-01-31T09:00:00Z",
  date: "a date, such as 2030-01-31",
  url: "a web address, such as https://example.com",
  email: "an email address",
  uuid: "a UUID",
  base64: "base64",
};

function oneOf(values: readonly unknown[]): string {
  const listed = values.map((value) => JSON.stringify(value)).join(", ");
  return values.length === 1 ? `must be ${listed}` : `must be one of ${listed}`;
}

function bound(origin: string, side: "least" | "most", limit: number | bigint, inclusive = true): string {
  const unit = { string: "character", array: "item", set: "item" }[origin];
  if (unit && side === "least" && limit === 1) return "must not be empty";
  if (unit) return `must have at ${side} ${limit} ${unit}${limit === 1 ? "" : "s"}`;
  return `must be ${inclusive ? `at ${side}` : side === "least" ? "more than" : "less than"} ${limit}`;
}

function format(issue: $ZodStringFormatIssues): string {
  if ("prefix" in issue) return `must start with "${issue.prefix}"`;
  if ("suffix" in issue) return `must end with "${issue.suffix}"`;
  if ("includes" in issue) return `must contain "${issue.includes}"`;
  if (issue.format === "regex") return `must match ${issue.pattern}`;
  return `must be ${FORMATS[issue.format] ?? `a valid ${issue.format}`}`;
}

/** What is wrong with a value, to follow its name. A message that a schema gives itself comes first. */
export function plainMessage(issue: $ZodRawIssue): string {
  switch (issue.code) {
    case "invalid_type":
      return issue.input === undefined ? "is required" : `must be ${TYPES[issue.expected] ?? issue.expected}`;
    case "too_small":
      return bound(issue.origin, "least", issue.minimum, issue.inclusive);
    case "too_big":
      return bound(issue.origin, "most", issue.maximum, issue.inclusive);
    case "invalid_format":
      return format(issue as $ZodStringFormatIssues);
    case "invalid_value":
      return oneOf(issue.values);
    case "not_multiple_of":
      return `must be a multiple of ${issue.divisor}`;
    case "unrecognized_keys":
      return `${issue.keys.map((key) => `"${key}"`).join(", ")} ${issue.keys.length === 1 ? "is" : "are"} not known here`;
    case "invalid_key":
      return `is not a name that can be used here: ${issue.issues[0]?.message}`;
    case "invalid_union":
      if (Array.isArray(issue.options)) return oneOf(issue.options);
      return issue.input === undefined ? "is required" : "has none of the forms that it may have";
    default:
      return "is not valid";
  }
}
