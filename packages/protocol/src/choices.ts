// Lists that the CLI shows in its help. They stand apart from the schemas, so that it need not load those.

export const THINKING_LEVELS = ["off", "minimal", "low", "medium", "high", "xhigh"] as const;
export type ThinkingLevel = (typeof THINKING_LEVELS)[number];

export const RATINGS = ["good", "bad"] as const;
export type Rating = (typeof RATINGS)[number];

/** In the prompt's order. */
export const VERSION_FILES = ["IDENTITY.md", "AGENTS.md", "SOUL.md", "TOOLS.md"] as const;
