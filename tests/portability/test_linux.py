"""A clone of the last commit, in a system that has nothing else."""

import shutil

from bare_system import BareSystem, check_main_job, check_window


def test_conda_forge_gives_the_whole_program_without_root(real, display, tmp_path):
    system = BareSystem("bullseye", tmp_path)
    for pattern in ("apt*", "dpkg*"):
        for program in system.folder.glob(f"usr/bin/{pattern}"):
            program.unlink()
    shutil.copy(shutil.which("micromamba"), system.folder / "usr/local/bin")
    system.clone()
    assert "Q4_K" in system.run("tierscope/scripts/run")
    check_window(system, "tierscope/scripts/run", display)
    program = "micromamba run --prefix ~/.cache/tierscope-dev/conda tierscope/build/conda/bin/tierscope-cli"
    system.run(f"{program} setup --for gguf")
    check_main_job(system, program, real)


def test_a_clone_builds_on_a_new_debian_12(real, display, tmp_path):
    system = BareSystem("bookworm", tmp_path, user=0)
    system.clone()
    assert "Q4_K" in system.run("tierscope/scripts/run")
    system.take_settings()
    check_window(system, "tierscope/scripts/run", display)
    system.run("tierscope/build/bin/tierscope-cli setup --for gguf")
    check_main_job(system, "tierscope/build/bin/tierscope-cli", real)
