#nullable enable
using System;
using System.Collections.Generic;
using System.Linq;

namespace Banzuke
{
    /// <summary>Who is signed in. A guest who signed in offline has no player or token yet.</summary>
    sealed class Session
    {
        public readonly string? Player, Token, Name;
        public readonly bool IsGuest;

        public Session(string? player, string? token, string? name, bool isGuest) =>
            (Player, Token, Name, IsGuest) = (player, token, name, isGuest);

        /// <summary>The queue's owner. Empty for a guest, who may queue plays before having an id.</summary>
        public string Owner => IsGuest ? "" : Player!;
    }

    sealed class QueuedPlay
    {
        public readonly string Owner, Board;
        public readonly BanzukeJson Body;
        public readonly DateTimeOffset QueuedAt;

        public QueuedPlay(string owner, string board, BanzukeJson body, DateTimeOffset? queuedAt = null) =>
            (Owner, Board, Body, QueuedAt) = (owner, board, body, queuedAt ?? DateTimeOffset.UtcNow);

        /// <summary>
        /// Returns the body with its current age_seconds, clamped to the server's range in case the clock was changed.
        /// </summary>
        public object BuildRequestBody()
        {
            var ageSeconds = Math.Round((DateTimeOffset.UtcNow - QueuedAt).TotalSeconds);
            return Body.WithField("age_seconds", (int)Math.Min(Math.Max(ageSeconds, 0), int.MaxValue));
        }
    }

    /// <summary>Persists the session, and the plays that the server has not yet acknowledged.</summary>
    sealed class Device
    {
        const int MaxQueueLength = 1000;
        readonly object stateLock = new object();
        readonly IStorage? storage;
        readonly string server;
        // Other servers' saved state is preserved, and their tokens are never sent to this server.
        readonly List<BanzukeJson> otherServers;
        List<QueuedPlay> queue;

        public Device(IStorage? storage, string server)
        {
            (this.storage, this.server) = (storage, server);
            var servers = BanzukeJson.Parse(storage?.Load() ?? "[]").Items;
            var saved = servers.FirstOrDefault(each => each["server"].Text == server);
            otherServers = servers.Where(each => each["server"].Text != server).ToList();
            queue = saved["queue"].Select(
                item => new QueuedPlay(item["owner"].Text!, item["board"].Text!, item["play"], item["queued_at"].Time));
            if (!saved["guest"].IsNull)
                Session =
                    new Session(saved["player"].Text, saved["token"].Text, saved["name"].Text, saved["guest"].IsTrue);
        }

        public Session? Session { get; private set; }

        /// <summary>The signed-in player's waiting plays, oldest first.</summary>
        public List<QueuedPlay> Queued => queue.Where(item => item.Owner == Session?.Owner).ToList();

        public bool Has(QueuedPlay item) => queue.Contains(item);

        public void SignIn(Session session)
        {
            lock (stateLock) SaveState(session, queue);
        }

        /// <summary>Erases the session and its queued plays.</summary>
        public void EraseSession()
        {
            lock (stateLock) SaveState(null, queue.Except(Queued));
        }

        /// <summary>
        /// Stores a play after the others. Returns null if nobody is signed in, or the queue is full.
        /// </summary>
        public QueuedPlay? Enqueue(string board, BanzukeJson body)
        {
            lock (stateLock)
            {
                if (Session == null || Queued.Count >= MaxQueueLength) return null;
                var item = new QueuedPlay(Session.Owner, board, body);
                SaveState(Session, queue.Append(item));
                return item;
            }
        }

        public void Remove(QueuedPlay item)
        {
            lock (stateLock) SaveState(Session, queue.Where(other => other != item));
        }

        /// <summary>
        /// Writes storage first, so that a failure changes nothing. Requires stateLock; readers do not.
        /// </summary>
        void SaveState(Session? session, IEnumerable<QueuedPlay> plays)
        {
            var newQueue = plays.ToList();
            var state = new Fields
            {
                ["server"] = server,
                ["player"] = session?.Player,
                ["token"] = session?.Token,
                ["name"] = session?.Name,
                ["guest"] = session?.IsGuest,
                ["queue"] = newQueue.Select(item => new Fields
                {
                    ["owner"] = item.Owner,
                    ["board"] = item.Board,
                    ["play"] = item.Body,
                    ["queued_at"] = item.QueuedAt,
                }),
            };
            storage?.Save(BanzukeJson.Write(otherServers.Cast<object>().Append(state)));
            (Session, queue) = (session, newQueue);
        }
    }
}
