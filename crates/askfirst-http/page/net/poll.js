import { every } from "../ui/dom.js";
import { complain } from "../ui/messages.js";
import { inbox } from "./inbox.js";

const POLL_MS = 2000;

/**
 * Keeps a view fresh without a stream of its own, and returns a way to refresh it at once.
 * @param {AbortSignal} signal
 * @param {() => Promise<void>} load
 */
export function poll(signal, load) {
  let queue = Promise.resolve();
  let waiting = 0;
  let isFailing = false;
  const attempt = async () => {
    try {
      await load();
      isFailing = false;
    } catch (error) {
      if (!isFailing && !signal.aborted && inbox.link !== "down") complain(error);
      isFailing = true;
    }
    waiting--;
  };
  const refresh = () => {
    waiting++;
    return (queue = queue.then(attempt));
  };
  every(POLL_MS, signal, () => document.hidden || waiting > 0 || refresh());
  void refresh();
  return refresh;
}
