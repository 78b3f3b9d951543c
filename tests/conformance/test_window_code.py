import re

from support.programs import ROOT

LOOK_UPS = re.compile(r"findChild|\bchildren\(|\b(?:setP|p)roperty\(|dynamicPropertyNames|allWidgets|topLevelWidgets")


def test_widgets_reach_each_other_through_members_and_signals():
    sources = [path for folder in ("ui", "app/window") for path in (ROOT / folder).rglob("*") if path.is_file()]
    found = {
        (path.relative_to(ROOT).as_posix(), call)
        for path in sources
        for call in LOOK_UPS.findall(path.read_text(encoding="utf-8"))
    }
    # Tones and looks are properties, because a style sheet can select by nothing else. No code reads them.
    assert found == {("ui/common/widgets.cpp", "setProperty(")}
