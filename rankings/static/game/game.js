// A game with no server of its own: all its calls to Banzuke are in this file.

import { Banzuke, BanzukeError } from "../client/banzuke.js";
import "../client/element.js";
import { runRace, showTrack } from "./race.js";
import { texts } from "./texts.js";

const SERVER = new URL(import.meta.url).origin;
const BOARD = "demo-game";
const MAX_STEPS = 120;

const banzuke = new Banzuke(SERVER);
const getElement = (id) => document.getElementById(id);

/** Packs step times as a replay, of two bytes each. */
function encodeReplay(times) {
  return Uint8Array.from(times.flatMap((time) => [time >> 8, time & 255]));
}

/** Unpacks a replay. It comes from another player, and may contain any bytes. */
function decodeReplay(bytes) {
  return Array.from({ length: Math.min(bytes.length >> 1, MAX_STEPS) }, (_, step) => bytes[2 * step] * 256 + bytes[2 * step + 1]);
}

/** Puts the leader on the track, and returns their step times. */
async function loadGhost() {
  const [leader] = (await banzuke.entries(BOARD, { limit: 1 })).entries;
  const replay = leader && (await banzuke.replay(BOARD, leader.player));
  getElement("ghost").querySelector("p").textContent = replay ? texts.ghost(leader.name, leader.score) : texts.noGhost;
  return replay ? decodeReplay(replay) : [];
}

async function playRound() {
  await banzuke.signIn(getElement("name").value.trim());
  const [run, ghost] = await Promise.all([banzuke.startRun(BOARD), loadGhost()]);
  showPlayer();
  document.body.dataset.phase = "racing";
  const times = await runRace(run.seed, ghost);
  document.body.dataset.phase = "ready";
  getElement("result").hidden = true;
  getElement("go").textContent = texts.again;
  await submitPlay({ run, score: times.length, replay: encodeReplay(times) });
}

async function submitPlay(play) {
  try {
    const receipt = await banzuke.play(BOARD, play, { movement: true });
    showResult(receipt, await banzuke.rank(BOARD));
  } catch (error) {
    // The play has its run's id, so sending it again cannot count twice.
    getElement("resend").hidden = !error.temporary;
    getElement("resend").onclick = () => runAction(() => submitPlay(play));
    throw error;
  }
}

function showResult(receipt, rank) {
  const { previous_rank: before, rank: after } = receipt.results?.[0] ?? {};
  const gain = after && before > after ? texts.passed(before - after) : "";
  getElement("rank").textContent = rank ? texts.rank(rank.entry.rank, rank.total) : texts.unranked;
  getElement("summary").textContent = receipt.held ? texts.held : texts.summary(receipt.score, rank?.entry.score ?? 0) + gain;
  getElement("neighbours").setAttribute("player", banzuke.player);
  getElement("neighbours").setAttribute("board", BOARD);
  getElement("intro").hidden = true;
  getElement("result").hidden = false;
}

function showPlayer() {
  const page = new URL(`/boards/${BOARD}/`, SERVER);
  if (banzuke.player) {
    page.searchParams.set("player", banzuke.player);
    page.hash = "focus";
    getElement("top").setAttribute("player", banzuke.player);
  }
  getElement("live").href = page;
  getElement("you").querySelector("p").textContent = banzuke.name ?? texts.you;
}

function showError(error) {
  if (!(error instanceof BanzukeError)) throw error;
  // To a caller who may not read it, a missing board looks like a private one.
  const messagesByCode = { unreachable: texts.unreachable, unauthorized: texts.noBoard, forbidden: texts.noBoard };
  getElement("trouble").textContent = messagesByCode[error.code] ?? error.message;
}

/** Runs `action` with the buttons disabled, and shows its error if it fails. */
async function runAction(action) {
  getElement("go").disabled = getElement("resend").hidden = true;
  getElement("trouble").textContent = "";
  await action().catch(showError);
  // A last hurried tap must not land on "Play again".
  setTimeout(() => (getElement("go").disabled = false), 500);
}

getElement("start").addEventListener("submit", (event) => {
  event.preventDefault();
  runAction(playRound);
});
getElement("name").value = banzuke.name ?? "";
for (const element of document.querySelectorAll("banzuke-board")) element.setAttribute("server", SERVER);
getElement("top").setAttribute("board", BOARD);
showPlayer();
showTrack(0, 0, 0);
// A revoked token is replaced at the next sign-in, so it is not an error yet.
loadGhost().catch((error) => (banzuke.player && error.code === "unauthorized") || showError(error));
