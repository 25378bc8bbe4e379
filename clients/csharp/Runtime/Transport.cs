#nullable enable
using System;
using System.Linq;
using System.Net.Http;
using System.Net.Http.Headers;
using System.Threading;
using System.Threading.Tasks;

namespace Banzuke
{
    /// <summary>Performs all I/O and delays. WebGL has no sockets, threads or timers, so it needs its own.</summary>
    public interface ITransport
    {
        /// <summary>Sends a request once, following no redirect. If no answer comes in time, the status is 0.</summary>
        Task<Response> SendAsync(string method, string url, string? bearer, byte[]? json, TimeSpan timeout);

        Task DelayAsync(TimeSpan time);
    }

    public sealed class Response
    {
        public int Status;
        public byte[] Body = Array.Empty<byte>();
        /// <summary>The Retry-After header.</summary>
        public string? RetryAfter;
        /// <summary>Why there was no answer.</summary>
        public string? Failure;
    }

    /// <summary>Sends with HttpClient, for Godot and servers.</summary>
    public sealed class HttpTransport : ITransport
    {
        // A redirect would turn a POST into a GET, whose response could be mistaken for a receipt.
        static readonly HttpClient Shared = new HttpClient(new HttpClientHandler { AllowAutoRedirect = false });
        readonly HttpClient http;

        public HttpTransport(HttpClient? http = null) => this.http = http ?? Shared;

        public async Task<Response> SendAsync(string method, string url, string? bearer, byte[]? json, TimeSpan timeout)
        {
            using var cancellation = new CancellationTokenSource(timeout);
            using var request = new HttpRequestMessage(new HttpMethod(method), url);
            if (bearer != null) request.Headers.Authorization = new AuthenticationHeaderValue("Bearer", bearer);
            if (json != null)
                request.Content = new ByteArrayContent(json) { Headers = { { "Content-Type", "application/json" } } };
            try
            {
                using var reply = await http.SendAsync(request, cancellation.Token).ConfigureAwait(false);
                return new Response
                {
                    Status = (int)reply.StatusCode,
                    Body = await reply.Content.ReadAsByteArrayAsync().ConfigureAwait(false),
                    RetryAfter = reply.Headers.TryGetValues("Retry-After", out var values) ? values.First() : null,
                };
            }
            catch (Exception error) when (error is HttpRequestException || error is OperationCanceledException)
            {
                return new Response { Failure = error.Message };
            }
        }

        public Task DelayAsync(TimeSpan time) => Task.Delay(time);
    }
}
