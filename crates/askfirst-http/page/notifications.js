// The browser's notification of a request that arrives while the tab is not in use.

import { inbox, watchInbox } from "./net/inbox.js";
import { agentName, folderName } from "./ui/format.js";
import { visibleText } from "./ui/visible.js";

const WANTED_KEY = "askfirst.notify";

export const isNotifying = () =>
  localStorage.getItem(WANTED_KEY) !== null && window.Notification?.permission === "granted";

export const stopNotifying = () => localStorage.removeItem(WANTED_KEY);

export async function startNotifying() {
  if ((await window.Notification?.requestPermission()) !== "granted") {
    throw new Error("This browser does not allow notifications from this page. Check its site settings.");
  }
  try {
    new Notification("askfirst", { body: "Notifications are on.", tag: "askfirst" }).addEventListener("click", focus);
  } catch (cause) {
    throw new Error("A phone's browser cannot notify from a page. Set up an ntfy receiver instead.", { cause });
  }
  localStorage.setItem(WANTED_KEY, "yes");
}

/** @param {AbortSignal} signal */
export function notifyOfRequests(signal) {
  /** @type {{ id: string, notification: Notification } | undefined} */
  let shown;
  let newestSeen = "";
  const notifyOfNewest = () => {
    if (shown && !inbox.pending.has(shown.id)) shown.notification.close();
    if (inbox.newest === newestSeen) return;
    newestSeen = inbox.newest;
    const entry = inbox.pending.get(newestSeen);
    if (!entry || document.hasFocus() || !isNotifying()) return;
    const { id, title, toolName } = entry.request;
    shown?.notification.close();
    // The tag keeps several tabs from each showing their own.
    const options = { body: visibleText(title ?? toolName), tag: id };
    const notification = new Notification(
      visibleText(`${agentName(entry.runner)} in ${folderName(entry.cwd)} asks`),
      options,
    );
    notification.addEventListener("click", () => {
      location.hash = `#/inbox/${id}`;
      focus();
    });
    shown = { id, notification };
  };
  watchInbox(signal, notifyOfNewest);
}
