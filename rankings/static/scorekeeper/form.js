// The entry form: suggests players as a name is typed, adds sides and teammates, and switches the result's entry mode.
// It listens on the document, since page.js replaces the form after each entry.
"use strict";
{
  const DEBOUNCE_MS = 120;
  const getTextInput = (picker) => picker.querySelector("[type=text]");
  const getChoiceInput = (picker) => picker.querySelector("[type=hidden]");
  const getPlaceInput = (side) => side.querySelector("[name$=-place]");
  const getFinisherPlaceInputs = (match) =>
    [...match.querySelectorAll(".entry-side:not(:has([name$=-retired]:checked))")].map(getPlaceInput);
  const shiftedInputs = new WeakMap(); // by side
  let latestRequestId = 0, timer;

  function closeSuggestions() {
    latestRequestId += 1;
    clearTimeout(timer);
    for (const list of document.querySelectorAll(".offers")) list.replaceChildren();
  }

  function selectPlayer(picker, text, choice) {
    getTextInput(picker).value = text;
    getChoiceInput(picker).value = choice;
    closeSuggestions();
    const inputs = [...picker.closest("form").querySelectorAll(".picker [type=text]")];
    (inputs.find((input) => !input.value) ?? picker.closest("form").elements.score)?.focus();
  }

  function createSuggestionButton(picker, label, text, choice) {
    const button = Object.assign(document.createElement("button"), { type: "button", textContent: label });
    button.classList.toggle("adds", choice === "new");
    button.addEventListener("click", () => selectPlayer(picker, text, choice));
    return button;
  }

  async function showSuggestions(picker) {
    const requestId = ++latestRequestId, text = getTextInput(picker).value.trim();
    const url = new URL(picker.dataset.suggestionsUrl, location.href);
    url.searchParams.set("q", text);
    // If the request fails there are no suggestions. The server still resolves a name that is typed in full.
    const suggestions = await fetch(url).then((reply) => reply.json()).catch(() => null);
    if (!suggestions || requestId !== latestRequestId) return;
    const others = [...document.querySelectorAll(".picker")].filter((other) => other !== picker);
    const selectedChoices = new Set(others.map((other) => getChoiceInput(other).value));
    const buttons = suggestions.players.filter(({ id }) => !selectedChoices.has(`id:${id}`)).map(({ id, name }) => {
      const hasDuplicateName = suggestions.players.some((other) => other.id !== id && other.name === name);
      return createSuggestionButton(picker, hasDuplicateName ? `${name} (${id})` : name, name, `id:${id}`);
    });
    if (suggestions.can_add) buttons.push(createSuggestionButton(picker, picker.dataset.add.replace("{name}", () => text), text, "new"));
    closeSuggestions();
    picker.querySelector(".offers").replaceChildren(...buttons);
  }

  function clearInputs(part) {
    for (const input of part.querySelectorAll("input")) {
      if (input.type === "radio" || input.type === "checkbox") input.checked = false;
      else input.value = "";
    }
    return part;
  }

  function addSide(match) {
    const last = match.querySelector(".entry-side:last-child"), side = clearInputs(last.cloneNode(true));
    const number = side.dataset.number = Number(last.dataset.number) + 1;
    side.querySelector(".pickers").replaceChildren(side.querySelector(".picker"));
    for (const input of side.querySelectorAll("input")) input.name = input.name.replace(/-\d+-/, `-${number}-`);
    side.querySelector("[type=radio]").value = number;
    // In winner mode, all the other sides would be tied.
    if (match.dataset.mode === "winner") {
      copyResultToPlaces(match);
      match.querySelector(".ways [value=places]").checked = true;
    }
    const places = getFinisherPlaceInputs(match).map((input) => Number(input.value));
    if (places.length && places.every((place) => place > 0) && match.dataset.mode !== "points") {
      getPlaceInput(side).value = Math.max(places.length, ...places) + 1;
    }
    last.after(side);
    return side;
  }

  // Empty places mean the order shown, so a result that was entered as a winner or as points is copied to them.
  function copyResultToPlaces(match) {
    const sides = [...match.querySelectorAll(".entry-side")];
    let places;
    if (match.dataset.mode === "winner") {
      const winner = match.querySelector("[name$=-winner]:checked")?.value;
      if (winner) places = sides.map((side) => (winner === "draw" || winner === side.dataset.number ? 1 : 2));
    } else if (match.dataset.mode === "points") {
      const texts = sides.map((side) => side.querySelector("[name$=-points]").value.normalize("NFKC").trim());
      const points = texts.map((text) => (text ? Number(text.replace(/,(?=\d{3})/g, "")) : NaN));
      if (!points.some(Number.isNaN)) places = points.map((own) => 1 + points.filter((other) => other > own).length);
    }
    places?.forEach((place, index) => (getPlaceInput(sides[index]).value = place));
  }

  // Moves the sides behind `side` up one place when it is marked "Did not finish", and back when it is unmarked.
  function shiftLaterPlaces(side, isRetired) {
    const ownInput = getPlaceInput(side), place = Number(ownInput.value), match = side.closest(".match-entry");
    if (!isRetired) {
      for (const input of shiftedInputs.get(side) ?? []) if (input.value > 0) input.value = Number(input.value) + 1;
      shiftedInputs.delete(side);
      return;
    }
    const otherPlaces = getFinisherPlaceInputs(match).map((input) => Number(input.value));
    // In 1, 1, 2, moving the third side up would create a draw.
    if (!(place > 0) || (otherPlaces.includes(place) && otherPlaces.includes(place + 1))) return;
    const laterInputs = [...match.querySelectorAll("[name$=-place]")].filter((input) => input.value > place);
    for (const input of laterInputs) input.value -= 1;
    shiftedInputs.set(side, laterInputs);
  }

  // Shows the inputs of the selected entry mode. The others are disabled, so they are not submitted.
  function showModeInputs() {
    for (const match of document.querySelectorAll(".match-entry")) {
      const mode = match.dataset.mode = match.querySelector(".ways :checked")?.value;
      for (const part of match.querySelectorAll("[data-modes]")) {
        part.hidden = !part.dataset.modes.split(" ").includes(mode);
        (part.querySelector("input") ?? part).disabled = part.hidden;
      }
      let finisherCount = 0;
      for (const side of match.querySelectorAll(".entry-side")) {
        const place = getPlaceInput(side), isRetired = side.querySelector("[name$=-retired]").checked;
        place.disabled ||= isRetired;
        place.placeholder = isRetired ? "—" : ++finisherCount;
      }
    }
  }

  document.addEventListener("focusin", ({ target }) => {
    if (target.matches(".picker [type=text]")) showSuggestions(target.closest(".picker"));
  });

  document.addEventListener("input", ({ target }) => {
    if (target.matches(".ways [value=places]")) copyResultToPlaces(target.closest(".match-entry"));
    if (target.matches("[name$=-retired]")) shiftLaterPlaces(target.closest(".entry-side"), target.checked);
    if (!target.matches(".picker [type=text]")) return showModeInputs();
    const picker = target.closest(".picker");
    getChoiceInput(picker).value = "";
    // Remove the suggestion to add "An" as soon as the text becomes "Ana".
    picker.querySelector(".adds")?.remove();
    latestRequestId += 1;
    clearTimeout(timer);
    timer = setTimeout(() => showSuggestions(picker), DEBOUNCE_MS);
  });

  document.addEventListener("click", ({ target }) => {
    if (!target.matches("button[data-add]")) return;
    closeSuggestions();
    let added;
    if (target.dataset.add === "side") {
      added = addSide(target.closest(".match-entry"));
    } else {
      const pickers = target.closest(".entry-side").querySelector(".pickers");
      added = pickers.appendChild(clearInputs(pickers.lastElementChild.cloneNode(true)));
    }
    showModeInputs();
    getTextInput(added).focus();
  });

  for (const event of ["DOMContentLoaded", "banzuke:updated"]) document.addEventListener(event, showModeInputs);
}
