from pathlib import Path


def stats(
    *,
    data: Path = Path("ViewGraphBench"),
    out: Path | None = None,
    splits: list[str] | None = None,
    workers: int | None = None,
) -> None:
    """Write the statistics of each graph and split, and print the table of splits.

    Args:
        data: The dataset folder.
        out: The folder for the tables. The default is `stats` in the dataset, where `load_dataset` finds them.
        splits: Only the splits that match these names or shell-style patterns.
        workers: Worker processes. The default is as many cores as the folder's size is worth.
    """
    from vgb_gen.dataset.stats import write_stats

    print(write_stats(data, out, splits=splits, workers=workers), end="")
