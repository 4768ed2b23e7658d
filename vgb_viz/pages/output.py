"""The folder that the figures and their page go to."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from io import BytesIO
from pathlib import Path

from matplotlib.figure import Figure
from PIL import Image

from vgb_core import InputError
from vgb_core.io.atomic import make_output_folder, write_text
from vgb_viz.pages.render import data_url
from vgb_viz.style import SIGNATURE, save

PAGE_FILE = "index.html"


@dataclass
class Output:
    folder: Path
    pdf: bool
    images: dict[str, str] = field(default_factory=dict)  # by name, as the page holds them
    problems: list[str] = field(default_factory=list)  # a line about each graph that could not be shown

    @property
    def page(self) -> Path:
        return self.folder / PAGE_FILE

    def add(self, name: str, figure: Figure) -> None:
        for file in _files([name], self.pdf):
            save(figure, self.folder / file)
        with Image.open(self.folder / f"{name}.png") as image, BytesIO() as small:
            image.convert("RGB").save(small, "webp", quality=82, method=2)
            self.images[name] = data_url(small.getvalue(), "image/webp")

    def write_page(self, text: str) -> None:
        write_text(self.page, text)


def open_output(out: Path | None, default: Path, names: Iterable[str], pdf: bool) -> Output:
    """Made if need be. Only files of our own are ever replaced: beside others, the default gets a subfolder."""
    files = [PAGE_FILE, *_files(names, pdf)]
    folder = (out or (default / "vgb" if _foreign_file(default, files) else default)).absolute()
    if foreign := _foreign_file(folder, files):
        raise InputError(f"{foreign} was not written by `vgb visualize` and would be replaced; choose another --out")
    make_output_folder(folder)
    return Output(folder, pdf)


def _files(names: Iterable[str], pdf: bool) -> list[str]:
    return [f"{name}.{suffix}" for name in names for suffix in ["png"] + ["pdf"] * pdf]


def _foreign_file(folder: Path, files: list[str]) -> Path | None:
    paths = (folder / name for name in files if (folder / name).exists())
    return next((path for path in paths if path.is_dir() or SIGNATURE.encode() not in path.read_bytes()), None)
