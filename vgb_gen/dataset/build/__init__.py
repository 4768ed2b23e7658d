"""Building a folder: `survey` it, list the `work`, `run` its `tasks` under a `journal`, write the `catalog`."""

from vgb_gen.dataset.build.run import BuildReport, build_dataset

__all__ = ["BuildReport", "build_dataset"]
