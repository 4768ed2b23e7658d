import sys
from pathlib import Path


def clean(*, data: Path = Path("ViewGraphBench"), dry_run: bool = False) -> None:
    """Remove what interrupted commands left in a dataset folder, and list it. Graphs and your own files stay.

    Args:
        data: The dataset folder.
        dry_run: Only list the files.
    """
    from vgb_gen.dataset.clean import clean_dataset

    leftovers = clean_dataset(data, dry_run=dry_run)
    for path in leftovers:
        print(path)
    print(f"{len(leftovers)} files {'to remove' if dry_run else 'removed'}", file=sys.stderr)
