// API requests: lossless JSON, retries and BanzukeError.

const RETRIED_STATUSES = [0, 408, 429, 502, 503, 504];
const INITIAL_BACKOFF_SECONDS = 0.25;
const MAX_BACKOFF_SECONDS = 8;
const STRING_OR_NUMBER = /"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*/g;

/** Says why a call failed. `status` is 0 where the server gave no answer. */
export class BanzukeError extends Error {
  name = "BanzukeError";

  constructor({ code, detail, status = 0, field, index, retryAfter, cause }) {
    super(detail, { cause });
    Object.assign(this, { code, status, field, index, retryAfter });
  }

  /** Returns whether the same request may succeed later. */
  get temporary() {
    return this.code === "unreachable" || this.code === "bad_reply" || [408, 429].includes(this.status)
      || this.status >= 500;
  }
}

/** Parses JSON. A number that a double would round becomes a string of its digits. */
export function parseExactly(text) {
  return JSON.parse(text.replace(STRING_OR_NUMBER, (token) => (isRounded(token) ? `"${token}"` : token)));
}

function isRounded(token) {
  if (token.length <= 15 || /["eE]/.test(token)) return false;
  const shortest = token.includes(".") ? token.replace(/\.?0+$/, "") : token;
  return String(Number(token)) !== shortest || Math.abs(Number(token)) > Number.MAX_SAFE_INTEGER;
}

/** Writes JSON, with a bigint as a string of its digits and bytes as base64. */
export function stringifyExactly(value) {
  return JSON.stringify(value, function (name, converted) {
    // A Node.js Buffer has been through its own toJSON by now.
    const original = this[name];
    if (original instanceof Uint8Array) return btoa(Array.from(original, (byte) => String.fromCharCode(byte)).join(""));
    if (typeof original === "bigint") return String(original);
    if (typeof original === "number") checkNumber(name, original);
    return converted;
  });
}

/** Rejects a `number` that is not finite, or that may have lost precision, as a 64-bit id would. */
function checkNumber(field, number) {
  if (!(Math.abs(number) <= Number.MAX_SAFE_INTEGER)) {
    const detail = `${field}: ${number} is not an exact number. Give a large one as a string or a bigint.`;
    throw new BanzukeError({ code: "invalid", detail, field });
  }
}

function encodeParameter(field, value) {
  if (value === undefined || value === null) {
    throw new BanzukeError({ code: "invalid", detail: `${field}: is required.`, field });
  }
  if (typeof value === "number") checkNumber(field, value);
  return String(value);
}

/** Makes a path from a template literal, with each value percent-encoded. */
export function path(parts, ...ids) {
  return String.raw(parts, ...ids.map((id) => encodeURIComponent(encodeParameter("id", id))));
}

/** Returns the seconds to wait after `failures` consecutive failures: Retry-After plus exponential backoff. */
export function getRetryDelay(error, failures) {
  const backoff = Math.min(INITIAL_BACKOFF_SECONDS * 2 ** failures, MAX_BACKOFF_SECONDS);
  // Jitter keeps devices from retrying simultaneously.
  return (error.retryAfter ?? 0) + backoff * (0.5 + Math.random() / 2);
}

export function createUnreachableError(cause) {
  return new BanzukeError({ code: "unreachable", detail: `Banzuke did not answer: ${cause.message}`, cause });
}

function createBadReplyError(status) {
  const detail = `The reply (HTTP ${status}) is not Banzuke's. Check the URL, and any proxy on the way.`;
  return new BanzukeError({ code: "bad_reply", detail, status });
}

function parseReply(text, status) {
  try {
    return parseExactly(text);
  } catch {
    throw createBadReplyError(status);
  }
}

async function parseError(response) {
  const isProblem = response.headers.get("Content-Type")?.startsWith("application/problem+json");
  const text = await response.text();
  const error = isProblem ? new BanzukeError(parseReply(text, response.status)) : createBadReplyError(response.status);
  error.retryAfter = Number(response.headers.get("Retry-After")) || undefined;
  return error;
}

/** Sends requests to one Banzuke. */
export class Http {
  constructor(url, { retryFor, timeout }) {
    Object.assign(this, { retryFor, timeout, api: `${new URL(url).href.replace(/\/+$/, "")}/api/v1` });
  }

  /** Returns the `performance.now()` time after which a call that starts now stops retrying. */
  computeDeadline() {
    return performance.now() + this.retryFor * 1000;
  }

  /** Sends a request until it is answered or `deadline` passes. Resolves to its JSON, or with `asBytes` its bytes. */
  async call(method, path, { deadline = this.computeDeadline(), ...options }) {
    for (let failures = 0; ; failures++) {
      try {
        return await this.#callOnce(method, path, options);
      } catch (error) {
        const delay = getRetryDelay(error, failures) * 1000;
        if (!error.temporary || !RETRIED_STATUSES.includes(error.status) || performance.now() + delay > deadline) {
          throw error;
        }
        await new Promise((resolve) => setTimeout(resolve, delay));
      }
    }
  }

  /** Sends a request once, and resolves to a successful response whose body is still to be read. */
  async open(method, path, { query = {}, body, secret, signal }) {
    const url = new URL(this.api + path);
    for (const [name, values] of Object.entries(query)) {
      // An empty list is sent as one empty value. Without the parameter, the server would apply no filter.
      const isEmptyList = Array.isArray(values) && values.length === 0;
      for (const value of isEmptyList ? [""] : [values ?? []].flat()) {
        url.searchParams.append(name, encodeParameter(name, value));
      }
    }
    const request = { method, signal, headers: {}, body: stringifyExactly(body) };
    if (secret) request.headers.Authorization = `Bearer ${secret}`;
    if (body !== undefined) request.headers["Content-Type"] = "application/json";
    try {
      const response = await fetch(url, request);
      // A redirect turns a POST into a GET, whose response could be mistaken for a receipt.
      if (response.redirected && method !== "GET") throw createBadReplyError(response.status);
      if (!response.ok) throw await parseError(response);
      return response;
    } catch (error) {
      throw error instanceof BanzukeError ? error : createUnreachableError(error);
    }
  }

  async #callOnce(method, path, { asBytes, ...options }) {
    const response = await this.open(method, path, { ...options, signal: AbortSignal.timeout(this.timeout * 1000) });
    const bytes = await response.arrayBuffer().catch((error) => Promise.reject(createUnreachableError(error)));
    if (asBytes) return new Uint8Array(bytes);
    return response.status === 204 ? undefined : parseReply(new TextDecoder().decode(bytes), response.status);
  }
}
