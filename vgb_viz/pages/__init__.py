"""Pages that work offline: `folder_report`, `graph_report` and `pairs`, which `render` fills in from `templates`.

A folder's graphs come off its `shelf`; the `worst` get 3-D `views`; `output` guards the files.
"""
