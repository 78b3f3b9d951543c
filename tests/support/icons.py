"""Draws the icons of Windows and macOS from the desktop's SVG."""

from tempfile import NamedTemporaryFile

from PIL import Image

from support.programs import ROOT, run


def draw_icons() -> None:
    resources = ROOT / "resources"
    with NamedTemporaryFile(suffix=".png") as large:
        run("rsvg-convert", "--width", 1024, "--output", large.name, resources / "desktop" / "tierscope.svg")
        with Image.open(large.name) as image:
            image.save(resources / "windows" / "tierscope.ico", sizes=[(side, side) for side in (16, 24, 32, 48, 256)])
            image.save(resources / "macos" / "tierscope.icns")


if __name__ == "__main__":
    draw_icons()
