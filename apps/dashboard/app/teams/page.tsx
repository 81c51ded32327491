export { TeamsPage as default } from "../../features/people/teams-page.tsx";

export const metadata = { title: "Teams" };
