"""Landmarks and registration on rendered 6048 x 4032 pairs, through the lens of `$VGB_REAL_DATA/eth3d` if it is set.

Landmarks are timed from the scene's folder, with the check of both images. Errors are in pixels.
"""

import os
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from pkgutil import resolve_name

import numpy as np
from rendered_scene import Lens, Room

from baselines.registration import METHODS
from baselines.registration.scoring import score
from timing.harness import in_new_process, print_header, print_row
from vgb_core.io.images import read_image
from vgb_gen.pairs.landmarks import make_pair


def run() -> None:
    real = os.environ.get("VGB_REAL_DATA")
    lens = Lens.read(Path(real) / "eth3d/delivery_area-cameras.txt") if real else Lens()
    print_header("cameras apart (m)", "landmarks", "seconds", "GB", "worst landmark", "hidden ones kept", *METHODS)
    for seed, step in enumerate((0.5, 1.0, 1.5)):
        with tempfile.TemporaryDirectory() as folder:
            room = Room(lens, 2, step, seed)
            scene = room.write(Path(folder))
            cost, pair = in_new_process(partial(_landmarks, scene), 1), make_pair(scene)
            exact, _, hidden = room.observe(0, room.points(1, pair.fixed_xy))
            images = read_image(pair.fixed), read_image(pair.moving)
            errors = [score(pair, resolve_name(target)(*images))["tre_px"] for target in METHODS.values()]
            print_row(step, len(exact), *cost, np.hypot(*(exact - pair.moving_xy).T).max(), hidden.sum(), *errors)


def _landmarks(scene: Path) -> Callable[[], object]:
    return lambda: make_pair(scene)
