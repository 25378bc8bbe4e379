/** An id. Give a 64-bit one as a string or a bigint. Replies always have strings. */
export type Id = string | number | bigint;
/** A number, or a string of digits where a number would be rounded. That takes more than 15 digits. */
export type Score = number | string;

export interface Options {
  /** A game server's key. Never put one in a page. */
  key?: string;
  /** Where the token and the queue are kept. By default `localStorage`, and memory outside a browser. */
  storage?: Pick<Storage, "length" | "key" | "getItem" | "setItem" | "removeItem">;
  /** How many seconds a call is retried. By default 10. */
  retryFor?: number;
  /** The timeout of each attempt, in seconds. By default 15. */
  timeout?: number;
  /** Called when a queued play is rejected after its `play` has returned. By default `console.error`. */
  onRefused?: (error: BanzukeError) => void;
}

export interface Play {
  /** By default a random one. */
  id?: Id;
  /** The run that this play ends. Such a play is never queued. */
  run?: Run;
  score?: Score | bigint;
  facts?: Record<string, Score | bigint>;
  tiebreaks?: Record<string, number>;
  segments?: Record<string, Id>;
  metadata?: unknown;
  replay?: Uint8Array;
}

/** A play as a game server sends it, with a key. */
export interface ServerPlay extends Omit<Play, "run"> {
  player: Id;
  name?: string;
  played_at?: Date | string;
  attempts?: number;
  team?: Id;
  team_name?: string;
}

export interface Run { id: string; started_at: string; seed: number }

export interface Result {
  period: string;
  rank: number | null;
  score: Score | null;
  previous_score: Score | null;
  /** With `movement`. */
  previous_rank?: number | null;
  /** With `movement`: up to 10 of the players who were overtaken, nearest first. */
  passed?: string[];
}

export interface Receipt {
  id: string;
  player: string;
  score: Score;
  duplicate: boolean;
  results: Result[];
  /** The play waits for a moderator, and does not count yet. */
  held?: boolean;
  pending?: boolean;
  queued?: undefined;
}

/** A play that is kept on the device, and is sent when it can be. */
export interface Queued { id: Id; queued: true; reason: BanzukeError; results: Result[] }

/** Every side of a match gives its `place`, or every side its `points`. */
export interface Side {
  players: Id[];
  /** Equal places are a draw. Null did not finish. */
  place?: number | null;
  /** More is better. */
  points?: Score | bigint;
  team?: Id;
}

export interface Match {
  /** By default a random one. */
  id?: Id;
  sides: Side[];
  played_at?: Date | string;
  /** Display names, by player. */
  names?: Record<string, string>;
  metadata?: unknown;
}

export interface MatchReceipt {
  id: string;
  duplicate: boolean;
  players: { player: string; results: Result[] }[];
  /** The match is stored, and the rankings have yet to show it. */
  pending?: boolean;
}

/** A player who has been erased is null. */
export interface LoggedSide {
  players: (string | null)[];
  place: number | null;
  points?: Score;
  team?: string;
  hidden?: boolean;
}
export interface LoggedMatch {
  id: string;
  played_at: string;
  sides: LoggedSide[];
  voided: boolean;
  corrected: boolean;
  metadata?: unknown;
}
export interface MatchPage { matches: LoggedMatch[]; next_cursor: string | null }

export interface Entry {
  rank: number;
  player: string;
  name: string;
  score: Score;
  achieved_at: string;
  tier?: string | null;
  tiebreaks?: Record<string, number>;
  attempts?: number;
  /** On a board of matches, as are `won`, `drawn` and `lost`. */
  played?: number;
  won?: number;
  drawn?: number;
  lost?: number;
  metadata?: unknown;
  rank_among?: number;
  top_percent?: number;
  outside_top?: boolean;
  rank_exact?: boolean;
}

export interface RankingQuery { period?: string; segment?: string; of?: "players" | "teams" }
export interface PageQuery extends RankingQuery { offset?: number; limit?: number; player?: Id[]; include?: "metadata" }
export interface RankQuery extends RankingQuery { player?: Id; around?: number; include?: "metadata" }

export interface Ranking {
  board: string;
  period: string;
  starts_at: string | null;
  ends_at: string | null;
  total: number;
  /** The period's awards are final, and each entry's `tier` is that of its award. */
  finalized?: boolean;
  /** With `finalized`: finalizing again would change an award. */
  stale?: boolean;
}

export interface Page extends Ranking { entries: Entry[] }
export interface Rank extends Ranking { entry: Entry; around: Entry[] }
export interface Border { tier: string; rank: number; score: Score }
export interface Board { slug: string; name: string; decimals: number; display: string; [rule: string]: unknown }
export interface Line { rank: number; player: string; name: string; score: Score }
export interface HistoryPoint { at: string; total: number; borders: Border[]; top?: Line[] }
export interface History { period: string; points: HistoryPoint[]; next_cursor: string | null }
export interface LeagueEntry extends Omit<Line, "score"> { score: Score | null; zone: "up" | "stay" | "down" }

export interface League {
  period: string;
  ends_at: string | null;
  division: string;
  /** Null until the player's first play of the period. */
  cohort: number | null;
  settled: boolean;
  entries: LeagueEntry[];
}

export interface Claim { id: string | null; at: string | null; tier: string | null; reward: unknown }

export interface Award {
  id: string;
  board: string;
  period: string;
  for: string;
  segment?: string;
  division?: string;
  rank: number;
  player: string;
  score: Score;
  tier: string;
  reward: unknown;
  claim: Claim | null;
  /** On a top-up: the id of the award that it adds to. Pay `reward`, as for any other award. */
  top_up_of?: string;
  /** On a top-up: the new tier's whole reward. */
  full_reward?: unknown;
  /** On a top-up: what had been claimed before it. */
  already_claimed?: unknown;
}

export class BanzukeError extends Error {
  /** One of the API's codes, or `unreachable`, or `bad_reply` for an answer that is not Banzuke's. */
  code: string;
  /** The HTTP status, or 0 if there was no answer. */
  status: number;
  field?: string;
  /** In a list of plays or matches, the one at fault. */
  index?: number;
  /** How many seconds the server asked to wait. */
  retryAfter?: number;
  /** The plays or matches with their ids. Sending these again never counts one twice. */
  sent?: Play | ServerPlay | ServerPlay[] | Match | Match[];
  /** Whether the same request may succeed later. */
  readonly temporary: boolean;
}

export class Banzuke {
  constructor(url: string | URL, options?: Options);
  /** The signed-in player's id. */
  readonly player: string | null;
  /** The name that was last given to `signIn`. */
  readonly name: string | null;
  /** How many of the player's plays wait on this device. */
  readonly queued: number;

  /** Signs in as the stored player, renamed if `name` has changed, or else as a new guest. Works offline. */
  signIn(name?: string): Promise<{ player: string | null; name: string | null }>;
  /** Signs in with a token that the game's server has made. */
  useToken(credentials: { player: Id; token: string }): void;
  /** Erases the guest and their plays, on the server and on this device. */
  deleteMe(): Promise<void>;

  /** Starts the server's clock for one play, and returns the period's seed. */
  startRun(board: string): Promise<Run>;
  /** Sends a play. A signed-in player's is queued if it cannot be sent now. */
  play(board: string, play: Play | ServerPlay, options?: { movement?: boolean }): Promise<Receipt | Queued>;
  /** Sends up to 1,000 plays with a key. The write is atomic. */
  playMany(board: string, plays: ServerPlay[]): Promise<{ accepted: number; duplicates: number }>;
  /** Sends up to 100 plays to several boards with a key. The write is atomic. */
  playAcross(plays: (ServerPlay & { board: string })[]): Promise<Receipt[]>;
  /** Sends the queued plays now, and returns how many remain queued. */
  flush(): Promise<number>;

  /** Sends a match with a key, and returns each of its players' results. */
  match(board: string, match: Match): Promise<MatchReceipt>;
  /** Sends up to 1,000 matches with a key. The write is atomic. */
  matchMany(board: string, matches: Match[]): Promise<{ accepted: number; duplicates: number }>;
  /** Returns a page of matches with a key, last received first. Its `next_cursor` leads further back. */
  matches(board: string, query?: { player?: Id; limit?: number; cursor?: string }): Promise<MatchPage>;

  /** Returns a board's rules. */
  board(board: string): Promise<Board>;
  /** Returns a page of a ranking, or with `player` those players alone. An empty list gives no entries. */
  entries(board: string, query?: PageQuery): Promise<Page>;
  /** Returns a player's rank and neighbours, by default the signed-in player's. Null if they are not ranked. */
  rank(board: string, query?: RankQuery): Promise<Rank | null>;
  /** Returns the last rank and score inside each tier. */
  borders(board: string, query?: RankingQuery): Promise<Border[]>;
  /** Returns the table of a player's cohort, by default the signed-in player's. */
  league(board: string, query?: { player?: Id; period?: string }): Promise<League>;
  /** Returns each member's contribution to a team. */
  team(board: string, team: Id, query?: { period?: string; offset?: number; limit?: number }): Promise<Page>;
  /**
   * Returns a period's borders by the hour. A reply has the latest 100 days, and its `next_cursor` leads further back.
   */
  history(board: string, query?: { period?: string; cursor?: string }): Promise<History>;
  /** Returns the replay of the play that achieved a player's standing. Null if none is kept. */
  replay(board: string, player: Id, query?: { period?: string }): Promise<Uint8Array | null>;

  /** Follows a player's rank, which is null while they are not ranked. Returns a function that stops it. */
  watch(
    board: string,
    query: RankQuery & { player: Id; around: number },
    onChange: (rank: Rank | null) => void,
    onError?: (error: BanzukeError) => void,
  ): () => void;
  /** Follows a page of a ranking. Returns a function that stops it. */
  watch(
    board: string,
    query: PageQuery,
    onChange: (page: Page) => void,
    onError?: (error: BanzukeError) => void,
  ): () => void;

  /** Returns all of a player's awards, newest first, by default the signed-in player's. */
  awards(query?: { player?: Id; claimed?: boolean }): Promise<Award[]>;
  /** Records that an award is being paid. Store `claimId` first: only the same one succeeds again. */
  claim(award: string, claimId: Id): Promise<Award & { claim: Claim }>;

  /** Makes any other call of the API, with the same retries. `path` follows `/api/v1`. */
  request<T = any>(method: string, path: string, options?: { query?: object; body?: unknown }): Promise<T>;
}
