"""Trees of groups with attributes and arrays, in HDF5 files."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from vgb_core.arrays import Array
from vgb_core.errors import InputError
from vgb_core.extras import import_extra
from vgb_core.io.atomic import atomic_path


@dataclass
class Group:
    attrs: dict[str, Any] = field(default_factory=dict)
    arrays: dict[str, Array] = field(default_factory=dict)
    children: Iterable[tuple[str, "Group"]] = ()  # by name; a generator keeps only one of them in memory


@contextmanager
def reading(path: Path) -> Iterator[Any]:
    """The open file. What its damage raises inside the block becomes an `InputError`."""
    h5py = import_extra("h5py", "pnp")
    if not path.is_file():
        raise InputError(f"{path}: is missing")
    try:
        with h5py.File(path, "r") as file:
            yield file
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    except (OSError, KeyError, RuntimeError, ValueError, TypeError, IndexError) as error:
        if "truncated file" in str(error):
            raise InputError(f"{path}: is cut short; download it again, or rerun the command that made it") from error
        raise InputError(f"{path}: is damaged, or no HDF5 file of this layout ({error})") from error


def read_group(group: Any, arrays: Iterable[str], attrs: Iterable[str]) -> Group:
    """The named arrays and attributes of an h5py group, without its children."""
    stored = group.attrs
    try:
        return Group({name: _plain(stored[name]) for name in attrs}, {name: group[name][()] for name in arrays})
    except KeyError as error:
        raise InputError(f"{group.name} is incomplete: {error.args[0]}") from error


def _plain(value: Any) -> Any:
    value = value.item() if isinstance(value, np.generic) else value
    return value.decode() if isinstance(value, bytes) else value


def write_tree(path: Path, root: Group) -> None:
    """Whole or not at all, and with no time stamp: the same tree gives the same bytes."""
    h5py = import_extra("h5py", "pnp")
    with atomic_path(path) as partial, h5py.File(partial, "w", libver=("v108", "v108")) as file:
        _Writer(h5py).write(file.id, root)


class _Writer:
    """On h5py's low-level calls, which are four times faster for small groups. A dataset has 300,000 of them."""

    def __init__(self, h5py: Any) -> None:
        self.h5py = h5py
        self.for_groups, self.for_arrays = map(h5py.h5p.create, (h5py.h5p.GROUP_CREATE, h5py.h5p.DATASET_CREATE))
        self.for_groups.set_obj_track_times(False)
        self.for_arrays.set_obj_track_times(False)
        self.text, self.scalar = h5py.string_dtype(), h5py.h5s.create(h5py.h5s.SCALAR)
        self.types = cache(lambda dtype: (h5py.h5t.py_create(dtype, logical=True), h5py.h5t.py_create(dtype)))

    def write(self, place: Any, group: Group) -> None:
        h5py = self.h5py
        for name, value in group.attrs.items():
            value = np.array(value, self.text if isinstance(value, str) else None)
            stored, held = self.types(value.dtype)
            h5py.h5a.create(place, name.encode(), stored, self.scalar).write(value, held)
        for name, array in group.arrays.items():
            (stored, held), shape = self.types(array.dtype), h5py.h5s.create_simple(array.shape)
            dataset = h5py.h5d.create(place, name.encode(), stored, shape, self.for_arrays)
            dataset.write(h5py.h5s.ALL, h5py.h5s.ALL, np.ascontiguousarray(array), held)
        for name, child in group.children:
            self.write(h5py.h5g.create(place, name.encode(), gcpl=self.for_groups), child)
