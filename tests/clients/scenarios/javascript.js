// The scenario of scenario.py, through the JavaScript client. TypeScript checks it against the package's types.
import assert from "node:assert/strict";
import { createInterface } from "node:readline";

import { Banzuke, BanzukeError } from "banzuke-client";

const { BANZUKE_URL: url = "", BANZUKE_KEY: key, GATEWAY_URL: gateway } = process.env;
const prefix = process.argv[2];
const input = createInterface(process.stdin)[Symbol.asyncIterator]();
const printLine = console.log;

async function waitForRunner() {
  printLine("wait");
  await input.next();
}

/** @param {Promise<unknown>} call */
async function catchError(call) {
  const error = await call.then(() => null, (error) => error);
  assert(error instanceof BanzukeError, error);
  return error;
}

/** Returns a stand-in for one browser's localStorage. */
function createStorage(items = new Map()) {
  return {
    copy: () => createStorage(new Map(items)),
    get length() { return items.size; },
    key: (/** @type {number} */ index) => [...items.keys()][index],
    getItem: (/** @type {string} */ name) => items.get(name) ?? null,
    setItem: items.set.bind(items),
    removeItem: items.delete.bind(items),
  };
}

/** @param {{player: string}[]} entries */
const formatIds = (entries) => entries.map((entry) => entry.player).join(" ");
/** @param {{queued?: boolean}} receipt */
const getStatus = (receipt) => (receipt.queued ? "queued" : "sent");

const server = new Banzuke(url, { key, retryFor: 60 });
const [points, faults, game, race] = ["points", "faults", "game", "race"].map((board) => `${prefix}-${board}`);

const exact = await server.play(`${prefix}-exact`, { player: 76561198000000001n, score: "9007199254.740987" });
const [first] = (await server.entries(`${prefix}-exact`)).entries;
printLine("server exact:", first.player, exact.results[0].score, first.score);
assert.equal((await catchError(server.play(points, { player: 76561198000000001, score: 1 }))).field, "player");
assert.equal((await catchError(server.play(points, { player: "ana", score: NaN }))).field, "score");

const list = await server.playMany(points, [
  { player: "a/b é?#%", score: 40, played_at: new Date(Date.now() - 60_000) },
  { player: "ben", score: 30, team: "wolves" },
  { player: "cy", score: 10, team: "wolves" },
  { player: "dee", score: 9 },
]);
printLine("server list:", list.accepted);
const [moved] = (await server.play(points, { player: "dee", score: 26 }, { movement: true })).results;
printLine("server movement:", moved.previous_rank, moved.rank, moved.passed?.join(" "));
const rank = await server.rank(points, { player: "a/b é?#%", around: 1 });
printLine(`server rank: ${rank?.entry.rank} of ${rank?.total}, ${formatIds(rank?.around ?? [])}`);
printLine("server unranked:", (await server.rank(points, { player: "nobody" })) ?? "none");
printLine("server friends:", formatIds((await server.entries(points, { player: ["cy", "ben"] })).entries));
const emptyPage = await server.entries(points, { player: [] });
printLine(`server no friends: ${emptyPage.entries.length} of ${emptyPage.total}`);
const streamedPage = await new Promise((resolve) => {
  const stop = server.watch(points, { player: [] }, (page) => { stop(); resolve(page); });
});
assert.deepEqual(streamedPage.entries, []);
const [border] = await server.borders(points);
printLine("server borders:", border.tier, border.score);
printLine("server team:",
  ...(await server.team(points, "wolves")).entries.map((entry) => `${entry.player}=${entry.score}`));

const buildPlays = (/** @type {number} */ kills) => [
  { board: `${prefix}-league`, player: "ben", score: 900 },
  { board: `${prefix}-kills`, player: "ben", score: kills },
];
const batchError = await catchError(server.playAcross(buildPlays(99)));
printLine("server batch rejected:", batchError.code, batchError.status, batchError.field, batchError.index);
const [inLeague, inKills] = await server.playAcross(buildPlays(12));
printLine("server across:", inKills.results[0].score, inLeague.results[0].score);
const league = await server.league(`${prefix}-league`, { player: "ben" });
printLine("server league:", league.division, ...league.entries.map((entry) => `${entry.player}=${entry.zone}`));
const [point] = (await server.history(`${prefix}-prizes`, { period: "year" })).points;
printLine("server history:", point.total, point.borders[0].tier);

const getGems = (/** @type {any} */ reward) => reward.gems;
const [award] = await server.awards({ player: `${prefix}-winner`, claimed: false });
printLine("server awards:", award.tier, getGems(award.reward));
const claims = [await server.claim(award.id, "pay-1"), await server.claim(award.id, "pay-1")];
printLine("server claim:", ...claims.map(({ claim }) => getGems(claim.reward)),
  (await catchError(server.claim(award.id, "pay-2"))).code);

const ladder = `${prefix}-ladder`;
const sides = [{ players: ["ana"], place: 1 }, { players: ["ben"], place: 2 }];
const rated = await server.match(ladder, { id: "m1", sides, names: { ana: "Ana" } });
printLine("server match:", ...rated.players.map(({ player, results }) => `${player}=${results[0].score}`));
const more = await server.matchMany(ladder, [
  { id: "m2", sides: [{ players: ["ana"], points: "0.5" }, { players: ["ben"], points: 0.5 }] },
  { id: "m3", sides: [{ players: ["ben"], place: 1 }, { players: ["ana"], place: null }] },
]);
printLine("server match list:", more.accepted);
const ana = (await server.rank(ladder, { player: "ana" }))?.entry;
printLine("server record:", ana?.played, ana?.won, ana?.drawn, ana?.lost);
const latest = await server.matches(ladder, { player: "ana", limit: 2 });
const formattedMatches = latest.matches.map(
  ({ id, sides }) => [id, ...sides.map((side) => `${side.players[0]}=${side.place ?? "none"}`)].join(" "));
const before = await server.matches(ladder, { player: "ana", cursor: latest.next_cursor ?? "" });
printLine(`server matches: ${formattedMatches.join(", ")}, then ${before.matches[0].id}`);

const lost = await new Banzuke(`${gateway}/lossy`, { key }).play(faults, { player: "ana", score: 7 });
printLine("server lost reply:", !lost.queued && lost.duplicate ? "duplicate" : "new", lost.results[0].score);
const waited = await new Banzuke(`${gateway}/busy/`, { key }).play(faults, { player: "ana", score: 1 });
printLine("server retry after:", waited.results[0].score);
printLine("server not Banzuke:", (await catchError(new Banzuke(`${gateway}/portal`).entries(faults))).code);

const storage = createStorage();
const device = new Banzuke(url, { storage, retryFor: 0 });
await device.signIn("Ana");
await device.play(game, { score: 5 });
const guestEntry = (await device.rank(game))?.entry;
printLine("device guest:", guestEntry?.rank, guestEntry?.name, guestEntry?.score);
await device.signIn("Anna");
printLine("device renamed:", (await device.rank(game))?.entry.name);
printLine("device name:", (await catchError(device.signIn("\u3164"))).code);
printLine(
  `device rejected at once: ${(await catchError(device.play(game, { score: 0.5 }))).status}, ${device.queued} queued`);

const lossyClient = new Banzuke(`${gateway}/lossy`, { retryFor: 0 });
lossyClient.useToken(await server.request("POST", "/tokens", { body: { player: `${prefix}-lossy` } }));
const afterLostReply = `${getStatus(await lossyClient.play(game, { score: 3 }))} ${lossyClient.queued}`;
printLine(`device lost reply: ${afterLostReply},`,
  `then ${await lossyClient.flush()} with ${(await lossyClient.rank(game))?.entry.score}`);

const run = await device.startRun(race);
assert(Number.isInteger(run.seed));
printLine("device too fast:", (await catchError(device.play(race, { run, score: 9_000_000 }))).code);
await device.play(race, { run, score: 0, replay: Buffer.from([0, 1, 254, 255]) });
printLine("device replay:", ...((await device.replay(race, device.player ?? "")) ?? []));
printLine("device no replay:", (await device.replay(race, "nobody")) ?? "none");
const record = await device.play(`${prefix}-records`, { score: 1 });
printLine("device record:", !record.queued && record.held ? "held" : "counted");

const member = new Banzuke(url, { retryFor: 0 });
const createToken = (/** @type {string} */ player) =>
  server.request("POST", "/tokens", { body: { player: `${prefix}-${player}` } });
member.useToken(await createToken("member"));
printLine("device own token:", (await member.play(game, { score: 4 })).results[0].score);
await server.request("DELETE", "/tokens", { query: { player: member.player } });

/**
 * Queues a play on each of two boards while the token is invalid and the clock is off by `offsetDays`, then flushes.
 */
async function flushAgedPlays(/** @type {number} */ offsetDays) {
  let errorCode = "none";
  const client = new Banzuke(url, { onRefused: (error) => (errorCode = error.code) });
  const token = await createToken("aged");
  client.useToken({ player: token.player, token: "invalid" });
  const realNow = Date.now;
  Date.now = () => realNow() + offsetDays * 86_400_000;
  for (const board of ["daily", "mixed"]) assert((await client.play(`${prefix}-${board}`, { score: 1 })).queued);
  Date.now = realNow;
  client.useToken(token);
  const queuedCount = await client.flush();
  const getScore = async (/** @type {string} */ period) =>
    (await client.rank(`${prefix}-mixed`, { period }))?.entry.score ?? "none";
  return `${errorCode}, ${queuedCount} queued, day ${await getScore("day")}, all ${await getScore("all")}`;
}
printLine("device queued two days ago:", await flushAgedPlays(-2));
printLine("device clock set back:", await flushAgedPlays(2));

const revoked = new Banzuke(url, { retryFor: 0 });
const { player: earlier } = await revoked.signIn("Cy");
await server.request("DELETE", "/tokens", { query: { player: earlier } });

// This stream must survive the restart.
const watched = new Promise((resolve) => {
  const stop =
    server.watch(faults, { player: "ana", around: 0 }, (rank) => rank?.entry.score === 1011 && resolve(stop()));
});
const unranked = await new Promise((resolve) => {
  const stop = server.watch(faults, { player: "nobody", around: 1 }, (rank) => { stop(); resolve(rank); });
});
assert.equal(unranked, null);
const closed = await new Promise((resolve) => new Banzuke(url).watch("missing", {}, assert.ifError, resolve));
assert.equal(closed.code, "unauthorized");

await waitForRunner();

const down = await catchError(new Banzuke(url, { key, retryFor: 0 }).play(faults, { player: "ana", score: 1000 }));
printLine("server down:", down.code);
const retryingPlay = server.play(faults, { player: "ana", score: 3 });
const offline = await Promise.all([10, 0.5, 20].map((score) => device.play(game, { score })));
printLine("device offline:", ...offline.map(getStatus), device.queued);
// The next launch finds what this one has stored, and this one sends no more.
const stored = storage.copy();
while (storage.length) storage.removeItem(storage.key(0));
const newcomer = new Banzuke(url, { retryFor: 0 });
await newcomer.signIn("Ben");
printLine("device first launch offline:", getStatus(await newcomer.play(game, { score: 6 })));

await waitForRunner();

printLine("server through the restart:", (await retryingPlay).results[0].score);
const unsent = /** @type {import("banzuke-client").ServerPlay} */ (down.sent);
printLine("server sent again:", (await server.play(faults, unsent)).results[0].score,
  (await server.play(faults, unsent)).results[0].score);
await watched;

const relaunched =
  new Banzuke(url, { storage: stored, onRefused: (error) => printLine("device rejected later:", error.status) });
await relaunched.signIn();
const remainingCount = await relaunched.flush();
const identity = relaunched.player === guestEntry?.player ? "same player" : "another player";
printLine(`device next launch: ${identity}, ${remainingCount} queued, ${(await relaunched.rank(game))?.entry.score}`);
await newcomer.flush();
const newcomerEntry = (await newcomer.rank(game))?.entry;
printLine("device first launch online:", newcomerEntry?.name, newcomerEntry?.score);

const expired = await member.play(game, { score: 2 });
member.useToken(await createToken("other"));
const others = await member.flush();
member.useToken(await createToken("member"));
await member.flush();
const renewed = (await member.rank(game))?.entry.score;
printLine(`device expired token: ${getStatus(expired)} ${expired.queued && expired.reason.code},`,
  `other player ${others}, new token ${renewed}`);

const queuedReceipt = await revoked.play(game, { score: 9 });
const guest = (await revoked.signIn()).player === earlier ? "the same guest" : "a new guest";
await revoked.flush();
printLine(`device revoked guest: ${getStatus(queuedReceipt)},`,
  `then ${guest} with ${(await revoked.rank(game))?.entry.score}`);

await relaunched.deleteMe();
printLine("device erased:", relaunched.player ?? "none",
  (await server.rank(game, { player: guestEntry?.player })) ?? "none");
process.stdin.destroy();
