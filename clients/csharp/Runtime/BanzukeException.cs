#nullable enable
using System;

namespace Banzuke
{
    /// <summary>Says why a call failed.</summary>
    public sealed class BanzukeException : Exception
    {
        public BanzukeException(string code, string detail, int status = 0, Exception? cause = null)
            : base(detail, cause)
        {
            Code = code;
            Status = status;
        }

        /// <summary>
        /// One of the API's codes, or "unreachable", or "bad_reply" for an answer that is not Banzuke's.
        /// </summary>
        public string Code { get; }
        /// <summary>The HTTP status, or 0 if there was no answer.</summary>
        public int Status { get; }
        public string? Field { get; internal set; }
        /// <summary>In a list of plays, the one at fault.</summary>
        public int? Index { get; internal set; }
        /// <summary>How long the server asked to wait.</summary>
        public TimeSpan? RetryAfter { get; internal set; }
        /// <summary>Whether the same request may succeed later.</summary>
        public bool IsTemporary =>
            Code == "unreachable" || Code == "bad_reply" || Status == 408 || Status == 429 || Status >= 500;
    }
}
