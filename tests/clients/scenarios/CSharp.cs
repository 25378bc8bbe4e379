// The scenario of scenario.py, through the C# client. It runs on one thread, as a game does, and the client must stay
// there.
using System.Collections.Concurrent;
using System.Globalization;
using System.Text.RegularExpressions;
using Banzuke;

static class Scenario
{
    static readonly string Url = Environment.GetEnvironmentVariable("BANZUKE_URL");
    static readonly string Key = Environment.GetEnvironmentVariable("BANZUKE_KEY");
    static readonly string Gateway = Environment.GetEnvironmentVariable("GATEWAY_URL");
    static readonly BanzukeClient Server = CreateClient(Url, Key, retrySeconds: 60);
    static string prefix;

    static void Main(string[] arguments)
    {
        prefix = arguments[0];
        // Its decimal comma must not reach the JSON.
        CultureInfo.CurrentCulture =
            new CultureInfo("") { NumberFormat = { NumberDecimalSeparator = ",", NumberGroupSeparator = "." } };
        GameLoop.Run(async () =>
        {
            await CheckRankings();
            await CheckEvents();
            await CheckMatches();
            await CheckFaults();
        });
    }

    static async Task CheckRankings()
    {
        var points = $"{prefix}-points";
        var exact = await Server.PlayAsync($"{prefix}-exact",
            new Play { Player = $"{76561198000000001UL}", Score = 9007199254.740987m });
        var first = (await Server.EntriesAsync($"{prefix}-exact")).Entries.Single();
        PrintLine("server exact:", first.Player, exact.Results[0].Score, first.Score);
        PrintLine("server list:", await Server.PlayManyAsync(points, [
            new Play { Player = "a/b é?#%", Score = 40, PlayedAt = DateTimeOffset.Now.AddMinutes(-1) },
            new Play { Player = "ben", Score = 30, Team = "wolves", Name = "\"B\\en\" 🐺" },
            new Play { Player = "cy", Score = 10, Team = "wolves", Metadata =
                new Dictionary<string, object> { ["ids"] = new object[] { ulong.MaxValue, 0.5, "\n", null } } },
            new Play { Player = "dee", Score = 9 },
        ]));
        var moved =
            (await Server.PlayAsync(points, new Play { Player = "dee", Score = 26 }, movement: true)).Results[0];
        PrintLine("server movement:", moved.PreviousRank, moved.Rank, string.Join(" ", moved.Passed));
        var rank = await Server.RankAsync(points, new Query { Around = 1 }, "a/b é?#%");
        PrintLine($"server rank: {rank.Entry.Rank} of {rank.Total}, {FormatIds(rank.Around)}");
        PrintLine("server unranked:", await Server.RankAsync(points, player: "nobody"));
        var friends =
            (await Server.EntriesAsync(points, new Query { Players = ["cy", "ben"], Include = "metadata" })).Entries;
        PrintLine("server friends:", FormatIds(friends));
        AssertTrue(friends[0].Name == "\"B\\en\" 🐺"
            && friends[1].Json["metadata"].ToString() == """{"ids":[18446744073709551615,0.5,"\u000a",null]}""");
        var emptyPage = await Server.EntriesAsync(points, new Query { Players = [] });
        PrintLine($"server no friends: {emptyPage.Entries.Count} of {emptyPage.Total}");
        var border = (await Server.BordersAsync(points)).Single();
        PrintLine("server borders:", border.Tier, border.Score);
        PrintLine("server team:", string.Join(" ",
            (await Server.TeamAsync(points, "wolves")).Entries.Select(entry => $"{entry.Player}={entry.Score}")));
    }

    static async Task CheckEvents()
    {
        Task<IReadOnlyList<Receipt>> SendPlays(int kills) => Server.PlayAcrossAsync(
            ($"{prefix}-league", new Play { Player = "ben", Score = 900 }),
            ($"{prefix}-kills", new Play { Player = "ben", Score = kills }));

        var batchError = await CatchError(SendPlays(99));
        PrintLine("server batch rejected:", batchError.Code, batchError.Status, batchError.Field, batchError.Index);
        var receipts = await SendPlays(12);
        PrintLine("server across:", receipts[1].Results[0].Score, receipts[0].Results[0].Score);
        var league = await Server.LeagueAsync($"{prefix}-league", player: "ben");
        PrintLine("server league:", league.Division,
            string.Join(" ", league.Entries.Select(entry => $"{entry.Player}={entry.Zone}")));
        AssertTrue(league.Cohort != null && league.EndsAt > DateTimeOffset.Now);
        var point = (await Server.HistoryAsync($"{prefix}-prizes", new Query { Period = "year" })).Points[0];
        PrintLine("server history:", point.Total, point.Borders[0].Tier);
        var award = (await Server.AwardsAsync(unclaimedOnly: true, player: $"{prefix}-winner")).Single();
        PrintLine("server awards:", award.Tier, award.Reward["gems"].Int);
        async Task<int?> ClaimGems(string id) => (await Server.ClaimAsync(award.Id, id)).Reward["gems"].Int;
        PrintLine("server claim:", await ClaimGems("pay-1"), await ClaimGems("pay-1"),
            (await CatchError(ClaimGems("pay-2"))).Code);
    }

    static async Task CheckMatches()
    {
        var ladder = $"{prefix}-ladder";
        var won = new SentMatch(new Side("ana") { Place = 1 }, new Side("ben") { Place = 2 }) { Id = "m1",
            Names = new() { ["ana"] = "Ana" } };
        var rated = await Server.MatchAsync(ladder, won);
        PrintLine("server match:",
            string.Join(" ", rated.Players.Select(each => $"{each.Player}={each.Results[0].Score}")));
        PrintLine("server match list:", await Server.MatchManyAsync(ladder, [
            new SentMatch(new Side("ana") { Points = 0.5m }, new Side("ben") { Points = 0.5m }) { Id = "m2" },
            new SentMatch(new Side("ben") { Place = 1 }, new Side("ana")) { Id = "m3" },
        ]));
        var ana = (await Server.RankAsync(ladder, player: "ana")).Entry;
        PrintLine("server record:", ana.Played, ana.Won, ana.Drawn, ana.Lost);
        var latest = await Server.MatchesAsync(ladder, "ana", limit: 2);
        var formattedMatches = latest.Matches.Select(match =>
            $"{match.Id} " + string.Join(" ",
                match.Sides.Select(side => $"{side.Players[0]}={side.Place?.ToString() ?? "none"}")));
        var before = await Server.MatchesAsync(ladder, "ana", cursor: latest.NextCursor);
        PrintLine($"server matches: {string.Join(", ", formattedMatches)}, then {before.Matches[0].Id}");
    }

    static async Task CheckFaults()
    {
        string faults = $"{prefix}-faults", game = $"{prefix}-game", race = $"{prefix}-race";
        static Play BuildPlay(int score) => new Play { Player = "ana", Score = score };
        var lost = await CreateClient($"{Gateway}/lossy", Key, retrySeconds: 10).PlayAsync(faults, BuildPlay(7));
        PrintLine("server lost reply:", lost.Duplicate ? "duplicate" : "new", lost.Results[0].Score);
        PrintLine("server retry after:", (await CreateClient($"{Gateway}/busy/", Key,
            retrySeconds: 10).PlayAsync(faults, BuildPlay(1))).Results[0].Score);
        PrintLine("server not Banzuke:",
            (await CatchError(CreateClient($"{Gateway}/portal").EntriesAsync(faults))).Code);

        var device = CreateClient(Url, file: "saves/ana.json");
        await device.SignInAsync("Ana");
        await device.PlayAsync(game, new Play { Score = 5 });
        var guestEntry = (await device.RankAsync(game)).Entry;
        PrintLine("device guest:", guestEntry.Rank, guestEntry.Name, guestEntry.Score);
        await device.SignInAsync("Anna");
        PrintLine("device renamed:", (await device.RankAsync(game)).Entry.Name);
        PrintLine("device name:", (await CatchError(device.SignInAsync("\u3164"))).Code);
        PrintLine(
            $"device rejected at once: {(await CatchError(device.PlayAsync(game, new Play { Score = 0.5m }))).Status},",
            $"{device.Queued} queued");
        AssertTrue(CreateClient(Gateway, file: "saves/ana.json").Player == null);

        var lossyClient = CreateClient($"{Gateway}/lossy");
        await AssignToken(lossyClient, "lossy");
        var afterLostReply =
            $"{GetStatus(await lossyClient.PlayAsync(game, new Play { Score = 3 }))} {lossyClient.Queued}";
        PrintLine(
            $"device lost reply: {afterLostReply},",
            $"then {await lossyClient.FlushAsync()} with {(await lossyClient.RankAsync(game)).Entry.Score}");

        var run = await device.StartRunAsync(race);
        AssertTrue(run.Seed >= 0 && run.StartedAt.Year > 2000);
        PrintLine("device too fast:",
            (await CatchError(device.PlayAsync(race, new Play { Run = run, Score = 9_000_000 }))).Code);
        await device.PlayAsync(race, new Play { Run = run, Score = 0, Replay = [0, 1, 254, 255] });
        PrintLine("device replay:", string.Join(" ", await device.ReplayAsync(race, device.Player)));
        PrintLine("device no replay:", await device.ReplayAsync(race, "nobody"));
        PrintLine("device record:",
            (await device.PlayAsync($"{prefix}-records", new Play { Score = 1 })).Held ? "held" : "counted");

        var member = CreateClient(Url);
        await AssignToken(member, "member");
        PrintLine("device own token:", (await member.PlayAsync(game, new Play { Score = 4 })).Results[0].Score);
        await Server.RequestAsync("DELETE", $"/tokens?player={member.Player}");
        PrintLine("device queued two days ago:", await FlushAgedPlays(-2));
        PrintLine("device clock set back:", await FlushAgedPlays(2));
        var revoked = CreateClient(Url);
        await revoked.SignInAsync("Cy");
        var earlier = revoked.Player;
        await Server.RequestAsync("DELETE", $"/tokens?player={earlier}");

        await WaitForRunner();

        var unsent = BuildPlay(1000);
        PrintLine("server down:", (await CatchError(CreateClient(Url, Key).PlayAsync(faults, unsent))).Code);
        var retryingPlay = Server.PlayAsync(faults, BuildPlay(3));
        var offline = await Task.WhenAll(
            new[] { 10, 0.5m, 20 }.Select(score => device.PlayAsync(game, new Play { Score = score })));
        PrintLine("device offline:", string.Join(" ", offline.Select(GetStatus)), device.Queued);
        var newcomer = CreateClient(Url);
        await newcomer.SignInAsync("Ben");
        PrintLine("device first launch offline:", GetStatus(await newcomer.PlayAsync(game, new Play { Score = 6 })));

        await WaitForRunner();

        PrintLine("server through the restart:", (await retryingPlay).Results[0].Score);
        PrintLine("server sent again:", (await Server.PlayAsync(faults, unsent)).Results[0].Score,
            (await Server.PlayAsync(faults, unsent)).Results[0].Score);

        var relaunched = CreateClient(Url, file: "saves/ana.json", retrySeconds: 10);
        await relaunched.SignInAsync();
        var identity = relaunched.Player == guestEntry.Player ? "same player" : "another player";
        PrintLine(
            $"device next launch: {identity},",
            $"{relaunched.Queued} queued, {(await relaunched.RankAsync(game)).Entry.Score}");
        await newcomer.FlushAsync();
        var newcomerEntry = (await newcomer.RankAsync(game)).Entry;
        PrintLine("device first launch online:", newcomerEntry.Name, newcomerEntry.Score);

        var expired = await member.PlayAsync(game, new Play { Score = 2 });
        await AssignToken(member, "other");
        var others = await member.FlushAsync();
        await AssignToken(member, "member");
        await member.FlushAsync();
        var renewed = (await member.RankAsync(game)).Entry.Score;
        PrintLine(
            $"device expired token: {GetStatus(expired)} {expired.QueuedBecause.Code},",
            $"other player {others}, new token {renewed}");

        var queuedReceipt = await revoked.PlayAsync(game, new Play { Score = 9 });
        await revoked.SignInAsync();
        var guest = revoked.Player == earlier ? "the same guest" : "a new guest";
        PrintLine(
            $"device revoked guest: {GetStatus(queuedReceipt)},",
            $"then {guest} with {(await revoked.RankAsync(game)).Entry.Score}");

        await relaunched.DeleteMeAsync();
        PrintLine("device erased:", CreateClient(Url, file: "saves/ana.json").Player,
            await Server.RankAsync(game, player: guestEntry.Player));
    }

    /// <summary>
    /// Queues a play on each of two boards while the token is invalid, moves their saved time by offsetDays, then
    /// flushes.
    /// </summary>
    static async Task<string> FlushAgedPlays(int offsetDays)
    {
        var offlineClient = CreateClient(Url, file: "aged.json");
        offlineClient.UseToken($"{prefix}-aged", "invalid");
        foreach (var board in new[] { "daily", "mixed" })
            AssertTrue((await offlineClient.PlayAsync($"{prefix}-{board}", new Play { Score = 1 })).Queued);
        var queuedAt = $"{DateTimeOffset.UtcNow.AddDays(offsetDays):O}";
        File.WriteAllText("aged.json",
            Regex.Replace(File.ReadAllText("aged.json"), "(?<=\"queued_at\":\")[^\"]+", queuedAt));
        var errorCode = "none";
        var client = new BanzukeClient(Url,
            new Options { Storage = new FileStorage("aged.json"), OnRefused = error => errorCode = error.Code });
        await AssignToken(client, "aged");
        var queuedCount = await client.FlushAsync();
        async Task<object> GetScore(string period) =>
            (object)(await client.RankAsync($"{prefix}-mixed", new Query { Period = period }))?.Entry.Score ?? "none";
        return $"{errorCode}, {queuedCount} queued, day {await GetScore("day")}, all {await GetScore("all")}";
    }

    static BanzukeClient CreateClient(string url, string key = null, string file = null, int retrySeconds = 0) =>
        new BanzukeClient(url, new Options
    {
        Key = key,
        Storage = file == null ? null : new FileStorage(file),
        Transport = new MainThreadTransport(),
        RetryFor = TimeSpan.FromSeconds(retrySeconds),
        OnRefused = error => PrintLine("device rejected later:", error.Status),
    });

    static async Task AssignToken(BanzukeClient client, string player)
    {
        var reply = await Server.RequestAsync("POST", "/tokens",
            new Dictionary<string, string> { ["player"] = $"{prefix}-{player}" });
        client.UseToken(reply["player"].Text, reply["token"].Text);
    }

    static async Task<BanzukeException> CatchError(Task call)
    {
        try { await call; }
        catch (BanzukeException error) { return error; }
        throw new Exception("The call succeeded, but an error was expected.");
    }

    static Task WaitForRunner()
    {
        PrintLine("wait");
        return Task.Run(Console.ReadLine);
    }

    static void PrintLine(params object[] values) =>
        Console.WriteLine(
            string.Join(" ", values.Select(value => Convert.ToString(value ?? "none", CultureInfo.InvariantCulture))));

    static string FormatIds(IEnumerable<Entry> entries) => string.Join(" ", entries.Select(entry => entry.Player));

    static string GetStatus(Receipt receipt) => receipt.Queued ? "queued" : "sent";

    public static void AssertTrue(bool condition)
    {
        if (!condition) throw new Exception("A check failed.");
    }
}

/// <summary>Runs all that follows an await on the main thread.</summary>
sealed class GameLoop : SynchronizationContext
{
    readonly BlockingCollection<Action> callbacks = new();

    public override void Post(SendOrPostCallback work, object state) => callbacks.Add(() => work(state));

    public static void Run(Func<Task> game)
    {
        var loop = new GameLoop();
        SetSynchronizationContext(loop);
        var playing = game();
        while (!playing.IsCompleted) loop.callbacks.Take()();
        playing.GetAwaiter().GetResult();
    }
}

/// <summary>Fails, as Unity's classes do, if it is called from another thread.</summary>
sealed class MainThreadTransport : ITransport
{
    readonly HttpTransport http = new();

    public Task<Response> SendAsync(string method, string url, string bearer, byte[] json, TimeSpan timeout)
    {
        Scenario.AssertTrue(SynchronizationContext.Current is GameLoop);
        return http.SendAsync(method, url, bearer, json, timeout);
    }

    public Task DelayAsync(TimeSpan time)
    {
        Scenario.AssertTrue(SynchronizationContext.Current is GameLoop);
        return http.DelayAsync(time);
    }
}
