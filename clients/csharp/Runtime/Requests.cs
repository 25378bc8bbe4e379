#nullable enable
using System;
using System.Collections.Generic;
using System.Globalization;
using System.Linq;

namespace Banzuke
{
    /// <summary>
    /// One play. It has a random id from the start, so sending the same object again never counts twice.
    /// </summary>
    public sealed class Play
    {
        public string Id { get; set; } = Guid.NewGuid().ToString("N");
        /// <summary>The run that this play ends, whose id it then takes. Such a play is never queued.</summary>
        public Run? Run { get; set; }
        public decimal? Score { get; set; }
        public Dictionary<string, decimal>? Facts { get; set; }
        public Dictionary<string, long>? Tiebreaks { get; set; }
        public Dictionary<string, string>? Segments { get; set; }
        /// <summary>Anything that <see cref="BanzukeJson.Write"/> takes.</summary>
        public object? Metadata { get; set; }
        public byte[]? Replay { get; set; }

        // The rest are for a game server, with a key.
        public string? Player { get; set; }
        public string? Name { get; set; }
        public DateTimeOffset? PlayedAt { get; set; }
        public int? Attempts { get; set; }
        public string? Team { get; set; }
        public string? TeamName { get; set; }

        internal BanzukeJson ToJson(string? board = null) => new Fields
        {
            ["board"] = board,
            ["id"] = Run?.Id ?? Id,
            ["score"] = Score,
            ["facts"] = Facts,
            ["tiebreaks"] = Tiebreaks,
            ["segments"] = Segments,
            ["metadata"] = Metadata,
            ["replay"] = Replay,
            ["player"] = Player,
            ["name"] = Name,
            ["played_at"] = PlayedAt,
            ["attempts"] = Attempts,
            ["team"] = Team,
            ["team_name"] = TeamName,
        }.ToJson();
    }

    /// <summary>
    /// One match. It has a random id from the start, so sending the same object again never counts twice.
    /// </summary>
    public sealed class SentMatch
    {
        public SentMatch(params Side[] sides) => Sides = sides;

        public string Id { get; set; } = Guid.NewGuid().ToString("N");
        public IReadOnlyList<Side> Sides { get; }
        public DateTimeOffset? PlayedAt { get; set; }
        /// <summary>Display names, by player.</summary>
        public Dictionary<string, string>? Names { get; set; }
        /// <summary>Anything that <see cref="BanzukeJson.Write"/> takes.</summary>
        public object? Metadata { get; set; }

        internal BanzukeJson ToJson() => new Fields
        {
            ["id"] = Id,
            ["sides"] = Sides.Select(side => side.ToJson()),
            ["played_at"] = PlayedAt,
            ["names"] = Names,
            ["metadata"] = Metadata,
        }.ToJson();
    }

    /// <summary>
    /// The players who share a result. Every side of a match gives its place, or every side its points.
    /// </summary>
    public sealed class Side
    {
        public Side(params string[] players) => Players = players;

        public IReadOnlyList<string> Players { get; }
        /// <summary>Equal places are a draw. A side with neither a place nor points did not finish.</summary>
        public int? Place { get; set; }
        /// <summary>More is better.</summary>
        public decimal? Points { get; set; }
        public string? Team { get; set; }

        internal BanzukeJson ToJson() => new Fields
        {
            ["players"] = Players,
            // Not finishing is said by a place of null, which has to be sent.
            ["place"] = Place == null && Points == null ? (object)default(BanzukeJson) : Place,
            ["points"] = Points,
            ["team"] = Team,
        }.ToJson();
    }

    /// <summary>Chooses a ranking, and a part of it. What is left null takes the server's default.</summary>
    public sealed class Query
    {
        /// <summary>Such as "all", "week", "2026-W34" or "season:summer".</summary>
        public string? Period { get; set; }
        /// <summary>Such as "country:JP".</summary>
        public string? Segment { get; set; }
        /// <summary>"players" or "teams".</summary>
        public string? Of { get; set; }
        public int? Offset { get; set; }
        public int? Limit { get; set; }
        /// <summary>For a rank: so many entries on each side.</summary>
        public int? Around { get; set; }
        /// <summary>
        /// For entries: only these players, such as someone's friends. An empty list gives no entries.
        /// </summary>
        public IEnumerable<string>? Players { get; set; }
        /// <summary>"metadata", with a key.</summary>
        public string? Include { get; set; }
        /// <summary>For history: the NextCursor of the reply before.</summary>
        public string? Cursor { get; set; }

        public override string ToString() => new Fields
        {
            ["period"] = Period,
            ["segment"] = Segment,
            ["of"] = Of,
            ["offset"] = Offset,
            ["limit"] = Limit,
            ["around"] = Around,
            // An empty list is sent as one empty value. Without the parameter, the server would apply no filter.
            ["player"] = Players?.DefaultIfEmpty(""),
            ["include"] = Include,
            ["cursor"] = Cursor,
        }.ToQuery();
    }

    /// <summary>Named values, of which the null ones are not sent.</summary>
    sealed class Fields : Dictionary<string, object?>
    {
        IEnumerable<KeyValuePair<string, object?>> NonNullFields => this.Where(pair => pair.Value != null);

        public BanzukeJson ToJson() =>
            BanzukeJson.Parse(BanzukeJson.Write(NonNullFields.ToDictionary(pair => pair.Key, pair => pair.Value)));

        public string ToQuery()
        {
            var parameters =
                from pair in NonNullFields
                from text in pair.Value as IEnumerable<string>
                    ?? new[] { Convert.ToString(pair.Value, CultureInfo.InvariantCulture) }
                select pair.Key + "=" + Uri.EscapeDataString(text);
            var query = string.Join("&", parameters);
            return query == "" ? "" : "?" + query;
        }
    }
}
