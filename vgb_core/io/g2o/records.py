"""The records of a g2o file, as the numbers that it holds: which are poses, which are passed over, which refused."""

import re
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from vgb_core.arrays import Array
from vgb_core.errors import InputError
from vgb_core.io.text import Lines, shown

VERTEX, EDGE, PLANAR_VERTEX, PLANAR_EDGE = "VERTEX_SE3:QUAT", "EDGE_SE3:QUAT", "VERTEX_SE2", "EDGE_SE2"
FIX = "FIX"

# The ids, the numbers of the pose, and those of the information matrix, which a file may leave out.
_SHAPES = {VERTEX: (1, 7, 0), EDGE: (2, 7, 21), PLANAR_VERTEX: (1, 3, 0), PLANAR_EDGE: (2, 3, 6)}
_TORO = {"EDGE", "EDGE2", "EDGE3", "VERTEX", "VERTEX2", "VERTEX3"}
_IMAGE_POINT = re.compile("EDGE.*(PROJECT|XYZ2UV|PSI2UV)")
_NOT_BETWEEN_POSES = re.compile(
    "EDGE.*(XY|PRIOR|POINT|LANDMARK|BEARING|RANGE|DIST|PLANE|LINE|SEGMENT|GPS|GRAVITY|PROJECT|DEPTH|DISPARITY|UV)"
)
_TAG = re.compile("[A-Z][A-Z0-9:_-]*")
_MOST_KINDS = 1000  # of first words in one block


class Records(NamedTuple):
    """All records of one tag."""

    lines: Array  # (k,) in the file
    ids: Array  # (k, 1) or (k, 2)
    values: Array  # (k, the rest)


class Contents(NamedTuple):
    records: dict[str, Records]
    fixed: list[int]  # the ids in FIX lines
    skipped: Counter[str]  # lines by their tag


def parse_records(blocks: Iterable[Lines]) -> Contents:
    parts: dict[str, list[Records]] = {}
    fixed: list[int] = []
    skipped: Counter[str] = Counter()
    for block in blocks:
        tags = pc.ascii_upper(block.column(0)).view(pa.binary()).dictionary_encode()
        if len(tags.dictionary) > _MOST_KINDS:
            raise InputError(f"it is not a g2o file: from line {block.numbers[0]} on, few lines start with a tag")
        for code, word in enumerate(tags.dictionary.to_pylist()):
            tag, lines = word.decode(errors="replace"), block.where(np.from_dlpack(tags.indices) == code)
            if tag in _SHAPES:
                earlier = parts.setdefault(tag, [])
                earlier.append(_parse(tag, lines, earlier[0] if earlier else None))
            elif tag == FIX:
                for k in range(1, lines.counts.max()):
                    fixed += lines.where(lines.counts > k).ids(k).tolist()
            else:
                _check_skippable(tag, lines)
                skipped[tag if _TAG.fullmatch(lines.line(0)[0]) else "text"] += len(lines)
    records = {tag: Records(*map(np.concatenate, zip(*parts.pop(tag), strict=True))) for tag in list(parts)}
    return Contents(records, fixed, skipped)


def why_no_edges(contents: Contents) -> str:
    if images := [tag for tag in contents.skipped if _IMAGE_POINT.match(tag)]:
        return f"it is not a pose graph but a bundle-adjustment problem: its edges are image points ({images[0]})"
    counts = {tag: len(records.lines) for tag, records in contents.records.items()} | contents.skipped
    return f"it has no edges between poses ({EDGE} or {PLANAR_EDGE})" + f", only {listed(counts)}" * bool(counts)


def listed(counts: dict[str, int]) -> str:
    return ", ".join(f"{count:,} {tag}" for tag, count in list(counts.items())[:8]) + " lines"


def _parse(tag: str, lines: Lines, first: Records | None) -> Records:
    ids, pose, information = _SHAPES[tag]
    lines.check_counts(tag, *sorted({ids + pose, ids + pose + information}), skip=1)
    bare = lines.counts == 1 + ids + pose
    first_bare = bare[0] if first is None else first.values.shape[1] == pose
    if (bare != first_bare).any():
        line = (lines.numbers if first is None else first.lines)[0] if first_bare else lines.numbers[bare.argmax()]
        raise InputError(f"line {line}: {tag} has no information matrix, though others do: the line is cut short")
    records = Records(lines.numbers, np.column_stack([lines.ids(1 + k) for k in range(ids)]), lines.floats(1 + ids))
    if tag == EDGE:  # a vertex is only a guess, and programs leave zeros in those that they have not set
        q = records.values[:, 3:7]
        lines.refuse(np.einsum("ek,ek->e", q, q) < 1e-12, "the quaternion is zero, and so no rotation")
    return records


def _check_skippable(tag: str, lines: Lines) -> None:
    """Passing over a line must never lose a measurement between two poses."""
    word = shown(lines.line(0)[0])
    if any(known.startswith(tag) for known in _SHAPES) and lines.counts[0] == 1:
        raise lines.error(0, f"{word} is the start of a record: the line is cut short")
    if tag in _TORO:
        raise lines.error(0, f"{word} is a record of TORO's format, not of g2o's, whose numbers have another order")
    if _NOT_BETWEEN_POSES.match(tag) and _TAG.fullmatch(tag):
        return
    if re.search("[,;]", tag) and tag.startswith(tuple(_SHAPES)):
        raise lines.error(0, f"{word} must have spaces between its numbers")
    if re.match(r"[-+.]?\d", tag):
        raise lines.error(0, f"it starts with {word} and not with a tag: a line is broken in two, or this is not g2o")
    for row in range(len(lines)):
        words = lines.line(row)
        is_record = len(words) > 2 and words[1].isdigit() and words[2].isdigit() and len(words) in (10, 12, 31)
        holds_record = "EDGE_SE" in "".join(words).upper() and words[-1][-1].isdigit()
        if tag.startswith("EDGE_") or holds_record or (is_record and not tag.startswith(("VERTEX", "PARAM"))):
            raise lines.error(row, f"{word} is not a record that can be read; edges must be {EDGE} or {PLANAR_EDGE}")
