"""Phrases that messages, tables and figures share."""


def count_of(count: float, noun: str) -> str:
    return f"{count:,.0f} {noun}{'' if count == 1 else 's'}"
