"""A PnP dataset for PyTorch, read a sample at a time."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence
from torch.utils.data import Dataset

from vgb_core import read_pnp_manifest, read_pnp_sample


class PnPDataset(Dataset[dict[str, Tensor]]):
    """The correspondences of each sample of a split, with their outlier mask and the true pose.

    `rays` are the pixels undistorted to unit vectors, and 0 where the lens brings no ray. Row k of `manifest`
    describes item k; assign a part of it to keep only some conditions. No file stays open, so workers are safe.
    """

    def __init__(
        self, root: str | PathLike[str], split: str | Sequence[str] = "train", *, dtype: torch.dtype = torch.float32
    ) -> None:
        self.root, self.dtype = Path(root).absolute(), dtype
        self.manifest = read_pnp_manifest(root, split or [])  # None would mix test scenes into training

    def __len__(self) -> int:
        return len(self.manifest)

    def __getitem__(self, index: int) -> dict[str, Tensor]:
        sample = read_pnp_sample(self.root, self.manifest.iloc[int(index)])
        rays = np.nan_to_num(sample.camera.rays(sample.points_2d))
        arrays = {"points_2d": sample.points_2d, "points_3d": sample.points_3d, "rays": rays}
        arrays |= {"K": sample.K, "pose_Rt": sample.pose_Rt}
        tensors = {name: torch.as_tensor(values, dtype=self.dtype) for name, values in arrays.items()}
        return tensors | {"outlier_mask": torch.as_tensor(sample.outlier_mask)}

    @staticmethod
    def collate(items: Sequence[dict[str, Tensor]]) -> dict[str, Tensor]:
        """For a `DataLoader`: padded with zeros to the longest, where `valid` is False."""
        items = [item | {"valid": torch.ones_like(item["outlier_mask"])} for item in items]
        return {name: pad_sequence([item[name] for item in items], batch_first=True) for name in items[0]}
