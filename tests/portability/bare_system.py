"""A release of Debian with next to nothing installed, in a folder."""

import json
import os
import shutil
import signal
import subprocess
from pathlib import Path

from support import fixtures
from support.programs import ROOT, run

HOME = "/home/user"
NOBODY = 65534
# What this machine needs to reach the network
SETTINGS = ("etc/hosts", "etc/resolv.conf", "etc/ssl/certs/ca-certificates.crt")
VARIABLES = ("http_proxy", "https_proxy", "no_proxy", "HF_ENDPOINT", "SSL_CERT_FILE", "CURL_CA_BUNDLE")


class BareSystem:
    def __init__(self, release, folder, user=NOBODY):
        self.folder, self.user, self.home = folder, user, folder / HOME[1:]
        kept = fixtures.default_folder().with_name("systems") / release
        kept.parent.mkdir(exist_ok=True)
        fixtures.ensure(kept, lambda path: run("debootstrap", "--variant=minbase", release, path))
        run("cp", "--archive", "--no-target-directory", kept, folder)
        self.take_settings()
        self.is_offline = False
        self.home.mkdir()
        os.chown(self.home, user, user)

    def take_settings(self):
        for name in SETTINGS:
            (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(Path("/", name), self.folder / name)

    def install(self, *packages):
        run(*self.words(f"apt-get update && apt-get install --yes --no-install-recommends {' '.join(packages)}", 0))
        self.take_settings()

    def clone(self):
        run("git", "clone", ROOT.as_uri(), self.home / "tierscope")
        run("chown", "--recursive", self.user, self.home)

    def words(self, line, user):
        variables = [f"{name}={os.environ[name]}" for name in VARIABLES if name in os.environ]
        variables += [f"HOME={HOME}", "PATH=/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin", "LANG=C.UTF-8"]
        entry = ["unshare", "--pid", "--kill-child", "--mount-proc", f"--root={self.folder}", f"--wd={HOME}"]
        if self.is_offline:
            entry = ["unshare", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh", *entry]
        return [*entry, f"--setuid={user}", f"--setgid={user}", "env", "-i", *variables, "bash", "-ec", line]

    def run(self, line):
        return run(*self.words(line, self.user)).stdout

    def start(self, line):
        return subprocess.Popen(self.words(line, self.user), start_new_session=True)


def check_main_job(system, program, real):
    shutil.copy(real / "smollm2-F16.gguf", system.home / "model.gguf")
    words = "export model.gguf --fit 100MB --calibrate --tokens 1024 --score --json -o small.gguf"
    report = json.loads(system.run(f"{program} {words}"))
    model = system.home / "small.gguf"
    assert 99e6 < model.stat().st_size == report["bytes"] <= 100e6
    assert not [note for note in report["notes"] if "feedback" in note and "helper" in note]
    assert 0 < report["scores"]["results"][0]["damage"] < 0.06
    assert report["scores"]["results"][0]["generated_tokens_per_second"] > 0
    said = run("llama-completion", "-m", model, "-p", "The capital of France is", "-n", 8, "--temp", 0, "-no-cnv")
    assert "Paris" in said.stdout


def check_window(system, program, display):
    """It has a model's name in its title only once it has opened that."""
    with system.start(f"DISPLAY={display} {program}") as window:
        try:
            search = ["xdotool", "search", "--sync", "--onlyvisible", "--name", "sample.*Tierscope"]
            assert run(*search, env=os.environ | {"DISPLAY": display}, timeout=60).stdout
            assert window.poll() is None
        finally:
            # A change of user undoes unshare's --kill-child.
            os.killpg(window.pid, signal.SIGKILL)
