export { SkillsPage as default } from "../../features/skills/skills-page.tsx";

export const metadata = { title: "Skills" };
