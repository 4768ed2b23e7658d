"""Charts of numbers: a dataset's `overview`, the `rankings` of `results`, PnP's `breakdown`, and `training`."""
