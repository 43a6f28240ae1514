// Requests to the server, and the token that they carry.

/** Storage is scoped to the origin. A cookie would also go to every other port of the host. */
export const TOKEN_KEY = "askfirst.token";
const PATIENCE_MS = 60_000;

export const token = () => localStorage.getItem(TOKEN_KEY) ?? "";

/** @param {string} value */
export const keepToken = (value) => localStorage.setItem(TOKEN_KEY, value);

export const forgetToken = () => localStorage.removeItem(TOKEN_KEY);

/** A request that the server answered with an error. */
export class Refusal extends Error {
  /**
   * @param {number} status
   * @param {{ error?: string, message?: string, code?: string }} body
   */
  constructor(status, body) {
    const said = body.error ?? body.message ?? `the server answered with status ${status}`;
    super(said.charAt(0).toUpperCase() + said.slice(1));
    this.status = status;
    this.code = body.code;
  }
}

/**
 * @param {unknown} error
 * @param {number} status
 */
export const isRefusal = (error, status) => error instanceof Refusal && error.status === status;

/**
 * @param {"GET" | "POST" | "PUT" | "DELETE"} method
 * @param {string} path
 * @param {unknown} [body]
 * @param {{ bearer?: string, patience?: number }} [options]
 * @returns {Promise<any>}
 */
export async function send(method, path, body, { bearer = token(), patience = PATIENCE_MS } = {}) {
  const headers = { authorization: `Bearer ${bearer}`, "content-type": "application/json" };
  const request = { method, headers, body: JSON.stringify(body), signal: AbortSignal.timeout(patience) };
  const response = await fetch(path, request).catch((cause) => {
    throw new Error("The server cannot be reached.", { cause });
  });
  if (!response.ok) throw new Refusal(response.status, await response.json().catch(() => ({})));
  return response.json();
}

/** @param {string} path */
export const get = (path) => send("GET", path);

/**
 * A template tag that percent-encodes each value.
 * @param {TemplateStringsArray} parts
 * @param {(string | number)[]} values
 */
export const route = (parts, ...values) => String.raw(parts, ...values.map(encodeURIComponent));
