#nullable enable
using System;
using System.Collections;
using System.Collections.Generic;
using System.Globalization;
using System.Linq;
using System.Text;

namespace Banzuke
{
    /// <summary>
    /// A JSON value whose numbers are exact. .NET Standard has no JSON of its own, and this one needs no reflection,
    /// which a game's build may strip.
    /// </summary>
    public readonly struct BanzukeJson
    {
        // Null, a bool, a string, a Number, a List<BanzukeJson> or a Dictionary<string, BanzukeJson>.
        readonly object? value;

        internal BanzukeJson(object? value) => this.value = value;

        /// <summary>Returns an object's field, which is null if it is missing.</summary>
        public BanzukeJson this[string name] =>
            value is Dictionary<string, BanzukeJson> fields && fields.TryGetValue(name, out var field)
                ? field
                :  default;

        public bool IsNull => value == null;
        public bool IsTrue => value is true;
        /// <summary>A string, or the digits of a number.</summary>
        public string? Text => value is Number number ? number.Digits : value as string;
        public decimal? Decimal =>
            value is Number number
                ? decimal.Parse(number.Digits, NumberStyles.Float, CultureInfo.InvariantCulture)
                :  (decimal?)null;
        public long? Long => (long?)Decimal;
        public int? Int => (int?)Decimal;
        public DateTimeOffset? Time =>
            value is string text ? DateTimeOffset.Parse(text, CultureInfo.InvariantCulture) : (DateTimeOffset?)null;
        /// <summary>An array's items. Anything else has none.</summary>
        public IReadOnlyList<BanzukeJson> Items => value as List<BanzukeJson> ?? new List<BanzukeJson>();

        /// <summary>Reads JSON, or throws a FormatException.</summary>
        public static BanzukeJson Parse(string text) => new JsonReader(text).ReadAll();

        /// <summary>Writes dictionaries, lists, strings, numbers, booleans, times, and bytes as base64.</summary>
        public static string Write(object? value) => value switch
        {
            null => "null",
            BanzukeJson json => Write(json.value),
            bool flag => flag ? "true" : "false",
            string text => QuoteString(text),
            Number number => number.Digits,
            sbyte or byte or short or ushort or int or uint or long or ulong or decimal =>
                Convert.ToString(value, CultureInfo.InvariantCulture),
            float or double => WriteFloat((IFormattable)value),
            DateTimeOffset time =>
                QuoteString(time.ToString("yyyy-MM-dd'T'HH:mm:ss.ffffffzzz", CultureInfo.InvariantCulture)),
            byte[] bytes => QuoteString(Convert.ToBase64String(bytes)),
            IDictionary fields =>
                "{" + string.Join(",", fields.Keys.Cast<object>().Select(
                    name => QuoteString($"{name}") + ":" + Write(fields[name]))) + "}",
            IEnumerable items => "[" + string.Join(",", items.Cast<object?>().Select(Write)) + "]",
            _ => throw new BanzukeException("invalid",
                $"A {value.GetType().Name} cannot be written as JSON. Use a dictionary."),
        };

        public override string ToString() => Write(value);

        /// <summary>Returns a copy of this JSON object with one field set.</summary>
        internal BanzukeJson WithField(string name, object field) =>
            new BanzukeJson(new Dictionary<string, BanzukeJson>((Dictionary<string, BanzukeJson>)value!)
            {
                [name] = Parse(Write(field)),
            });

        internal List<T> Select<T>(Func<BanzukeJson, T> read) => Items.Select(read).ToList();

        static string WriteFloat(IFormattable number)
        {
            var digits = number.ToString("R", CultureInfo.InvariantCulture);
            return char.IsDigit(digits[digits.Length - 1])
                ? digits
                :  throw new BanzukeException("invalid", $"JSON has no {digits}.");
        }

        static string QuoteString(string text)
        {
            var quoted = new StringBuilder("\"");
            foreach (var character in text)
            {
                if (character < ' ' || character == '"' || character == '\\')
                    quoted.Append("\\u").Append(((int)character).ToString("x4"));
                else quoted.Append(character);
            }
            return quoted.Append('"').ToString();
        }

        internal sealed class Number
        {
            public readonly string Digits;
            public Number(string digits) => Digits = digits;
        }
    }

    /// <summary>Reads one JSON text from start to end.</summary>
    sealed class JsonReader
    {
        const int MaxDepth = 64;
        readonly string text;
        int position;

        public JsonReader(string text) => this.text = text;

        public BanzukeJson ReadAll()
        {
            var value = ReadValue(0);
            SkipSpace();
            return position == text.Length ? value : throw CreateSyntaxError();
        }

        BanzukeJson ReadValue(int depth)
        {
            if (depth > MaxDepth) throw CreateSyntaxError();
            if (TryConsume("{")) return new BanzukeJson(ReadObject(depth + 1));
            if (TryConsume("[")) return new BanzukeJson(ReadArray(depth + 1));
            if (TryConsume("\"")) return new BanzukeJson(ReadString());
            if (TryConsume("true")) return new BanzukeJson(true);
            if (TryConsume("false")) return new BanzukeJson(false);
            if (TryConsume("null")) return default;
            var start = position;
            while (position < text.Length && "0123456789+-.eE".IndexOf(text[position]) >= 0) position++;
            if (position == start) throw CreateSyntaxError();
            return new BanzukeJson(new BanzukeJson.Number(text.Substring(start, position - start)));
        }

        Dictionary<string, BanzukeJson> ReadObject(int depth)
        {
            var fields = new Dictionary<string, BanzukeJson>();
            if (TryConsume("}")) return fields;
            do
            {
                ExpectToken("\"");
                var name = ReadString();
                ExpectToken(":");
                fields[name] = ReadValue(depth);
            } while (TryConsume(","));
            ExpectToken("}");
            return fields;
        }

        List<BanzukeJson> ReadArray(int depth)
        {
            var items = new List<BanzukeJson>();
            if (TryConsume("]")) return items;
            do items.Add(ReadValue(depth));
            while (TryConsume(","));
            ExpectToken("]");
            return items;
        }

        string ReadString()
        {
            var builder = new StringBuilder();
            for (var character = ReadChar(); character != '"'; character = ReadChar())
                builder.Append(character == '\\' ? ReadEscape() : character);
            return builder.ToString();
        }

        char ReadEscape() => ReadChar() switch
        {
            'b' => '\b',
            'f' => '\f',
            'n' => '\n',
            'r' => '\r',
            't' => '\t',
            'u' => (char)int.Parse($"{ReadChar()}{ReadChar()}{ReadChar()}{ReadChar()}", NumberStyles.AllowHexSpecifier),
            var literal => literal,
        };

        char ReadChar() => position < text.Length ? text[position++] : throw CreateSyntaxError();

        bool TryConsume(string token)
        {
            SkipSpace();
            if (string.CompareOrdinal(text, position, token, 0, token.Length) != 0) return false;
            position += token.Length;
            return true;
        }

        void ExpectToken(string token)
        {
            if (!TryConsume(token)) throw CreateSyntaxError();
        }

        void SkipSpace()
        {
            while (position < text.Length && char.IsWhiteSpace(text[position])) position++;
        }

        FormatException CreateSyntaxError() => new FormatException($"This is not JSON, at character {position}.");
    }
}
