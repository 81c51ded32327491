export { PeoplePage as default } from "../../features/people/people-page.tsx";

export const metadata = { title: "People" };
