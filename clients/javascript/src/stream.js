// Reads server-sent events. EventSource cannot send a token or report why it failed.

import { BanzukeError, parseExactly, getRetryDelay, createUnreachableError } from "./http.js";

// An idle stream sends a keep-alive comment every 15 s.
const IDLE_TIMEOUT_MS = 45_000;

/** Calls `onData` for each event of `open(signal)`, and reconnects. Returns a function that stops it. */
export function subscribeToStream(open, onData, onError) {
  let isStopped = false;
  let failures = 0;
  let connection, timer;

  function resetIdleTimer() {
    clearTimeout(timer);
    timer = setTimeout(() => connection.abort(), IDLE_TIMEOUT_MS);
  }

  async function readEvents() {
    const response = await open(connection.signal);
    const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
    let partialLine = "";
    for (let chunk = await reader.read(); !chunk.done && !isStopped; chunk = await reader.read()) {
      resetIdleTimer();
      const lines = (partialLine + chunk.value).split("\n");
      partialLine = lines.pop();
      for (const line of lines.filter((line) => line.startsWith("data:"))) {
        const data = parseExactly(line.slice("data:".length));
        failures = 0;
        // In a microtask, so that an exception from `onData` is not treated as a lost connection.
        queueMicrotask(() => isStopped || onData(data));
      }
    }
    throw new Error("the stream ended.");
  }

  function connect() {
    connection = new AbortController();
    resetIdleTimer();
    readEvents().catch((cause) => {
      clearTimeout(timer);
      if (isStopped) return;
      const error = cause instanceof BanzukeError ? cause : createUnreachableError(cause);
      if (error.temporary) timer = setTimeout(connect, getRetryDelay(error, failures++) * 1000);
      onError(error);
    });
  }

  connect();
  return () => {
    isStopped = true;
    clearTimeout(timer);
    connection.abort();
  };
}
