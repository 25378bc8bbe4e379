// The Banzuke client. banzuke.d.ts describes each call.

import { Device, getDefaultStorage } from "./device.js";
import { BanzukeError, Http, path } from "./http.js";
import { subscribeToStream } from "./stream.js";

export { BanzukeError };

const FLUSH_RETRY_SECONDS = 15;
const MAX_AGE_SECONDS = 2 ** 31 - 1;

export class Banzuke {
  #http;
  #key;
  #device;
  #onRefused;
  #lastLockRelease = Promise.resolve();
  #flushTimer;

  constructor(
    url,
    { key, storage = getDefaultStorage(), retryFor = 10, timeout = 15, onRefused = console.error } = {},
  ) {
    this.#http = new Http(url, { retryFor, timeout });
    this.#key = key;
    this.#device = new Device(storage, this.#http.api);
    this.#onRefused = onRefused;
  }

  get player() {
    return this.#device.session?.player ?? null;
  }

  get name() {
    return this.#device.session?.name ?? null;
  }

  get queued() {
    return this.#device.listQueued().length;
  }

  request(method, path, options = {}) {
    return this.#http.call(method, path, { secret: this.#getSecret(), ...options });
  }

  // Sign-in

  async signIn(name = this.name) {
    await this.#runExclusive(async () => {
      try {
        await this.#signIn(name);
      } catch (error) {
        if (!error.temporary) throw error;
        if (!this.#device.session?.token) this.#device.session = { name, isGuest: true };
      }
    });
    this.#scheduleFlush(0);
    return { player: this.player, name: this.name };
  }

  useToken({ player, token }) {
    this.#device.session = { player: String(player), token, isGuest: false };
    this.#scheduleFlush(0);
  }

  deleteMe() {
    return this.#runExclusive(async () => {
      await this.request("DELETE", "/me");
      for (const item of this.#device.listQueued()) this.#device.remove(item);
      this.#device.session = null;
    });
  }

  // Plays

  async startRun(board) {
    await this.#runExclusive(() => this.#ensureToken());
    return this.request("POST", path`/boards/${board}/runs`);
  }

  async play(board, { run, ...fields }, { movement = false } = {}) {
    const play = addId({ ...fields, id: run?.id ?? fields.id });
    const query = movement ? { include: "movement" } : {};
    const canQueue = !run && !this.#key && this.#device.session;
    const item = canQueue && this.#device.enqueue(board, play);
    if (!item) return this.#sendPlays(path`/boards/${board}/plays`, play, query);

    const earlier = this.#device.listQueued().filter((other) => other.board === board && other.key < item.key);
    const deadline = this.#http.computeDeadline();
    try {
      return await this.#runExclusive(async () => {
        await this.#sendQueuedPlays(earlier, deadline);
        return this.#sendQueuedPlay(item, deadline, query);
      });
    } catch (reason) {
      if (!this.#isPending(item, reason)) throw reason;
      this.#scheduleFlush(reason.retryAfter ?? FLUSH_RETRY_SECONDS);
      return { id: play.id, queued: true, reason, results: [] };
    }
  }

  async playMany(board, plays) {
    return this.#sendPlays(path`/boards/${board}/plays`, plays.map(addId));
  }

  async playAcross(plays) {
    return (await this.#sendPlays("/plays", plays.map(addId))).plays;
  }

  async flush() {
    const queuedPlays = this.#device.listQueued();
    const deadline = this.#http.computeDeadline();
    // Acquire the lock once for each board, so that one board's rate limit does not block the others.
    for (const board of new Set(queuedPlays.map((item) => item.board))) {
      const items = queuedPlays.filter((item) => item.board === board);
      await this.#runExclusive(() => this.#sendQueuedPlays(items, deadline)).catch((reason) => {
        if (!(reason instanceof BanzukeError)) throw reason;
        this.#scheduleFlush(reason.retryAfter ?? FLUSH_RETRY_SECONDS);
      });
    }
    return this.queued;
  }

  // Matches

  async match(board, match) {
    return this.#sendPlays(path`/boards/${board}/matches`, addId(match));
  }

  async matchMany(board, matches) {
    return this.#sendPlays(path`/boards/${board}/matches`, matches.map(addId));
  }

  async matches(board, query = {}) {
    return this.request("GET", path`/boards/${board}/matches`, { query });
  }

  // Rankings

  async board(board) {
    return this.request("GET", path`/boards/${board}`);
  }

  async entries(board, query = {}) {
    return this.request("GET", path`/boards/${board}/entries`, { query });
  }

  async rank(board, { player = this.player, ...query } = {}) {
    if (player === null) return null;
    return catchAsNull(["not_ranked"], this.request("GET", path`/boards/${board}/players/${player}`, { query }));
  }

  async borders(board, query = {}) {
    return (await this.request("GET", path`/boards/${board}/borders`, { query })).borders;
  }

  async league(board, { player = this.player, ...query } = {}) {
    return this.request("GET", path`/boards/${board}/league/${player}`, { query });
  }

  async team(board, team, query = {}) {
    return this.request("GET", path`/boards/${board}/teams/${team}`, { query });
  }

  async history(board, query = {}) {
    return this.request("GET", path`/boards/${board}/history`, { query });
  }

  async replay(board, player, query = {}) {
    const download = this.request("GET", path`/boards/${board}/replays/${player}`, { query, asBytes: true });
    return catchAsNull(["no_replay", "not_ranked"], download);
  }

  watch(board, query, onChange, onError = logPermanentError) {
    const stream = path`/boards/${board}/stream`;
    const open = (signal) => this.#http.open("GET", stream, { query, signal, secret: this.#getSecret() });
    return subscribeToStream(open, (data) => onChange(data.code === "not_ranked" ? null : data), onError);
  }

  // Awards

  async awards({ player = this.player, ...query } = {}) {
    const awards = [];
    let cursor;
    do {
      const page = await this.request("GET", "/awards", { query: { ...query, player, cursor } });
      awards.push(...page.awards);
      cursor = page.next_cursor;
    } while (cursor);
    return awards;
  }

  async claim(award, claimId) {
    return this.request("POST", path`/awards/${award}/claim`, { body: { claim_id: claimId } });
  }

  #getSecret() {
    return this.#key ?? this.#device.session?.token;
  }

  /** Runs `work` after all earlier work, so that plays stay in order and a device creates only one guest. */
  #runExclusive(work) {
    const result = this.#lastLockRelease.then(work);
    this.#lastLockRelease = result.catch(() => {});
    return result;
  }

  async #signIn(name) {
    const session = this.#device.session;
    if (!session?.token) return this.#createGuest(name);
    try {
      // Send `name` only if it changed locally, so that a moderator's rename is preserved.
      const isRenamed = name && name !== session.name;
      const me = await (isRenamed ? this.request("PATCH", "/me", { body: { name } }) : this.request("GET", "/me"));
      this.#device.session = { ...session, player: me.player, name };
    } catch (error) {
      if (error.code !== "unauthorized" || !session.isGuest) throw error;
      await this.#createGuest(name);
    }
  }

  async #createGuest(name, deadline) {
    const { player, token } = await this.#http.call("POST", "/tokens", { body: { name: name ?? undefined }, deadline });
    this.#device.session = { player, token, name, isGuest: true };
  }

  /** Creates the guest on the server if the sign-in happened offline. */
  async #ensureToken(deadline) {
    const session = this.#device.session;
    if (session && !session.token) await this.#createGuest(session.name, deadline);
  }

  /** Posts matches, or plays that are not queued. Its error has them as `sent`: a later try must use the same ids. */
  async #sendPlays(path, body, query) {
    try {
      return await this.request("POST", path, { body, query });
    } catch (error) {
      throw Object.assign(error, { sent: body });
    }
  }

  /** Sends a queued play, and dequeues it once it is accepted or permanently rejected. */
  async #sendQueuedPlay(item, deadline, query) {
    await this.#ensureToken(deadline);
    if (!this.#device.isOwn(item)) {
      throw new BanzukeError({ code: "unauthorized", detail: "Another player has signed in." });
    }
    try {
      const receipt =
        await this.request("POST", path`/boards/${item.board}/plays`, { body: addAge(item), query, deadline });
      this.#device.remove(item);
      return receipt;
    } catch (error) {
      // A play whose token has expired waits for the next one.
      if (!error.temporary && error.code !== "unauthorized") this.#device.remove(item);
      throw Object.assign(error, { sent: item.play });
    }
  }

  /** Sends queued plays in order, and throws at the first that must stay queued. */
  async #sendQueuedPlays(items, deadline) {
    for (const item of items) {
      if (!this.#device.has(item)) continue;
      try {
        await this.#sendQueuedPlay(item, deadline);
      } catch (error) {
        if (this.#isPending(item, error)) throw error;
        this.#onRefused(error);
      }
    }
  }

  /** Returns whether a failed play may still count. Another tab may have sent and dequeued it. */
  #isPending(item, error) {
    return error.temporary || this.#device.has(item);
  }

  #scheduleFlush(seconds) {
    clearTimeout(this.#flushTimer);
    this.#flushTimer = setTimeout(() => this.flush(), seconds * 1000);
    // Queued plays must not keep Node.js from exiting.
    this.#flushTimer.unref?.();
  }
}

/** Gives a play or a match a random id, unless it has one. `crypto.randomUUID` is missing without HTTPS. */
function addId(play) {
  const bytes = crypto.getRandomValues(new Uint8Array(16));
  return { ...play, id: play.id ?? Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("") };
}

/** Returns a queued play's request body. `age_seconds` is a getter, so that each retry sends the current age. */
function addAge({ play, queuedAt = Date.now() }) {
  return {
    ...play,
    get age_seconds() {
      // The device's clock may have changed since `queuedAt`, and the server rejects an age out of range.
      return Math.min(Math.max(Math.round((Date.now() - queuedAt) / 1000), 0), MAX_AGE_SECONDS);
    },
  };
}

async function catchAsNull(codes, reply) {
  try {
    return await reply;
  } catch (error) {
    if (codes.includes(error.code)) return null;
    throw error;
  }
}

function logPermanentError(error) {
  if (!error.temporary) console.error(error);
}
