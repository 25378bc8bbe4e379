// The game's texts. The static English ones are in index.html.

const ENGLISH = {
  ghost: (name, steps) => `Ghost of ${name} · ${steps}`,
  noGhost: "No ghost yet",
  you: "You",
  again: "Play again",
  rank: (rank, total) => `Rank ${rank} of ${total}`,
  held: "A new record, which waits for review",
  unranked: "Not ranked",
  summary: (steps, best) => (steps < best ? `Steps: ${steps}. Your best is ${best}.` : `Steps: ${steps}. That is your best.`),
  passed: (places) => ` Places gained: ${places}.`,
  unreachable: "The server does not answer. Try again in a moment.",
  noBoard: "This server has no board for the game. Start it with `banzuke serve --demo`.",
};

const JAPANESE = {
  title: "相撲スプリント",
  steps: "歩",
  seconds: "秒",
  left: "← 左",
  right: "右 →",
  pitch: "10秒で何歩すすめる？",
  rules: "いちばん下のタイルの側をタップするか、← と → を押します。まちがえるとよろけます。",
  name: "あなたの名前",
  play: "スタート",
  resend: "スコアを送り直す",
  top: "トップ10",
  live: "ライブページを開く",
  ghost: (name, steps) => `${name}のゴースト · ${steps}`,
  noGhost: "ゴーストはまだいません",
  you: "あなた",
  again: "もう一度",
  rank: (rank, total) => `${total}人中 ${rank}位`,
  held: "新記録です。審査をお待ちください",
  unranked: "ランク外",
  summary: (steps, best) => (steps < best ? `${steps}歩。自己ベストは${best}歩です。` : `${steps}歩。自己ベストです。`),
  passed: (places) => `${places}位アップ。`,
  unreachable: "サーバーが応答しません。しばらくしてからお試しください。",
  noBoard: "このサーバーにはゲーム用のボードがありません。`banzuke serve --demo` で起動してください。",
};

const isJapanese = navigator.language.startsWith("ja");
export const texts = isJapanese ? JAPANESE : ENGLISH;

if (isJapanese) {
  document.documentElement.lang = "ja";
  for (const element of document.querySelectorAll("[data-text]")) element.textContent = texts[element.dataset.text];
  Object.assign(document.getElementById("name"), { placeholder: texts.name, ariaLabel: texts.name });
}
