// Keeps a page current: polls it, swaps the [data-live] parts that differ, marks changed rows and runs the countdowns.
// The browser's cache sends If-None-Match, so an unchanged page costs a 304.
"use strict";
{
  const MARK_MS = 5000;
  const TIMEOUT_MS = 8000;
  const MAX_BACKOFF_MS = 5000;
  const MAX_PRESS_MS = 5000;

  const settings = document.body.dataset;
  const interval = 1000 * (settings.pollSeconds || 1);
  const statusButton = document.getElementById("pulse");
  const findLiveParts = (root) => [...root.querySelectorAll("[data-live]")];
  const servedHtml = new Map(findLiveParts(document).map((part) => [part.id, part.outerHTML]));
  const marks = new Map();
  let url = settings.poll;
  let displayed = { url, etag: null, since: Date.now() };
  let failureCount = 0, clockSkew = 0, pressedUntil = 0, isPaused = false, isPolling = false, timer;

  function showState() {
    if (statusButton) statusButton.dataset.state = isPaused ? "paused" : failureCount ? "reconnecting" : "live";
  }

  function showCountdowns() {
    for (const countdown of document.querySelectorAll("[data-until]")) {
      const secondsLeft = Math.max(0, Math.ceil(countdown.dataset.until - (Date.now() - clockSkew) / 1000));
      const days = Math.floor(secondsLeft / 86400);
      const clock = new Date(1000 * (secondsLeft % 86400)).toISOString().slice(11, 19);
      countdown.textContent = days ? settings.days.replace("{days}", days).replace("{clock}", clock) : clock;
    }
  }

  function readStandings() {
    return new Map([...document.querySelectorAll("[data-entrant]")].map(({ dataset }) => [
      dataset.entrant, { score: dataset.score, rank: Number(dataset.rank.replace(/,/g, "")) },
    ]));
  }

  function markChanges(before) {
    for (const [entrant, now] of readStandings()) {
      const previous = before.get(entrant);
      if (previous && previous.score === now.score && previous.rank === now.rank) continue;
      const previousMark = marks.get(entrant);
      const rankGain = previous ? previous.rank - now.rank : 0;
      marks.set(entrant, {
        until: Date.now() + MARK_MS,
        scored: !previous || previous.score !== now.score || Boolean(previousMark?.scored),
        move: rankGain ? `${rankGain > 0 ? "▲" : "▼"}${Math.abs(rankGain)}` : "",
      });
    }
  }

  function showMarks() {
    for (const [entrant, mark] of marks) if (mark.until < Date.now()) marks.delete(entrant);
    for (const row of document.querySelectorAll("[data-entrant]")) {
      const mark = marks.get(row.dataset.entrant);
      row.classList.toggle("changed", Boolean(mark?.scored));
      if (mark?.move) row.querySelector("th")?.setAttribute("data-move", mark.move);
      else row.querySelector("th")?.removeAttribute("data-move");
    }
  }

  function replacePart(part) {
    const old = document.getElementById(part.id);
    if (!old || servedHtml.get(part.id) === part.outerHTML) return;
    servedHtml.set(part.id, part.outerHTML);
    const focused = old.contains(document.activeElement) && document.activeElement.getAttribute("href");
    const scrolled = old.scrollLeft;
    old.replaceWith(part);
    part.scrollLeft = scrolled;
    if (focused) part.querySelector(`[href="${CSS.escape(focused)}"]`)?.focus({ preventScroll: true });
  }

  function applyUpdate(html, etag) {
    const before = readStandings();
    findLiveParts(new DOMParser().parseFromString(html, "text/html")).forEach(replacePart);
    if (displayed.url === url) {
      markChanges(before);
    } else {
      marks.clear();
      displayed.since = Date.now();
    }
    Object.assign(displayed, { url, etag });
    showMarks();
    showCountdowns();
    document.dispatchEvent(new Event("banzuke:updated"));
  }

  // Advances a wall screen to its next view. If that view did not load, it returns to the first.
  function advanceScreen() {
    const screen = document.querySelector("[data-next]")?.dataset;
    if (!screen || Date.now() - displayed.since < 1000 * screen.seconds) return;
    url = url === displayed.url ? screen.next : settings.poll;
    displayed.since = Date.now();
  }

  // Returns the Retry-After delay in milliseconds, or 0.
  async function refreshPage() {
    const controller = new AbortController();
    setTimeout(() => controller.abort(), TIMEOUT_MS);
    const reply = await fetch(url, { signal: controller.signal });
    const html = await reply.text();
    // A proxy may answer anything while the server restarts. Only our own pages carry this header.
    const isOwnPage = reply.headers.has("Content-Language");
    const isRejected = isOwnPage && (reply.status === 400 || reply.status === 404);
    const isErrorDisplayed = settings.waiting === String(reply.status);
    if ((isRejected && !isErrorDisplayed) || (reply.ok && "waiting" in settings)) location.reload();
    if (!reply.ok || !isOwnPage) {
      failureCount += 1;
      return 1000 * (Number(reply.headers.get("Retry-After")) || 0);
    }
    failureCount = 0;
    const skew = Date.now() - Date.parse(reply.headers.get("Date"));
    clockSkew = Math.abs(skew) > 5000 ? skew : 0;
    const etag = reply.headers.get("ETag");
    const hasChanged = !etag || etag !== displayed.etag || url !== displayed.url;
    // A link that is replaced between press and release gets no click.
    if (hasChanged && Date.now() > pressedUntil) applyUpdate(html, etag);
    return 0;
  }

  async function pollPage() {
    clearTimeout(timer);
    if (isPolling || isPaused || document.hidden) return;
    isPolling = true;
    const startedAt = Date.now();
    advanceScreen();
    const retryAfterMs = await refreshPage().catch(() => { failureCount += 1; return 0; });
    isPolling = false;
    showState();
    const backoff = Math.min(failureCount * 1000, MAX_BACKOFF_MS);
    timer = setTimeout(pollPage, Math.max(interval - (Date.now() - startedAt), interval / 4, backoff, retryAfterMs));
  }

  showCountdowns();
  setInterval(() => { showCountdowns(); showMarks(); }, 1000);
  if (url) {
    timer = setTimeout(pollPage, interval);
    document.addEventListener("visibilitychange", pollPage);
    document.addEventListener("pointerdown", () => { pressedUntil = Date.now() + MAX_PRESS_MS; });
    for (const end of ["click", "pointercancel"]) document.addEventListener(end, () => { pressedUntil = 0; });
    statusButton?.addEventListener("click", () => { isPaused = !isPaused; showState(); pollPage(); });
  }
}
