"""Configurations, and the graphs that they stand for. Nothing here touches a dataset folder."""

from vgb_gen.dataset.design.config import Config, load_config
from vgb_gen.dataset.design.plans import GraphPlan, SplitPlan

__all__ = ["Config", "GraphPlan", "SplitPlan", "load_config"]
