"""`make installs`: a wheel, and then a git URL, must each serve the demo from outside the checkout."""

import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

from tests.servers import Stack

ROOT = Path(__file__).resolve().parent.parent


def iter_expected_files():
    """Yields the installed path of every committed file that the product reads."""
    listing = ["git", "ls-tree", "-r", "--name-only", "HEAD", "leaderboard_site", "players", "rankings", "templates"]
    for path in map(Path, subprocess.check_output(listing, cwd=ROOT, text=True).splitlines()):
        if path.parts[0] == "templates":
            yield "leaderboard_site" / path
        else:
            yield path.with_suffix(".mo") if path.suffix == ".po" else path


def verify_install(venv):
    packages = Path(sysconfig.get_path("purelib", "venv", {"base": venv}))
    files = list(iter_expected_files())
    missing = [str(path) for path in files if not (packages / path).is_file()]
    assert not missing, f"not installed: {missing}"

    static = [f"/static/{'/'.join(path.parts[2:])}" for path in files if path.parts[1] == "static"]
    client = [f"/static/client/{path.name}" for path in (ROOT / "clients/javascript/src").glob("*.js")]
    with Stack("--demo", command=venv / "bin" / "banzuke") as stack:
        for path in ["/boards/demo/", "/admin/login/", "/static/admin/css/base.css", *static, *client]:
            assert (status := stack.http.get(path).status_code) == 200, f"{path}: {status}\n{stack.log}"
        assert len(stack.http.get("/api/v1/boards/demo/entries").json()["entries"]) == 10
        stack.run("verify")
        assert stack.stop() == 0, stack.log
    return len(files)


def main():
    with tempfile.TemporaryDirectory(prefix="banzuke-") as name:
        directory = Path(name)
        venv = directory / "venv"

        def run_pip(*arguments):
            argv = [sys.executable, "-m", "pip", "--python", venv, "--quiet", "--disable-pip-version-check", *arguments]
            subprocess.run(argv, cwd=directory, check=True)

        subprocess.run([sys.executable, "-m", "venv", "--without-pip", venv], check=True)
        run_pip("wheel", "--no-deps", ROOT)
        # Without the development extra, so that a missing dependency fails.
        run_pip("install", "--constraint", ROOT / "requirements-dev.txt", *directory.glob("*.whl"))
        print(f"ok   the wheel contains {verify_install(venv)} files and serves the demo", flush=True)

        run_pip("uninstall", "--yes", "banzuke")
        run_pip("install", f"git+{ROOT.as_uri()}")
        print(f"ok   the git URL installs {verify_install(venv)} files and serves the demo")


if __name__ == "__main__":
    main()
