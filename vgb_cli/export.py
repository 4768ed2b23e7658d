from pathlib import Path


def export(
    *,
    out: Path,
    data: Path = Path("ViewGraphBench"),
    splits: list[str] | None = None,
    g2o: list[str] | None = None,
    no_g2o: bool = False,
    copy: bool = False,
    repo_id: str | None = None,
    workers: int | None = None,
) -> None:
    """Assemble a folder in the Hub's layout, which `load_dataset` reads. It also takes folders made by `vgf`.

    Args:
        out: A new or empty folder, or an earlier export.
        data: The dataset folder.
        splits: Only the splits that match these names or shell-style patterns, as for a partial download.
        g2o: The splits whose .g2o files go along, as names or shell-style patterns. The default is all but `train`.
        no_g2o: Leave all .g2o files out.
        copy: Copy the large files, where they would be hard links.
        repo_id: The dataset's name on the Hub, as owner/name, for the card's examples.
        workers: Worker processes. The default is as many cores as the folder's size is worth.
    """
    from vgb_core.errors import InputError
    from vgb_gen.dataset.publish.export import export_dataset

    if g2o and no_g2o:
        raise InputError("give either --g2o or --no-g2o, not both")
    count = export_dataset(data, out, splits=splits, g2o=g2o or not no_g2o, copy=copy, repo_id=repo_id, workers=workers)
    print(f"{out}: {count} graphs exported")
