from pathlib import Path


def card(*, data: Path = Path("ViewGraphBench"), out: Path | None = None, repo_id: str | None = None) -> None:
    """Write a folder's dataset card and licence, with its leaderboard and figures if it has them.

    Args:
        data: The dataset folder.
        out: Write the card to this file, and not to the folder's README.md.
        repo_id: The dataset's name on the Hub, as owner/name, for the card's examples.
    """
    from vgb_gen.dataset.publish.card import write_card

    print(write_card(data, repo_id, out))
