#nullable enable
using System;
using System.Collections.Generic;
using System.Linq;
using System.Threading.Tasks;

namespace Banzuke
{
    /// <summary>
    /// Calls one Banzuke, as a player's device or, with a key, as a game server. Make one and keep it.
    /// </summary>
    public sealed class BanzukeClient
    {
        readonly Api api;
        readonly Device device;
        readonly Sender sender;
        readonly string? key;

        public BanzukeClient(string url, Options? options = null)
        {
            options ??= new Options();
            key = options.Key;
            api = new Api(url, options);
            device = new Device(options.Storage, api.Url);
            sender = new Sender(api, device, options.OnRefused);
        }

        /// <summary>The signed-in player's id.</summary>
        public string? Player => device.Session?.Player;
        /// <summary>The name that was last given to <see cref="SignInAsync"/>.</summary>
        public string? Name => device.Session?.Name;
        /// <summary>How many of the player's plays wait on this device.</summary>
        public int Queued => device.Queued.Count;

        string? Bearer => key ?? device.Session?.Token;

        /// <summary>
        /// Signs in as the stored player, with the new name if any, or as a new guest. Works offline.
        /// </summary>
        public Task SignInAsync(string? name = null) => sender.SignInAsync(name ?? Name);

        /// <summary>Signs in with a token that the game's server has made.</summary>
        public void UseToken(string player, string token) =>
            device.SignIn(new Session(player, token, null, isGuest: false));

        /// <summary>Erases the guest and their plays, on the server and on this device.</summary>
        public Task DeleteMeAsync() => sender.DeleteMeAsync();

        /// <summary>Starts the server's clock for one play, and returns the period's seed.</summary>
        public async Task<Run> StartRunAsync(string board)
        {
            await sender.EnsureTokenAsync();
            return new Run(await RequestAsync("POST", Api.BuildPath("boards", board, "runs")));
        }

        /// <summary>Sends a play. A signed-in player's is queued if it cannot be sent now.</summary>
        public async Task<Receipt> PlayAsync(string board, Play play, bool movement = false)
        {
            var query = movement ? "?include=movement" : "";
            if (key == null && play.Run == null && device.Enqueue(board, play.ToJson()) is QueuedPlay item)
                return await sender.SendAsync(item, query);
            return new Receipt(
                await RequestAsync("POST", Api.BuildPath("boards", board, "plays") + query, play.ToJson()));
        }

        /// <summary>Sends up to 1,000 plays with a key, and returns how many were new. The write is atomic.</summary>
        public async Task<int> PlayManyAsync(string board, IEnumerable<Play> plays) =>
            (await RequestAsync("POST", Api.BuildPath("boards", board, "plays"),
                plays.Select(play => play.ToJson())))["accepted"].Int!.Value;

        /// <summary>Sends up to 100 plays to several boards with a key. The write is atomic.</summary>
        public async Task<IReadOnlyList<Receipt>> PlayAcrossAsync(params (string Board, Play Play)[] plays) =>
            (await RequestAsync("POST", "/plays", plays.Select(each => each.Play.ToJson(each.Board))))["plays"]
                .Select(each => new Receipt(each));

        /// <summary>Sends the queued plays now, and returns how many remain queued.</summary>
        public Task<int> FlushAsync() => sender.FlushAsync();

        /// <summary>Sends a match with a key, and returns each of its players' results.</summary>
        public async Task<MatchReceipt> MatchAsync(string board, SentMatch match) =>
            new MatchReceipt(await RequestAsync("POST", Api.BuildPath("boards", board, "matches"), match.ToJson()));

        /// <summary>Sends up to 1,000 matches with a key, and returns how many were new. The write is atomic.</summary>
        public async Task<int> MatchManyAsync(string board, IEnumerable<SentMatch> matches) =>
            (await RequestAsync("POST", Api.BuildPath("boards", board, "matches"),
                matches.Select(match => match.ToJson())))["accepted"].Int!.Value;

        /// <summary>
        /// Returns a page of the board's matches, or of one player's, with a key. The last to arrive is first.
        /// </summary>
        public async Task<MatchPage> MatchesAsync(
            string board, string? player = null, int? limit = null, string? cursor = null)
        {
            var query = new Fields { ["player"] = player, ["limit"] = limit, ["cursor"] = cursor };
            return new MatchPage(
                await RequestAsync("GET", Api.BuildPath("boards", board, "matches") + query.ToQuery()));
        }

        /// <summary>Returns a page of a ranking, or the query's players alone.</summary>
        public async Task<Page> EntriesAsync(string board, Query? query = null) =>
            new Page(await GetAsync(query, "boards", board, "entries"));

        /// <summary>
        /// Returns a player's rank and neighbours, by default the signed-in player's. Null if they are not ranked.
        /// </summary>
        public async Task<Rank?> RankAsync(string board, Query? query = null, string? player = null)
        {
            if ((player ?? Player) is not string playerId) return null;
            try
            {
                return new Rank(await GetAsync(query, "boards", board, "players", playerId));
            }
            catch (BanzukeException error) when (error.Code == "not_ranked")
            {
                return null;
            }
        }

        /// <summary>Returns the last rank and score inside each tier.</summary>
        public async Task<IReadOnlyList<Border>> BordersAsync(string board, Query? query = null) =>
            (await GetAsync(query, "boards", board, "borders"))["borders"].Select(each => new Border(each));

        /// <summary>Returns the table of a player's cohort, by default the signed-in player's.</summary>
        public async Task<League> LeagueAsync(string board, Query? query = null, string? player = null) =>
            new League(await GetAsync(query, "boards", board, "league", ResolvePlayer(player)));

        /// <summary>Returns each member's contribution to a team.</summary>
        public async Task<Page> TeamAsync(string board, string team, Query? query = null) =>
            new Page(await GetAsync(query, "boards", board, "teams", team));

        /// <summary>Returns a period's borders by the hour.</summary>
        public async Task<History> HistoryAsync(string board, Query? query = null) =>
            new History(await GetAsync(query, "boards", board, "history"));

        /// <summary>Returns the replay of the play that achieved a player's standing. Null if none is kept.</summary>
        public async Task<byte[]?> ReplayAsync(string board, string player, Query? query = null)
        {
            try
            {
                return (await api.SendAsync("GET", Api.BuildPath("boards", board, "replays", player) + query,
                    Bearer)).Body;
            }
            catch (BanzukeException error) when (error.Code == "no_replay" || error.Code == "not_ranked")
            {
                return null;
            }
        }

        /// <summary>Returns all of a player's awards, newest first, by default the signed-in player's.</summary>
        public async Task<IReadOnlyList<Award>> AwardsAsync(bool unclaimedOnly = false, string? player = null)
        {
            var awards = new List<Award>();
            var query = new Fields { ["player"] = ResolvePlayer(player), ["claimed"] = unclaimedOnly ? "false" : null };
            do
            {
                var page = await RequestAsync("GET", "/awards" + query.ToQuery());
                awards.AddRange(page["awards"].Select(each => new Award(each)));
                query["cursor"] = page["next_cursor"].Text;
            } while (query["cursor"] != null);
            return awards;
        }

        /// <summary>
        /// Records that an award is being paid. Store the claim's id first: only the same one succeeds again.
        /// </summary>
        public async Task<Claim> ClaimAsync(string award, string claimId) =>
            new Claim((await RequestAsync("POST", Api.BuildPath("awards", award, "claim"),
                new Fields { ["claim_id"] = claimId }))["claim"]);

        /// <summary>
        /// Makes any other call of the API, with the same retries. The path follows /api/v1, and may end in a query.
        /// </summary>
        public Task<BanzukeJson> RequestAsync(string method, string path, object? body = null) =>
            api.CallAsync(method, path, Bearer, body);

        Task<BanzukeJson> GetAsync(Query? query, params string[] path) =>
            RequestAsync("GET", Api.BuildPath(path) + query);

        string ResolvePlayer(string? player) =>
            player ?? Player ?? throw new BanzukeException("invalid", "Name a player, or sign in first.");
    }
}
