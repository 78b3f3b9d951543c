import re

from support.programs import CLI, ROOT, run

# From the bottom up. A folder may include only those in the layers below its own.
LAYERS = [
    {"base"},
    {"platform"},
    {"tasks", "storage"},
    {"tiers", "hub"},
    {"model"},
    {"gguf", "onnx"},
    {"checkpoint"},
    {"analysis"},
    {"planning"},
    {"export"},
    {"runtimes"},
    {"eval"},
    {"report"},
    {"actions"},
]


def test_core_includes_point_down_and_only_actions_know_the_formats():
    rank = {folder: number for number, layer in enumerate(LAYERS) for folder in layer}
    for source in (ROOT / "core").glob("*/**/*.*"):
        own = source.relative_to(ROOT / "core").parts[0]
        for other in set(re.findall(r'#include "(\w+)/', source.read_text(encoding="utf-8"))) - {own}:
            assert rank[other] < rank[own], source
            assert other not in ("gguf", "onnx", "checkpoint") or own in ("actions", "checkpoint"), source


def test_command_line_links_neither_qt_nor_qcustomplot():
    libraries = run("ldd", CLI).stdout.lower()
    assert "libprotobuf" in libraries
    assert "qt" not in libraries
    assert "qcustomplot" not in libraries


def test_tier_page_is_the_tier_table():
    assert run(CLI, "tiers", "--markdown").stdout in (ROOT / "docs" / "tiers.md").read_text(encoding="utf-8")
