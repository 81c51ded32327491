export { NotificationsPage as default } from "../../features/notifications/notifications-page.tsx";

export const metadata = { title: "Notifications" };
