// Persistent state: the session, and the plays that the server has not yet acknowledged.

import { stringifyExactly } from "./http.js";

const MAX_QUEUE_LENGTH = 1000;

/** Keeps items until the program ends, with the methods of `localStorage`. */
export class MemoryStorage {
  #items = new Map();
  get length() { return this.#items.size; }
  key(index) { return [...this.#items.keys()][index] ?? null; }
  getItem(key) { return this.#items.get(key) ?? null; }
  setItem(key, value) { this.#items.set(key, value); }
  removeItem(key) { this.#items.delete(key); }
}

/** Returns a page's `localStorage`, or memory outside a browser and in frames that may not store anything. */
export function getDefaultStorage() {
  try {
    return globalThis.document?.defaultView.localStorage ?? new MemoryStorage();
  } catch {
    return new MemoryStorage();
  }
}

/** Stores one server's session and queue. Each play has its own key, so tabs never overwrite each other. */
export class Device {
  #storage;
  #prefix;

  constructor(storage, server) {
    this.#storage = storage;
    this.#prefix = `banzuke ${server} `;
  }

  /** Is `{player, token, name, isGuest}`, or null. A guest who signed in offline has no player or token yet. */
  get session() {
    return JSON.parse(this.#storage.getItem(`${this.#prefix}session`));
  }

  set session(session) {
    this.#storage.setItem(`${this.#prefix}session`, JSON.stringify(session));
  }

  /** Lists the signed-in player's queued plays as `{key, board, play, queuedAt}`, oldest first. */
  listQueued() {
    const keys = Array.from({ length: this.#storage.length }, (_, index) => this.#storage.key(index));
    const prefix = this.#getQueuePrefix();
    const queueKeys = keys.filter((key) => key?.startsWith(prefix)).sort();
    return queueKeys.map((key) => ({ key, ...JSON.parse(this.#storage.getItem(key)) }));
  }

  /** Appends `play` to the queue. Returns it as `listQueued` would, or null if the queue or storage is full. */
  enqueue(board, play) {
    const queuedPlays = this.listQueued();
    if (queuedPlays.length >= MAX_QUEUE_LENGTH) return null;
    // `place` is the stored name of the position.
    const position = (queuedPlays.at(-1)?.place ?? 0) + 1;
    const key = `${this.#getQueuePrefix()}${String(position).padStart(12, "0")} ${play.id}`;
    const text = stringifyExactly({ place: position, board, play, queuedAt: Date.now() });
    try {
      this.#storage.setItem(key, text);
    } catch {
      return null;
    }
    return { key, ...JSON.parse(text) };
  }

  has({ key }) {
    return this.#storage.getItem(key) !== null;
  }

  /** Returns whether a queued play is the signed-in player's. */
  isOwn({ key }) {
    return key.startsWith(this.#getQueuePrefix());
  }

  remove({ key }) {
    this.#storage.removeItem(key);
  }

  #getQueuePrefix() {
    // A guest's plays are the device's, since they may be made before the guest has an id.
    const session = this.session;
    return `${this.#prefix}play ${session?.isGuest ? "" : encodeURIComponent(session?.player)} `;
  }
}
