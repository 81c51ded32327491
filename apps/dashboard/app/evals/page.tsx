export { EvalsPage as default } from "../../features/evals/evals-page.tsx";

export const metadata = { title: "Evaluations" };
