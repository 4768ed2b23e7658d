"""A dataset folder, from first to last: `design`, `build`, `validate`, `stats`, `publish`. `layout` names its files."""
