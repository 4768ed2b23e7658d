"""The benchmark's splits as a PyTorch Geometric dataset that holds nothing in memory."""

from collections.abc import Callable, Sequence

import torch
from torch_geometric.data import Data, Dataset

from baselines.evaluation.predictions import LABELS
from vgb_core import InputError, ViewGraph
from vgb_core.compiled import thread_limit
from vgb_core.io.folder import match_splits
from vgb_torch.data import checked_extras, needed_arrays, to_data
from viewgraphbench import Folder, GeneratorConfig, open_splits


class ViewGraphDataset(Dataset):
    """`to_data` of each graph, read from the folder `root` or, without one, simulated when it is asked for.

    `split` is a name such as `train`, `val` or `bench_noise`, a pattern such as `bench_*`, or a list of those.
    `config` is the configuration to simulate: `full`, unless another name or a file is given.
    """

    def __init__(
        self,
        root: Folder | None = None,
        split: str | Sequence[str] = "train",
        transform: Callable[[Data], Data] | None = None,
        *,
        config: GeneratorConfig | None = None,
        extras: str | Sequence[str] = (),
    ) -> None:
        super().__init__(None if root is None else str(root), transform)
        if not split:  # which would match all, and mix test graphs into training
            raise InputError(f"split must be a name, a pattern or a list of those, not {split!r}")
        self.extras = checked_extras(extras)
        splits = open_splits(root, config)
        self.splits = match_splits(splits, split)
        self._graphs = [(splits[name], k) for name in self.splits for k in range(len(splits[name]))]

    def len(self) -> int:
        return len(self._graphs)

    def get(self, idx: int) -> Data:
        split, index = self._graphs[idx]
        with thread_limit(torch.get_num_threads()):  # which is 1 in a DataLoader's worker
            graph = split.graph(index, needed_arrays(self.extras))
            try:
                return to_data(graph, extras=self.extras)
            except InputError as error:
                raise InputError(f"{graph.meta['graph_id']}: {error}") from error

    def graph(self, idx: int) -> ViewGraph:
        """The whole graph behind `self[idx]`, with its truth and metadata."""
        split, index = self._graphs[self.indices()[idx]]
        return split.graph(index)

    @property
    def num_classes(self) -> int:
        """The columns of `y`. PyG would load every graph to count them."""
        return len(LABELS)
