// All that is particular to Unity. Call the client from the main thread.
#if UNITY_2021_2_OR_NEWER
#nullable enable
using System;
using System.Threading.Tasks;
using UnityEngine;
using UnityEngine.Networking;

namespace Banzuke
{
    /// <summary>Sends with UnityWebRequest and waits by frames, so it needs no thread and no socket.</summary>
    public sealed class UnityTransport : ITransport
    {
        public async Task<Response> SendAsync(string method, string url, string? bearer, byte[]? json, TimeSpan timeout)
        {
            var upload = json == null ? null : new UploadHandlerRaw(json);
            using var request = new UnityWebRequest(new Uri(url), method, new DownloadHandlerBuffer(), upload);
            request.timeout = (int)Math.Ceiling(timeout.TotalSeconds);
            request.redirectLimit = 0;
            if (bearer != null) request.SetRequestHeader("Authorization", "Bearer " + bearer);
            if (json != null) request.SetRequestHeader("Content-Type", "application/json");
            var sending = request.SendWebRequest();
            while (!sending.isDone) await Task.Yield();
            if (request.result == UnityWebRequest.Result.ConnectionError)
                return new Response { Failure = request.error };
            return new Response
            {
                Status = (int)request.responseCode,
                Body = request.downloadHandler.data ?? Array.Empty<byte>(),
                RetryAfter = request.GetResponseHeader("Retry-After"),
            };
        }

        public async Task DelayAsync(TimeSpan time)
        {
            var end = Time.realtimeSinceStartupAsDouble + time.TotalSeconds;
            while (Time.realtimeSinceStartupAsDouble < end) await Task.Yield();
        }
    }

    /// <summary>Keeps the text in PlayerPrefs, which WebGL builds have too.</summary>
    public sealed class PlayerPrefsStorage : IStorage
    {
        readonly string key;

        public PlayerPrefsStorage(string key) => this.key = key;

        public string? Load() => PlayerPrefs.HasKey(key) ? PlayerPrefs.GetString(key) : null;

        public void Save(string text)
        {
            PlayerPrefs.SetString(key, text);
            PlayerPrefs.Save();
        }
    }

    public sealed partial class Options
    {
        partial void ApplyEngineDefaults()
        {
            Transport = new UnityTransport();
            Storage = new PlayerPrefsStorage("banzuke");
            OnRefused = Debug.LogException;
        }
    }
}
#endif
