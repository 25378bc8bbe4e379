// Theme and language. They are in localStorage and not in a cookie, so that everyone can share one cached page.
// This runs before the first paint.
"use strict";

// Storage throws in some frames and private windows. Nothing is stored there.
const preferences = {
  get(name) {
    try { return localStorage.getItem(`banzuke.${name}`); } catch { return null; }
  },
  set(name, value) {
    try {
      if (value === null) localStorage.removeItem(`banzuke.${name}`);
      else localStorage.setItem(`banzuke.${name}`, value);
    } catch { /* see above */ }
  },
};

{
  const root = document.documentElement;
  root.classList.add("scripted");
  if (!root.dataset.theme && preferences.get("theme")) root.dataset.theme = preferences.get("theme");

  const url = new URL(location.href);
  const language = preferences.get("language");
  if (language && language !== root.lang && !url.searchParams.has("lang")) {
    url.searchParams.set("lang", language);
    location.replace(url);
  }

  document.addEventListener("click", ({ target }) => {
    if (target.matches("[data-language]")) preferences.set("language", target.dataset.language);
    if (target.matches("[data-switch-theme]")) {
      root.dataset.theme = getComputedStyle(root).colorScheme === "dark" ? "light" : "dark";
      preferences.set("theme", root.dataset.theme);
      // Every link on the page repeats the URL's theme, so the page is fetched again with the new one.
      if (url.searchParams.has("theme")) {
        url.searchParams.set("theme", root.dataset.theme);
        location.replace(url);
      }
    }
  });

  document.addEventListener("keydown", (event) => {
    const search = document.querySelector("input[type=search]");
    if (event.key === "/" && search && !event.target.matches("input, select")) {
      event.preventDefault();
      search.focus();
    }
  });
}
