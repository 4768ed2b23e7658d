import sys
from pathlib import Path


def validate(
    *,
    data: Path = Path("ViewGraphBench"),
    splits: list[str] | None = None,
    workers: int | None = None,
    no_hash: bool = False,
) -> int:
    """Check a dataset folder or a partial download. Prints a line for each problem, and then exits with 1.

    Args:
        data: The dataset folder.
        splits: Only the splits that match these names or shell-style patterns.
        workers: Worker processes. The default is as many cores as the folder's size is worth.
        no_hash: Skip the checksums.
    """
    from vgb_gen.dataset.validate import validate_dataset

    result = validate_dataset(data, splits=splits, workers=workers, checksums=not no_hash)
    return report_problems(f"{result.n_graphs} graphs", result.problems, result.notes)


def report_problems(checked: str, problems: list[str], notes: list[str]) -> int:
    for note in notes:
        print(f"note: {note}", file=sys.stderr)
    for problem in problems:
        print(problem)
    print(f"{checked} checked; problems: {len(problems) or 'none'}")
    return 1 if problems else 0
