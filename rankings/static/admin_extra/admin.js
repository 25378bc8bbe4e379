"use strict";

function clearRow(row) {
  for (const input of row.querySelectorAll("input")) input.value = "";
  return row;
}

document.addEventListener("click", ({ target }) => {
  const action = target.dataset.row;
  if (!action) return;
  const body = target.closest(".rows").querySelector("tbody");
  const row = target.closest("tr");
  if (action === "add") {
    body.appendChild(clearRow(body.lastElementChild.cloneNode(true))).querySelector("input").focus();
  } else if (action === "move-up") {
    row.previousElementSibling?.before(row);
    target.focus();
  } else if (body.children.length > 1) {
    row.remove();
  } else {
    clearRow(row);
  }
});

// POSTs are idempotent, but a double click would replace the first response, which may contain a new key.
for (const form of document.querySelectorAll("form[method=post]")) {
  let submittedAt = -Infinity;
  form.addEventListener("submit", (event) => {
    if (event.timeStamp - submittedAt < 2000) event.preventDefault();
    else submittedAt = event.timeStamp;
  });
}

// Derive the slug from the name until the user edits the slug.
for (const slug of document.querySelectorAll("[data-slug-of]")) {
  const name = document.getElementById(slug.dataset.slugOf);
  let isDerived = !slug.value;
  slug.addEventListener("input", () => (isDerived = !slug.value));
  name.addEventListener("input", () => {
    const words = name.value.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase().match(/[a-z0-9]+/g) ?? [];
    if (isDerived) slug.value = words.join("-").slice(0, slug.maxLength);
  });
}

// In the board form, hide the fields that do not apply to the selected kind, and any section with no visible field.
for (const kind of document.querySelectorAll("[data-shown-for]")) {
  const updateVisibility = () => {
    for (const [field, kinds] of Object.entries(JSON.parse(kind.dataset.shownFor))) {
      document.getElementsByClassName(`field-${field}`)[0].hidden = !kinds.includes(kind.value);
    }
    for (const section of kind.form.querySelectorAll("fieldset.module")) {
      section.hidden = !section.querySelector(".form-row:not([hidden])");
    }
  };
  kind.addEventListener("change", updateVisibility);
  updateVisibility();
}

// While the page has a "busy" badge, poll it and update these elements. Form fields are not touched.
const getRefreshedElements = (page) =>
  [...page.querySelectorAll("[data-refresh], .facts, .listing, .readonly, #result_list")];
const lastHtml = getRefreshedElements(document).map((element) => element.innerHTML);

async function refreshPage() {
  const response = document.hidden ? null : await fetch(location.href).catch(() => null);
  if (response?.redirected || response?.status === 404) return;
  if (response?.ok) {
    const fetched = getRefreshedElements(new DOMParser().parseFromString(await response.text(), "text/html"));
    if (fetched.length !== lastHtml.length) return;
    getRefreshedElements(document).forEach((element, index) => {
      const html = fetched[index].innerHTML;
      if (html !== lastHtml[index]) element.innerHTML = lastHtml[index] = html;
    });
  }
  scheduleRefresh();
}

function scheduleRefresh() {
  if (document.querySelector(".badge.busy")) setTimeout(refreshPage, 2000);
}
scheduleRefresh();

// The clipboard API exists only over HTTPS and on loopback. Elsewhere, CSS makes one click select the text.
for (const text of navigator.clipboard ? document.querySelectorAll(".copyable") : []) {
  const button = Object.assign(document.createElement("button"), { className: "tool", textContent: "Copy" });
  button.addEventListener("click", async () => {
    await navigator.clipboard.writeText(text.textContent);
    button.textContent = "Copied";
  });
  text.after(" ", button);
}
