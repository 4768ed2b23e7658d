"""The PnP solvers on 600 samples of the test split of `full`, as `vgb pnp benchmark --limit 600` runs them.

Times are medians on one thread, over the samples on which a solver gave a pose.
"""

from pathlib import Path
from tempfile import TemporaryDirectory

from baselines.pnp.benchmark.suite import run_pnp_benchmark
from timing.harness import print_header, print_row
from vgb_gen.pnp.build import build_pnp_dataset


def run() -> None:
    with TemporaryDirectory() as temporary:
        build_pnp_dataset("full", Path(temporary, "data"), splits="test")
        results = run_pnp_benchmark(Path(temporary, "data"), tasks=["pnp"], limit=600).results
    print_header("method", "success, %", "at 80 % outliers", "at 95 %", "ms", "ms at 95 %")
    for method, rows in results.groupby("method", sort=False):
        hard, hardest = (rows[rows["outlier_ratio"] == ratio] for ratio in (0.8, 0.95))
        shares = (100 * float(part["success"].mean()) for part in (rows, hard, hardest))
        print_row(method, *shares, *(1000 * float(part["seconds"].astype(float).median()) for part in (rows, hardest)))
