export { MemoryPage as default } from "../../features/memory/memory-page.tsx";

export const metadata = { title: "Memory" };
