#nullable enable
using System;

namespace Banzuke
{
    public sealed partial class Options
    {
        public Options() => ApplyEngineDefaults();

        /// <summary>A game server's key. Never put one in a game.</summary>
        public string? Key { get; set; }
        /// <summary>Stores the token and the queue. In Unity, PlayerPrefs. If null, they stay in memory.</summary>
        public IStorage? Storage { get; set; }
        /// <summary>By default HttpClient, and in Unity UnityWebRequest.</summary>
        public ITransport? Transport { get; set; }
        /// <summary>How long a call is retried.</summary>
        public TimeSpan RetryFor { get; set; } = TimeSpan.FromSeconds(10);
        /// <summary>The timeout of each attempt.</summary>
        public TimeSpan Timeout { get; set; } = TimeSpan.FromSeconds(15);
        /// <summary>Called when a queued play is rejected after its PlayAsync has returned.</summary>
        public Action<BanzukeException> OnRefused { get; set; } = error => Console.Error.WriteLine(error.Message);

        /// <summary>Sets an engine's own defaults. Outside Unity it does nothing.</summary>
        partial void ApplyEngineDefaults();
    }
}
