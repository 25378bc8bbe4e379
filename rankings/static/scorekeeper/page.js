// Sends a scorekeeper's forms without leaving the page, so that a lost connection loses nothing that was typed.
// The form keeps its id until a response arrives, so retries are idempotent.
"use strict";
{
  const TIMEOUT_MS = 15000;
  // The second tap of a double tap must not land on the next form, or on Undo.
  const MIN_SUBMIT_MS = 400;
  let isSending = false;

  // Returns the content of the next page, or null if the response is not a scorekeeper page.
  async function submitForm(form) {
    const body = new URLSearchParams(new FormData(form));
    const reply = await fetch(location.href, { method: "POST", body, signal: AbortSignal.timeout(TIMEOUT_MS) });
    const page = new DOMParser().parseFromString(await reply.text(), "text/html");
    const isClosed = reply.status === 404 && reply.headers.has("Content-Language");
    return page.querySelector(".entry") || isClosed ? page.querySelector("main") : null;
  }

  document.addEventListener("submit", async (event) => {
    event.preventDefault();
    if (isSending) return;
    isSending = true;
    const main = document.querySelector("main");
    main.ariaBusy = "true";
    const minDelay = new Promise((resolve) => setTimeout(resolve, MIN_SUBMIT_MS));
    const [next] = await Promise.all([submitForm(event.target).catch(() => null), minDelay]);
    if (next) {
      main.replaceChildren(...next.childNodes);
      document.dispatchEvent(new Event("banzuke:updated"));
    } else {
      const errorElement = main.querySelector("[data-offline]");
      Object.assign(errorElement, { textContent: errorElement.dataset.offline, hidden: false });
    }
    main.ariaBusy = null;
    isSending = false;
    main.focus({ preventScroll: true });
    (main.querySelector(".error:not([hidden])") ?? main).scrollIntoView();
  });
}
