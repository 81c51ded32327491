/** The part of a task's output that a path such as `items.0.name` leads to. */
export function fieldAt(output: unknown, path: string): unknown {
  return path.split(".").reduce((inner, name) => (inner as Record<string, unknown> | undefined)?.[name], output);
}
