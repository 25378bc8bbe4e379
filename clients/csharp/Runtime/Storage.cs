#nullable enable
using System.IO;
using System.Text;

namespace Banzuke
{
    /// <summary>Stores one string with the player's token and queued plays. Each client needs its own.</summary>
    public interface IStorage
    {
        /// <summary>Returns the text that was last saved, or null.</summary>
        string? Load();

        void Save(string text);
    }

    /// <summary>Stores the string in a file, which it replaces atomically.</summary>
    public sealed class FileStorage : IStorage
    {
        readonly string path;

        public FileStorage(string path) => this.path = Path.GetFullPath(path);

        public string? Load() => File.Exists(path) ? File.ReadAllText(path) : null;

        public void Save(string text)
        {
            Directory.CreateDirectory(Path.GetDirectoryName(path));
            var temporaryPath = path + ".new";
            using (var file = File.Create(temporaryPath))
            {
                var bytes = Encoding.UTF8.GetBytes(text);
                file.Write(bytes, 0, bytes.Length);
                file.Flush(flushToDisk: true);
            }
            if (File.Exists(path)) File.Replace(temporaryPath, path, null);
            else File.Move(temporaryPath, path);
        }
    }
}
