#nullable enable
using System;
using System.Diagnostics;
using System.Linq;
using System.Text;
using System.Threading.Tasks;

namespace Banzuke
{
    /// <summary>Sends requests to one server, with retries. It stays on the caller's thread.</summary>
    sealed class Api
    {
        const double InitialBackoffSeconds = 0.25, MaxBackoffSeconds = 8;
        static readonly int[] RetriedStatuses = { 0, 408, 429, 502, 503, 504 };
        readonly Options options;
        readonly ITransport transport;

        public Api(string url, Options options)
        {
            if (!Uri.TryCreate(url, UriKind.Absolute, out var parsed)
                || !parsed.Scheme.StartsWith("http", StringComparison.Ordinal))
                throw new BanzukeException("invalid", $"The URL must start with http:// or https://, not '{url}'.");
            Url = url.TrimEnd('/') + "/api/v1";
            this.options = options;
            transport = options.Transport ?? new HttpTransport();
        }

        public string Url { get; }

        public static string BuildPath(params string[] parts) =>
            string.Concat(parts.Select(part => "/" + Uri.EscapeDataString(part)));

        public async Task<BanzukeJson> CallAsync(
            string method, string path, string? bearer, object? body = null, Stopwatch? stopwatch = null)
        {
            var response = await SendAsync(method, path, bearer, body, stopwatch);
            if (response.Status == 204) return default;
            return TryParseBody(response) ?? throw CreateBadReplyError(response);
        }

        /// <summary>Sends a request, and retries until <paramref name="stopwatch"/> exceeds RetryFor.</summary>
        public async Task<Response> SendAsync(
            string method, string path, string? bearer, object? body = null, Stopwatch? stopwatch = null)
        {
            var json = EncodeBody(body);
            stopwatch ??= Stopwatch.StartNew();
            for (var backoff = InitialBackoffSeconds; ; backoff = Math.Min(2 * backoff, MaxBackoffSeconds))
            {
                var response = await transport.SendAsync(method, Url + path, bearer, json, options.Timeout);
                if (response.Status >= 200 && response.Status < 300) return response;
                var error = ParseError(response);
                // Jitter keeps devices from retrying simultaneously.
                var jitter = 0.5 + new Random(Guid.NewGuid().GetHashCode()).NextDouble() / 2;
                var delay = (error.RetryAfter ?? TimeSpan.Zero) + TimeSpan.FromSeconds(backoff * jitter);
                if (!RetriedStatuses.Contains(error.Status) || stopwatch.Elapsed + delay > options.RetryFor)
                    throw error;
                await transport.DelayAsync(delay);
                if (body is Func<object>) json = EncodeBody(body);
            }
        }

        /// <summary>Encodes a request body. One that is a function is called for each attempt.</summary>
        static byte[]? EncodeBody(object? body) =>
            body == null
                ? null
                :  Encoding.UTF8.GetBytes(BanzukeJson.Write(body is Func<object> buildBody ? buildBody() : body));

        static BanzukeException ParseError(Response response)
        {
            if (response.Status == 0)
                return new BanzukeException("unreachable", $"Banzuke did not answer: {response.Failure}");
            var problem = TryParseBody(response) ?? default;
            var error = problem["code"].Text is string code && problem["detail"].Text is string detail
                ? new BanzukeException(code, detail, response.Status)
                    { Field = problem["field"].Text, Index = problem["index"].Int }
                : CreateBadReplyError(response);
            if (int.TryParse(response.RetryAfter, out var seconds) && seconds > 0)
                error.RetryAfter = TimeSpan.FromSeconds(seconds);
            return error;
        }

        static BanzukeJson? TryParseBody(Response response)
        {
            try
            {
                return BanzukeJson.Parse(Encoding.UTF8.GetString(response.Body));
            }
            catch (FormatException)
            {
                return null;
            }
        }

        static BanzukeException CreateBadReplyError(Response response) => new BanzukeException(
            "bad_reply",
            $"The reply (HTTP {response.Status}) is not Banzuke's. Check the URL, and any proxy on the way.",
            response.Status);
    }
}
