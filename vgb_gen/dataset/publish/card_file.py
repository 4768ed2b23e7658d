"""What the cards of all datasets share: the file and what users add to it, the header, and text that stays text."""

import html
import re
from collections.abc import Callable, Mapping, Sequence
from itertools import count
from pathlib import Path
from typing import Any
from urllib.parse import quote

import yaml

from vgb_core.errors import InputError
from vgb_gen.dataset.checksums import joint_digest
from vgb_gen.dataset.layout import CARD_FILE, LICENSE_FILE, update_file

_REPO_ID = re.compile(r"\w[\w.-]{0,95}/\w[\w.-]{0,95}", re.ASCII)
_END = "<!-- `{}{}` rewrites all above this line, and keeps what follows it. -->\n"
_END_PATTERN = re.compile(re.escape(_END).replace(re.escape("{}{}"), r"vgb [a-z ]+?(?: --repo-id (\S+))?"))
_SIZE_CLASSES = {10**3: "n<1K", 10**4: "1K<n<10K", 10**5: "10K<n<100K", 10**6: "100K<n<1M", 10**7: "1M<n<10M"}


def save_card(path: Path, text_for: Callable[[str | None], str], repo_id: str | None, command: str) -> None:
    """`text_for` gets `repo_id`, or the one that the card remembers. Someone else's file is kept under another name."""
    old = read_page(path)
    end = _END_PATTERN.search(old)
    repo_id = repo_id or (end[1] if end else None)
    check_repo_id(repo_id)
    card = text_for(repo_id) + _END.format(command, f" --repo-id {repo_id}" if repo_id else "")
    if old and not end:
        path.rename(next(kept for k in count(1) if not (kept := path.with_stem(f"{path.stem}.old-{k}")).exists()))
    update_file(path, card + (old[end.end() :] if end else ""))


def add_license(folder: Path) -> None:
    """A licence that is there stays."""
    if not (folder / LICENSE_FILE).exists():
        update_file(folder / LICENSE_FILE, Path(__file__).with_name("data_license.txt").read_text("utf-8"))


def has_our_card(folder: Path) -> bool:
    return bool(_END_PATTERN.search(read_page(folder / CARD_FILE)))


def check_repo_id(repo_id: str | None) -> None:
    if repo_id is not None and (not _REPO_ID.fullmatch(repo_id) or re.search(r"--|\.\.|[.-](/|$)", repo_id)):
        raise InputError(f"{repo_id!r} is not a repository id; it should look like owner/name")


def read_page(path: Path) -> str:
    return path.read_text("utf-8-sig", errors="replace") if path.is_file() else ""


def render_card(template: Path, header: Mapping[str, Any], **values: object) -> str:
    import jinja2

    environment = jinja2.Environment(trim_blocks=True, keep_trailing_newline=True, undefined=jinja2.StrictUndefined)
    environment.filters |= {"text": _as_text, "bibtex": _as_bibtex, "url": quote}
    text = yaml.safe_dump(header, sort_keys=False, width=10_000)
    return environment.from_string(template.read_text("utf-8")).render(header=text, **values)


def size_categories(n_rows: int) -> list[str]:
    return [label for bound, label in _SIZE_CLASSES.items() if n_rows < bound][:1]


def header_configs(
    files: Mapping[str, Mapping[str, Sequence[str]]], checksums: Mapping[str, str], default: str | None
) -> list[dict[str, Any]]:
    """For `load_dataset`, from each config's files by split.

    `datasets` caches by the header's text, not by the files. So each description holds a digest of its files.
    """
    return [
        {
            "config_name": name,
            "description": f"content {joint_digest(checksums[path] for paths in roles.values() for path in paths)}",
            "data_files": [{"split": role, "path": paths} for role, paths in roles.items()],
        }
        | ({"default": True} if name == default else {})
        for name, roles in files.items()
    ]


def as_section(page: str) -> str:
    """A Markdown page without its title, and with its other headings one level down."""
    return re.sub(r"^#+ ", r"#\g<0>", re.sub(r"\A# .*", "", page), flags=re.MULTILINE).strip()


def _as_text(value: object) -> str:
    """Neither Markdown nor HTML finds markup in this, nor a link."""
    return re.sub(
        r"[\\`*\[\]|~#$!@]|:(?=\S)|\b_|_\b|(?<=www)\.", r"\\\g<0>", html.escape(" ".join(str(value).split()), False)
    )


def _as_bibtex(value: object) -> str:
    return re.sub(r"[&%$#_]", r"\\\g<0>", re.sub(r"[\\{}`<>^~\s]+", " ", str(value)).strip())
