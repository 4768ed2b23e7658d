"""pycolmap's global mapper on `$VGB_REAL_DATA/colmap/castle-P19.db`, before and after `vgb filter`.

Errors are against the surveyed poses, as median / mean: rotations in degrees, and positions in metres.
"""

import os
import shutil
import subprocess
import sys
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from baselines.evaluation import Evaluator
from timing.harness import print_header, print_row, seconds
from vgb_core import Poses, read_graph


def run() -> None:
    if "VGB_REAL_DATA" not in os.environ:
        print("Skipped: VGB_REAL_DATA does not name a folder of real data.")
        return
    from vgb_core.io.colmap.library import pycolmap, quiet

    source, survey = (
        Path(os.environ["VGB_REAL_DATA"], name) for name in ("colmap/castle-P19.db", "graphs/castle-P19.npz")
    )
    truth, options = read_graph(source, reference=survey), pycolmap.GlobalPipelineOptions(num_threads=1, random_seed=0)
    print_header("filter", "pairs", "rotation F1", "images", "points", "pixels", "rotation", "position", "mapper, s")
    for method in ("none", "robust", "gnn"):
        with TemporaryDirectory() as folder, quiet():
            database, sparse, f1 = Path(folder, "copy.db"), Path(folder, "sparse"), ""
            if method == "none":
                shutil.copyfile(source, database)
            else:
                words = ["filter", source, "--out", database, "--method", method, "--reference", survey]
                done = subprocess.run(
                    [sys.executable, "-m", "vgb_cli", *map(str, words)], check=True, capture_output=True
                )
                f1 = done.stdout.decode().partition("wrong rotations")[2].splitlines()[0].split()[-1]
            time = seconds(partial(pycolmap.global_mapping, database, folder, sparse, options))
            model, mapped = pycolmap.Reconstruction(sparse / "0"), read_graph(database, reference=sparse)
        poses = Poses(mapped.R_wc, mapped.centers)
        errors = Evaluator("rotation").evaluate(truth, poses) | Evaluator("translation").evaluate(truth, poses)
        cells = ["{rot_median_deg:.3f} / {rot_mean_deg:.3f}", "{pos_median_m:.3f} / {pos_mean_m:.3f}"]
        sizes = model.num_reg_images(), model.num_points3D(), model.compute_mean_reprojection_error()
        print_row(method, mapped.n_edges, f1, *sizes, *(cell.format_map(errors) for cell in cells), time)
