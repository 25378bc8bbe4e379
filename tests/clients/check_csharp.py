"""`make clients`: the C# client, packed and installed outside the checkout."""

import shutil
import subprocess

import pytest

from tests.clients import scenario
from tests.clients.docs_examples import CLIENTS, assert_documented_output, get_first_example

PROJECT = """
<Project Sdk="Microsoft.NET.Sdk">
  <PropertyGroup>
    <OutputType>Exe</OutputType>
    <TargetFramework>net$(BundledNETCoreAppTargetFrameworkVersion)</TargetFramework>
    <ImplicitUsings>enable</ImplicitUsings>
    <UseAppHost>false</UseAppHost>
  </PropertyGroup>
  <ItemGroup><PackageReference Include="Banzuke.Client" Version="0.3.0" /></ItemGroup>
</Project>
"""


@pytest.fixture(scope="module")
def build(tmp_path_factory):
    """Packs the client. `build(source)` then compiles a program against the package, and returns its command."""
    directory = tmp_path_factory.mktemp("dotnet")
    shutil.copytree(CLIENTS / "csharp", directory / "client", ignore=shutil.ignore_patterns("bin", "obj"))
    (directory / "feed").mkdir()

    def run_dotnet(*arguments):
        # The feed and the package directory are temporary, so nothing is downloaded or cached.
        options = [
            "--source",
            directory / "feed",
            f"-p:RestorePackagesPath={directory}/packages",
            "--disable-build-servers",
        ]
        subprocess.run(["dotnet", *arguments, *options], cwd=directory, check=True)

    def build_program(source):
        project = tmp_path_factory.mktemp("program")
        (project / "Game.csproj").write_text(PROJECT)
        (project / "Game.cs").write_text(source)
        run_dotnet("build", project, "--output", project / "out")
        return ["dotnet", project / "out/Game.dll"]

    with pytest.MonkeyPatch.context() as patch:
        for name in ("DOTNET_CLI_TELEMETRY_OPTOUT", "DOTNET_CLI_WORKLOAD_UPDATE_NOTIFY_DISABLE", "DOTNET_NOLOGO"):
            patch.setenv(name, "true")
        run_dotnet("pack", "client/DotNet~", "--output", "feed")
        yield build_program


def test_csharp_client_passes_scenario(stack, gateway, build, tmp_path):
    command = build((scenario.PROGRAMS / "CSharp.cs").read_text())
    printed = scenario.run_scenario(stack, gateway, {"cs": command}, tmp_path)
    assert printed["cs"] == (scenario.SERVER_TRANSCRIPT, scenario.DEVICE_TRANSCRIPT)


def test_csharp_docs_example_ranks_a_score(stack, build, tmp_path):
    command = build(get_first_example("client-csharp.md", "csharp", stack))
    assert_documented_output("client-csharp.md", stack, command, tmp_path)


def test_every_unity_asset_has_a_unique_meta_file():
    package = CLIENTS / "csharp"
    imported = [package / "package.json", package / "Runtime", *package.glob("Runtime/*")]
    metas = set(package.rglob("*.meta"))
    assert metas == {path.with_name(f"{path.name}.meta") for path in imported if path.suffix != ".meta"}
    assert len({meta.read_text() for meta in metas}) == len(metas)
