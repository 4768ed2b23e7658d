"""The PnP dataset. A `config` gives `scenes`, `cameras`, `poses` and `conditions`, which make the `parts` of a folder.

`build` writes those and their `catalog`, and `validate` runs the `checks` on a folder.
"""
