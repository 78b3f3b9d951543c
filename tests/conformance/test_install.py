"""The Debian package, unpacked away from the checkout."""

import json
import os
import re
import subprocess
from pathlib import Path

import pytest
from gguf_models import stored, write_llama

from support.programs import BIN, CLI, ROOT, run


@pytest.fixture(scope="module")
def package(tmp_path_factory):
    folder = tmp_path_factory.mktemp("package")
    run("cpack", "--config", BIN.parent / "CPackConfig.cmake", "-B", folder)
    [path] = folder.glob("tierscope_*.deb")
    run("dpkg-deb", "--extract", path, folder / "root")
    return path, folder / "root" / "usr"


def test_dependencies_cover_every_library_and_can_be_installed(package):
    path, usr = package
    depends = {each.split()[0] for each in run("dpkg-deb", "--field", path, "Depends").stdout.split(",")}
    assert "qt6-qpa-plugins" in depends
    assert not any(name.endswith("-dev") for name in depends)
    provided = {os.path.basename(line) for line in run("dpkg", "--listfiles", *depends).stdout.splitlines()}
    for program in ("tierscope", "tierscope-cli"):
        headers = run("objdump", "-p", usr / "bin" / program).stdout
        assert set(re.findall(r"NEEDED\s+(\S+)", headers)) <= provided
        assert "RUNPATH" not in headers
    assert "Inst tierscope" in run("apt-get", "install", "--simulate", "--reinstall", path).stdout


def test_installed_programs_do_the_main_job_without_the_checkout(package, tmp_path):
    _, usr = package
    source, bare = write_llama(tmp_path / "model.gguf"), {"HOME": str(tmp_path), "QT_QPA_PLATFORM": "offscreen"}
    report = json.loads(
        run(usr / "bin/tierscope-cli", "export", "model.gguf", "--fit", "5bpw", "--json", cwd=tmp_path, env=bare).stdout
    )
    assert stored(tmp_path / report["files"][0]["path"]).keys() == stored(source).keys()
    with pytest.raises(subprocess.TimeoutExpired):
        run(usr / "bin/tierscope", "model.gguf", cwd=tmp_path, env=bare, timeout=3)
    assert any((tmp_path / ".cache" / "tierscope" / "measurements").iterdir())
    for program in (usr / "bin").iterdir():
        assert str(ROOT).encode() not in program.read_bytes()


def test_the_desktop_knows_the_program_and_its_files(package):
    _, usr = package
    entry = usr / "share/applications/tierscope.desktop"
    assert run("desktop-file-validate", entry).stdout == ""
    run("update-mime-database", usr / "share/mime")
    globs = (usr / "share/mime/globs2").read_text()
    for extension in ("gguf", "onnx"):
        assert re.search(rf":(\S+):\*\.{extension}", globs)[1] + ";" in entry.read_text()
    assert (usr / "share/icons/hicolor/scalable/apps/tierscope.svg").exists()


def test_the_package_carries_its_licence(package):
    _, usr = package
    licence = Path("/usr/share/common-licenses/GPL-3").read_text(encoding="utf-8")
    assert (usr / "share/doc/tierscope/LICENSE").read_text(encoding="utf-8") == licence
    terms = (usr / "share/doc/tierscope/copyright").read_text(encoding="utf-8")
    assert terms.endswith(licence)
    assert "GPL-3.0-or-later" in terms.removesuffix(licence)


def test_the_man_page_and_the_manual_have_every_command_and_option(package):
    _, usr = package
    pages = [
        run("groff", "-man", "-ww", "-Tascii", "-P-cbou", "-rHY=0", page)
        for page in sorted((usr / "share/man/man1").iterdir())
    ]
    assert [page.stderr for page in pages] == ["", ""]
    commands = re.findall(r"^  (\w+)  ", run(CLI, "--help").stdout.partition("Subcommands:")[2], re.MULTILINE)
    options = {
        option for command in commands for option in re.findall(r"--[a-z-]+", run(CLI, command, "--help").stdout)
    }
    assert {"export", "--fit"} <= {*commands, *options}
    for text in (pages[0].stdout, (usr / "share/doc/tierscope/docs/command-line.md").read_text(encoding="utf-8")):
        assert [word for word in [*commands, *options] if word not in text] == []
