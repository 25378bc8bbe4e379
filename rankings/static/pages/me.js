// "This is me": stores a player id in this browser, marks their row and displays their standing.
"use strict";
{
  const button = document.querySelector("[data-me]");
  const container = document.getElementById("me");
  let servedHtml = "";

  async function showStanding(me) {
    const url = new URL(container.dataset.standing, location.href);
    url.searchParams.set("player", me);
    const reply = await fetch(url);
    const html = await reply.text();
    // Screen readers hear each change, so the same standing is not written twice.
    if (reply.ok && html !== servedHtml) container.innerHTML = servedHtml = html;
  }

  function showMe() {
    const me = preferences.get("me");
    button?.setAttribute("aria-pressed", me === button.dataset.me);
    if (!button && !container) return; // teams
    for (const row of document.querySelectorAll("tr[data-entrant]")) {
      row.classList.toggle("me", row.dataset.entrant === me);
    }
    // The board's own polling reports a lost connection.
    if (me && container) showStanding(me).catch(() => {});
  }

  button?.addEventListener("click", () => {
    preferences.set("me", preferences.get("me") === button.dataset.me ? null : button.dataset.me);
    showMe();
  });
  container?.addEventListener("click", ({ target }) => {
    if (!target.matches("[data-forget-me]")) return;
    preferences.set("me", null);
    container.innerHTML = servedHtml = "";
  });
  document.addEventListener("banzuke:updated", showMe);
  showMe();
}
