// <banzuke-board board="arena">: a ranking that keeps itself up to date.

import { Banzuke } from "./banzuke.js";
import { MemoryStorage } from "./device.js";

// A constructed sheet needs no `style-src` in the page's content security policy.
const STYLE = new CSSStyleSheet();
STYLE.replaceSync(`
  :host { display: block; }
  :host([hidden]) { display: none; }
  table { width: 100%; border-collapse: collapse; font-variant-numeric: tabular-nums; }
  th, td { padding: .45em .5em; border-bottom: 1px solid color-mix(in srgb, currentColor 18%, transparent); }
  th { width: 100%; text-align: start; font-weight: inherit; overflow-wrap: anywhere; }
  td { text-align: end; white-space: nowrap; }
  [aria-current] { background: color-mix(in srgb, currentColor 10%, transparent); font-weight: bold; }
`);

export class BanzukeBoard extends HTMLElement {
  static observedAttributes = ["server", "board", "period", "segment", "of", "limit", "player", "around"];
  #table = document.createElement("table");
  #empty = Object.assign(document.createElement("slot"), { hidden: true });
  #stop = null;
  #isRestartScheduled = false;

  constructor() {
    super();
    this.#table.part = "table";
    this.attachShadow({ mode: "open" }).append(this.#table, this.#empty);
    this.shadowRoot.adoptedStyleSheets = [STYLE];
  }

  connectedCallback() { this.#scheduleRestart(); }
  disconnectedCallback() { this.#scheduleRestart(); }
  attributeChangedCallback() { this.#scheduleRestart(); }

  /** Batches the attribute changes of one task into a single stream restart. */
  #scheduleRestart() {
    if (this.#isRestartScheduled) return;
    this.#isRestartScheduled = true;
    queueMicrotask(() => {
      this.#isRestartScheduled = false;
      this.#stop?.();
      this.#stop = this.isConnected && this.getAttribute("board") ? this.#watch() : null;
    });
  }

  #watch() {
    const attributes = BanzukeBoard.observedAttributes.map((name) => [name, this.getAttribute(name)]);
    const { server, board, limit, player, around, ...ranking } = Object.fromEntries(attributes);
    const query = player && around ? { ...ranking, player, around } : { ...ranking, limit };
    // Read anonymously, so that an expired token on this device cannot make a public board handleError.
    const banzuke = new Banzuke(server ?? new URL(import.meta.url).origin, { storage: new MemoryStorage() });
    let rules = null;
    let newest;

    const handleError = (error) => {
      this.setAttribute("state", error.temporary ? "reconnecting" : "failed");
      if (!error.temporary) this.#table.replaceChildren();
      this.dispatchEvent(new CustomEvent("banzuke-error", { detail: error }));
    };
    const renderReply = async (reply) => {
      newest = reply;
      try {
        rules ??= await banzuke.board(board);
      } catch (error) {
        return handleError(error);
      }
      if (this.#stop !== stop) return;
      const entries = newest?.entries ?? newest?.around ?? [];
      this.#table.ariaLabel = rules.name;
      this.#table.replaceChildren(...entries.map((entry) => createRow(entry, rules, entry.player === player)));
      this.#empty.hidden = entries.length > 0;
      this.setAttribute("state", "live");
    };
    const stop = banzuke.watch(board, query, renderReply, handleError);
    return stop;
  }
}

function createRow(entry, rules, isMarked) {
  const row = document.createElement("tr");
  row.part = isMarked ? "row me" : "row";
  if (isMarked) row.ariaCurrent = "true";
  const name = createCell("th", "name", entry.name);
  name.scope = "row";
  row.append(createCell("td", "rank", entry.rank.toLocaleString()), name,
    createCell("td", "score", formatScore(entry.score, rules)));
  return row;
}

function createCell(tag, part, text) {
  const element = document.createElement(tag);
  element.part = part;
  element.append(Object.assign(document.createElement("bdi"), { textContent: text }));
  return element;
}

/** Writes a score with the board's decimals, and a duration as m:ss or h:mm:ss. */
function formatScore(score, { decimals, display }) {
  // Given a string, NumberFormat keeps every digit.
  const formatNumber = (locale, options) => new Intl.NumberFormat(locale, options).format(String(score));
  if (display !== "duration") return formatNumber(undefined, { minimumFractionDigits: decimals });
  const plain = formatNumber("en", { minimumFractionDigits: decimals && Math.max(decimals, 3), useGrouping: false });
  const [, sign, seconds, fraction] = plain.match(/^(-?)(\d+)(.*)$/);
  const padTwoDigits = (number) => String(number).padStart(2, "0");
  const [hours, minutes] = [Math.floor(seconds / 3600), Math.floor(seconds / 60) % 60];
  return `${sign}${hours ? `${hours}:${padTwoDigits(minutes)}` : minutes}:${padTwoDigits(seconds % 60)}${fraction}`;
}

customElements.define("banzuke-board", BanzukeBoard);
