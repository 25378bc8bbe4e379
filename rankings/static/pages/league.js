// Offers "My cohort" to a visitor who has said which player they are.
"use strict";
{
  const link = document.querySelector("[data-my-cohort]");
  const me = preferences.get("me");
  if (me) {
    link.pathname += `/${encodeURIComponent(me)}`;
    link.hidden = false;
  }
}
