#nullable enable
using System;
using System.Collections.Generic;
using System.Diagnostics;
using System.Linq;
using System.Threading;
using System.Threading.Tasks;

namespace Banzuke
{
    /// <summary>Serializes sign-in and sending, so that plays stay in order and only one guest is created.</summary>
    sealed class Sender
    {
        readonly Api api;
        readonly Device device;
        readonly Action<BanzukeException> onRefused;
        Task lastLockRelease = Task.CompletedTask;

        public Sender(Api api, Device device, Action<BanzukeException> onRefused) =>
            (this.api, this.device, this.onRefused) = (api, device, onRefused);

        public async Task SignInAsync(string? name)
        {
            using (await AcquireLockAsync())
            {
                try
                {
                    if (device.Session?.Token == null) await CreateGuestAsync(name);
                    else await ResumeSessionAsync(device.Session, name);
                }
                catch (BanzukeException error) when (error.IsTemporary)
                {
                    if (device.Session?.Token == null) device.SignIn(new Session(null, null, name, isGuest: true));
                    return;
                }
            }
            await FlushAsync();
        }

        public async Task EnsureTokenAsync()
        {
            using (await AcquireLockAsync()) await FinishSignInAsync();
        }

        public async Task DeleteMeAsync()
        {
            using (await AcquireLockAsync())
            {
                await api.CallAsync("DELETE", "/me", device.Session?.Token);
                device.EraseSession();
            }
        }

        /// <summary>Sends a play that has just been queued, after its board's earlier ones.</summary>
        public async Task<Receipt> SendAsync(QueuedPlay item, string query)
        {
            var stopwatch = Stopwatch.StartNew();
            var earlier =
                device.Queued.TakeWhile(other => other != item).Where(other => other.Board == item.Board).ToList();
            using (await AcquireLockAsync())
            {
                try
                {
                    await SendQueuedPlaysAsync(earlier, stopwatch);
                    return new Receipt(await SendQueuedPlayAsync(item, stopwatch, query));
                }
                catch (BanzukeException error) when (error.IsTemporary || device.Has(item))
                {
                    return new Receipt(item.Body, error);
                }
            }
        }

        public async Task<int> FlushAsync()
        {
            var stopwatch = Stopwatch.StartNew();
            foreach (var plays in device.Queued.GroupBy(item => item.Board))
            {
                try
                {
                    using (await AcquireLockAsync()) await SendQueuedPlaysAsync(plays, stopwatch);
                }
                catch (BanzukeException)
                {
                    // These plays stay queued. One board's rate limit must not block the other boards.
                }
            }
            return device.Queued.Count;
        }

        async Task ResumeSessionAsync(Session session, string? name)
        {
            try
            {
                // Send the name only if it changed locally, so that a moderator's rename is preserved.
                var me = name == session.Name
                    ? await api.CallAsync("GET", "/me", session.Token)
                    : await api.CallAsync("PATCH", "/me", session.Token, new Fields { ["name"] = name });
                device.SignIn(new Session(me["player"].Text, session.Token, name, session.IsGuest));
            }
            catch (BanzukeException error) when (error.Code == "unauthorized" && session.IsGuest)
            {
                await CreateGuestAsync(name);
            }
        }

        async Task CreateGuestAsync(string? name, Stopwatch? stopwatch = null)
        {
            var guest =
                await api.CallAsync("POST", "/tokens", null, new Fields { ["name"] = name }.ToJson(), stopwatch);
            device.SignIn(new Session(guest["player"].Text, guest["token"].Text, name, isGuest: true));
        }

        /// <summary>Creates the guest on the server if the sign-in happened offline.</summary>
        async Task FinishSignInAsync(Stopwatch? stopwatch = null)
        {
            if (device.Session is { Token: null } offlineSession)
                await CreateGuestAsync(offlineSession.Name, stopwatch);
        }

        /// <summary>Sends a queued play, and dequeues it once it is accepted or permanently rejected.</summary>
        async Task<BanzukeJson> SendQueuedPlayAsync(QueuedPlay item, Stopwatch stopwatch, string query = "")
        {
            await FinishSignInAsync(stopwatch);
            var session = device.Session;
            if (session?.Owner != item.Owner)
                throw new BanzukeException("unauthorized", "Another player has signed in.");
            try
            {
                Func<object> buildBody = item.BuildRequestBody;
                var receipt = await api.CallAsync("POST", Api.BuildPath("boards", item.Board, "plays") + query,
                    session.Token, buildBody, stopwatch);
                device.Remove(item);
                return receipt;
            }
            // A play whose token has expired waits for the next one.
            catch (BanzukeException error) when (!error.IsTemporary && error.Code != "unauthorized")
            {
                device.Remove(item);
                throw;
            }
        }

        /// <summary>Sends queued plays in order, and throws at the first that must stay queued.</summary>
        async Task SendQueuedPlaysAsync(IEnumerable<QueuedPlay> items, Stopwatch stopwatch)
        {
            foreach (var item in items.Where(device.Has))
            {
                try
                {
                    await SendQueuedPlayAsync(item, stopwatch);
                }
                catch (BanzukeException error) when (!device.Has(item))
                {
                    onRefused(error);
                }
            }
        }

        /// <summary>An async FIFO lock. SemaphoreSlim would resume on the thread pool, which WebGL lacks.</summary>
        async Task<LockHandle> AcquireLockAsync()
        {
            var handle = new LockHandle();
            await Interlocked.Exchange(ref lastLockRelease, handle.Task);
            return handle;
        }

        sealed class LockHandle : TaskCompletionSource<bool>, IDisposable
        {
            public void Dispose() => SetResult(true);
        }
    }
}
