// How a request ended, in words.

/** @typedef {{ verdict: Wire.Behavior | "unknown", text: string }} Ending */

/** @type {Ending} */
export const UNKNOWN = { verdict: "unknown", text: "No longer waiting" };

/**
 * @param {Omit<Wire.Resolution, "requestId">} resolution
 * @param {string} where Said of an answer that a person gave.
 * @returns {Ending}
 */
export function endingOf({ behavior, resolvedBy, message }, where = " elsewhere") {
  const said = behavior === "allow" ? "Allowed" : "Denied";
  const why = message && message !== "Denied" ? `: ${message}` : "";
  const texts = {
    client: `${said}${where}${why}`,
    policy: `${said} by askfirst${why}`,
    timeout: "Denied: nobody answered in time",
  };
  return { verdict: behavior, text: texts[resolvedBy] };
}

/** @param {Wire.Logged} logged */
export const loggedEnding = ({ verdict, resolvedBy, reason }) =>
  endingOf({ behavior: verdict, resolvedBy, message: reason });

/**
 * @param {Wire.Request} request
 * @param {Wire.Decision} decision
 * @returns {Ending}
 */
export function ownEnding(request, { behavior, updatedInput, remember, interrupt }) {
  let text = "Allowed";
  if (behavior === "deny") text = interrupt ? "Denied, and the agent stopped" : "Denied";
  else if (request.operation.kind === "question") text = "Answered";
  else if (updatedInput) text = "Allowed with your edit";
  else if (remember) text = `Allowed, and remembered for this ${remember.scope}`;
  return { verdict: behavior, text };
}
