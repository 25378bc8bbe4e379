#nullable enable
using System;
using System.Collections.Generic;

namespace Banzuke
{
    /// <summary>
    /// A reply, or a part of one. <see cref="Json"/> has every field, also those with no property here.
    /// </summary>
    public abstract class Reply
    {
        private protected Reply(BanzukeJson json) => Json = json;

        public BanzukeJson Json { get; }

        public override string ToString() => Json.ToString();
    }

    public sealed class Run : Reply
    {
        internal Run(BanzukeJson json) : base(json) { }

        public string Id => Json["id"].Text!;
        public DateTimeOffset StartedAt => Json["started_at"].Time!.Value;
        /// <summary>The same for every player in the board's shortest running period.</summary>
        public int Seed => Json["seed"].Int!.Value;
    }

    public sealed class Receipt : Reply
    {
        internal Receipt(BanzukeJson json, BanzukeException? queuedBecause = null) : base(json) =>
            QueuedBecause = queuedBecause;

        public string Id => Json["id"].Text!;
        public bool Duplicate => Json["duplicate"].IsTrue;
        /// <summary>The play waits for a moderator, and does not count yet.</summary>
        public bool Held => Json["held"].IsTrue;
        /// <summary>The play is kept on the device, and has no results yet.</summary>
        public bool Queued => QueuedBecause != null;
        public BanzukeException? QueuedBecause { get; }
        /// <summary>The player's standing in each period that the play counts in.</summary>
        public IReadOnlyList<Result> Results => Json["results"].Select(each => new Result(each));
    }

    public sealed class MatchReceipt : Reply
    {
        internal MatchReceipt(BanzukeJson json) : base(json) { }

        public string Id => Json["id"].Text!;
        public bool Duplicate => Json["duplicate"].IsTrue;
        /// <summary>The match is stored, and the rankings have yet to show it.</summary>
        public bool Pending => Json["pending"].IsTrue;
        public IReadOnlyList<PlayerResults> Players => Json["players"].Select(each => new PlayerResults(each));
    }

    public sealed class PlayerResults : Reply
    {
        internal PlayerResults(BanzukeJson json) : base(json) { }

        public string Player => Json["player"].Text!;
        /// <summary>The player's standing in each period that the match counts in.</summary>
        public IReadOnlyList<Result> Results => Json["results"].Select(each => new Result(each));
    }

    public sealed class MatchPage : Reply
    {
        internal MatchPage(BanzukeJson json) : base(json) { }

        public IReadOnlyList<LoggedMatch> Matches => Json["matches"].Select(each => new LoggedMatch(each));
        /// <summary>Give it as the cursor for the matches before these. Null if there are none.</summary>
        public string? NextCursor => Json["next_cursor"].Text;
    }

    public sealed class LoggedMatch : Reply
    {
        internal LoggedMatch(BanzukeJson json) : base(json) { }

        public string Id => Json["id"].Text!;
        public DateTimeOffset PlayedAt => Json["played_at"].Time!.Value;
        public bool Voided => Json["voided"].IsTrue;
        public IReadOnlyList<LoggedSide> Sides => Json["sides"].Select(each => new LoggedSide(each));
    }

    public sealed class LoggedSide : Reply
    {
        internal LoggedSide(BanzukeJson json) : base(json) { }

        /// <summary>Null is a player who has been erased.</summary>
        public IReadOnlyList<string?> Players => Json["players"].Select(each => each.Text);
        /// <summary>Null for a side that did not finish.</summary>
        public int? Place => Json["place"].Int;
        public decimal? Points => Json["points"].Decimal;
        public string? Team => Json["team"].Text;
        /// <summary>One of the side's players is hidden.</summary>
        public bool Hidden => Json["hidden"].IsTrue;
    }

    public sealed class Result : Reply
    {
        internal Result(BanzukeJson json) : base(json) { }

        public string Period => Json["period"].Text!;
        public long? Rank => Json["rank"].Long;
        public decimal? Score => Json["score"].Decimal;
        public decimal? PreviousScore => Json["previous_score"].Decimal;
        /// <summary>Only with movement.</summary>
        public long? PreviousRank => Json["previous_rank"].Long;
        /// <summary>With movement, up to 10 of the players who were overtaken, nearest first.</summary>
        public IReadOnlyList<string> Passed => Json["passed"].Select(each => each.Text!);
    }

    public sealed class Entry : Reply
    {
        internal Entry(BanzukeJson json) : base(json) { }

        public long Rank => Json["rank"].Long!.Value;
        public string Player => Json["player"].Text!;
        public string Name => Json["name"].Text!;
        /// <summary>Null only in a league, for a seated player who is not ranked.</summary>
        public decimal? Score => Json["score"].Decimal;
        public DateTimeOffset? AchievedAt => Json["achieved_at"].Time;
        public string? Tier => Json["tier"].Text;
        /// <summary>On a board of matches, as are Won, Drawn and Lost.</summary>
        public long? Played => Json["played"].Long;
        public long? Won => Json["won"].Long;
        public long? Drawn => Json["drawn"].Long;
        public long? Lost => Json["lost"].Long;
        /// <summary>In a list of selected players, the rank among them.</summary>
        public long? RankAmong => Json["rank_among"].Long;
        public decimal? TopPercent => Json["top_percent"].Decimal;
        /// <summary>In a league: "up", "stay" or "down".</summary>
        public string? Zone => Json["zone"].Text;
    }

    public abstract class Ranking : Reply
    {
        private protected Ranking(BanzukeJson json) : base(json) { }

        public string Period => Json["period"].Text!;
        /// <summary>Null for all time.</summary>
        public DateTimeOffset? EndsAt => Json["ends_at"].Time;
        /// <summary>
        /// For a page or a rank: the period's awards are final, and each entry's Tier is that of its award.
        /// </summary>
        public bool Finalized => Json["finalized"].IsTrue;
        /// <summary>With Finalized: finalizing again would change an award.</summary>
        public bool Stale => Json["stale"].IsTrue;
    }

    public sealed class Page : Ranking
    {
        internal Page(BanzukeJson json) : base(json) { }

        public long Total => Json["total"].Long!.Value;
        public IReadOnlyList<Entry> Entries => Json["entries"].Select(each => new Entry(each));
    }

    public sealed class Rank : Ranking
    {
        internal Rank(BanzukeJson json) : base(json) { }

        public long Total => Json["total"].Long!.Value;
        public Entry Entry => new Entry(Json["entry"]);
        public IReadOnlyList<Entry> Around => Json["around"].Select(each => new Entry(each));
    }

    public sealed class League : Ranking
    {
        internal League(BanzukeJson json) : base(json) { }

        public string Division => Json["division"].Text!;
        /// <summary>Null until the player's first play of the period.</summary>
        public long? Cohort => Json["cohort"].Long;
        public bool Settled => Json["settled"].IsTrue;
        public IReadOnlyList<Entry> Entries => Json["entries"].Select(each => new Entry(each));
    }

    public sealed class Border : Reply
    {
        internal Border(BanzukeJson json) : base(json) { }

        public string Tier => Json["tier"].Text!;
        public long Rank => Json["rank"].Long!.Value;
        public decimal Score => Json["score"].Decimal!.Value;
    }

    public sealed class History : Ranking
    {
        internal History(BanzukeJson json) : base(json) { }

        /// <summary>Oldest first, for the latest 100 days.</summary>
        public IReadOnlyList<HistoryPoint> Points => Json["points"].Select(each => new HistoryPoint(each));
        /// <summary>Give it as a query's cursor for the points before these. Null if there are none.</summary>
        public string? NextCursor => Json["next_cursor"].Text;
    }

    public sealed class HistoryPoint : Reply
    {
        internal HistoryPoint(BanzukeJson json) : base(json) { }

        public DateTimeOffset At => Json["at"].Time!.Value;
        public long Total => Json["total"].Long!.Value;
        public IReadOnlyList<Border> Borders => Json["borders"].Select(each => new Border(each));
        /// <summary>The top 100, in one point of each day. Otherwise empty.</summary>
        public IReadOnlyList<Entry> Top => Json["top"].Select(each => new Entry(each));
    }

    public sealed class Award : Reply
    {
        internal Award(BanzukeJson json) : base(json) { }

        public string Id => Json["id"].Text!;
        public string Board => Json["board"].Text!;
        public string Period => Json["period"].Text!;
        public long Rank => Json["rank"].Long!.Value;
        public string Tier => Json["tier"].Text!;
        public BanzukeJson Reward => Json["reward"];
        public bool Claimed => !Json["claim"].IsNull;
        /// <summary>On a top-up: the id of the award that it adds to. Pay Reward, as for any other award.</summary>
        public string? TopUpOf => Json["top_up_of"].Text;
        /// <summary>On a top-up: the new tier's whole reward.</summary>
        public BanzukeJson FullReward => Json["full_reward"];
        /// <summary>On a top-up: what had been claimed before it.</summary>
        public BanzukeJson AlreadyClaimed => Json["already_claimed"];
    }

    public sealed class Claim : Reply
    {
        internal Claim(BanzukeJson json) : base(json) { }

        public string? Tier => Json["tier"].Text;
        /// <summary>The reward to pay, which a later revision does not change.</summary>
        public BanzukeJson Reward => Json["reward"];
    }
}
