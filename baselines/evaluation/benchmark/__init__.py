"""The benchmark: choose samples and methods, run each method on each sample in a worker, and rank the results.

- What is run: a `suite`, such as `view_graphs`, and its `samples`, such as `graphs`.
- By what: `methods` names `calls`, `learned` filters and `programs`; `exchange` and `inputs` make their files.
- How: the `runner` hands out each `trial` under a `clock`, and keeps it in a `cache` that knows `versions`.
- What comes of it: a `report`, with a `leaderboard` to `render` with `privacy`, and `exhibits` for figures.
"""
