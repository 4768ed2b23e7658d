"""Checking a folder: each graph's `arrays`, its `g2o` file, its other `copies`, and the `folder` as a whole."""

from vgb_gen.dataset.validate.folder import Validation, validate_dataset

__all__ = ["Validation", "validate_dataset"]
