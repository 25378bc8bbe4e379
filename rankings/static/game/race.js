// The ten seconds of play. It does not use Banzuke: it takes a seed and a ghost, and returns the time of each step.

const COUNT_MS = 500;
const RACE_MS = 10_000;
const STUMBLE_MS = 400;
const VISIBLE_TILES = 5;
const MAX_STREAK = 3;
const MIN_TRACK_LENGTH = 40;
const KEYS = { ArrowLeft: "left", ArrowRight: "right" };

const getElement = (id) => document.getElementById(id);

/** Returns a function that gives the course's next side. One seed always gives one course. */
function createCourse(seed) {
  let state = seed;
  let [side, streak] = ["left", 0];
  return () => {
    state = (Math.imul(state, 1664525) + 1013904223) >>> 0;
    const switches = state >>> 31 || streak === MAX_STREAK;
    if (switches) [side, streak] = [side === "left" ? "right" : "left", 0];
    streak++;
    return side;
  };
}

/** Puts both wrestlers on the track, which grows when someone nears its end. */
export function showTrack(steps, ghostSteps, ghostTotal) {
  const length = Math.max(MIN_TRACK_LENGTH, ghostTotal, steps + 2);
  for (const [lane, taken] of [[getElement("you"), steps], [getElement("ghost"), ghostSteps]]) {
    lane.style.setProperty("--progress", taken / length);
    lane.dataset.foot = taken ? taken % 2 : "";
  }
  getElement("steps").textContent = steps;
}

/** Runs one race against the ghost's step times. Resolves to the player's own, in milliseconds from the start. */
export async function runRace(seed, ghost) {
  const nextSide = createCourse(seed);
  const startsAt = performance.now() + 3 * COUNT_MS;
  const times = [];
  let stumblesUntil = 0;

  function addTile() {
    getElement("tiles").appendChild(document.createElement("li")).dataset.side = nextSide();
  }

  function takeStep(side) {
    const now = performance.now() - startsAt;
    if (now < stumblesUntil || now >= RACE_MS) return;
    const tile = getElement("tiles").firstElementChild;
    if (side === tile.dataset.side) {
      times.push(Math.round(now));
      tile.remove();
      addTile();
    } else {
      stumblesUntil = now + STUMBLE_MS;
    }
  }

  function drawFrame(now) {
    getElement("countdown").textContent = now < 0 ? Math.ceil(-now / COUNT_MS) : "";
    getElement("seconds").textContent = ((RACE_MS - Math.max(now, 0)) / 1000).toFixed(1);
    document.body.classList.toggle("stumbling", now >= 0 && now < stumblesUntil && now < RACE_MS);
    showTrack(times.length, ghost.filter((time) => time <= now).length, ghost.length);
  }

  function onKey(event) {
    if (!(event.key in KEYS) || event.repeat) return;
    event.preventDefault();
    takeStep(KEYS[event.key]);
  }

  function onPointer(event) {
    const pad = event.target.closest("button");
    if (pad) takeStep(pad.dataset.side);
  }

  getElement("tiles").replaceChildren();
  for (let count = 0; count < VISIBLE_TILES; count++) addTile();
  const controller = new AbortController();
  document.addEventListener("keydown", onKey, { signal: controller.signal });
  getElement("field").addEventListener("pointerdown", onPointer, { signal: controller.signal });
  for (let now = -3 * COUNT_MS; now < RACE_MS; now = performance.now() - startsAt) {
    drawFrame(now);
    await new Promise(requestAnimationFrame);
  }
  drawFrame(RACE_MS);
  controller.abort();
  return times;
}
