"""The configuration of a PnP dataset. Its defaults are those of `configs/full.yaml`."""

from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from vgb_core.errors import unknown_name
from vgb_core.geometry.lenses import COEFFICIENTS
from vgb_core.settings import AnyCase, Ordered, Settings, Share, fold_case
from vgb_gen.dataset.design.config import Dataset
from vgb_gen.dataset.design.files import read_config, read_yaml
from vgb_gen.pnp.scenes import SCENE_TYPES

SHIPPED = {name: Path(__file__).with_name("configs") / f"{name}.yaml" for name in ("smoke", "full")}
SPLITS = ("train", "val", "test")
MAX_SAMPLES = 5_000_000  # the manifest is held in memory


def _table_of(kind: str, names: tuple[str, ...]) -> BeforeValidator:
    """Every name, in this order, and 0 for those that are left out."""

    def complete(table: Any) -> Any:
        if not isinstance(table, Mapping):
            return table
        table = {fold_case(name): value for name, value in table.items()}
        if unknown := [name for name in table if name not in names]:
            raise ValueError(unknown_name(kind, unknown[0], names))
        if not any(table.values()):
            raise ValueError("at least one must be above 0")
        return dict.fromkeys(names, 0) | table

    return BeforeValidator(complete)


def _sum_to_one(shares: dict[str, float]) -> dict[str, float]:
    if abs(sum(shares.values()) - 1) > 1e-6:
        raise ValueError(f"the shares sum to {sum(shares.values()):g}, not to 1")
    return shares


Shares = Annotated[dict[str, Share], AfterValidator(_sum_to_one)]
Count = Annotated[int, Field(ge=1, le=1000)]
Points = Annotated[int, Field(ge=20, le=100_000)]
Metres = Annotated[float, Field(ge=1e-3, le=1e4)]
Pixels = Annotated[int, Field(ge=64, le=20_000)]
Degrees = Annotated[float, Field(ge=1, le=150)]
FisheyeDegrees = Annotated[float, Field(ge=1, le=178)]


class Scenes(Settings):
    counts: Annotated[dict[str, Annotated[int, Field(ge=0, le=20_000)]], _table_of("scene type", SCENE_TYPES)]
    n_points: Annotated[tuple[Points, Points], Ordered]
    size: Annotated[tuple[Metres, Metres], Ordered]
    per_file: Count


class FieldsOfView(Settings):
    narrow: Annotated[tuple[Degrees, Degrees], Ordered]
    normal: Annotated[tuple[Degrees, Degrees], Ordered]
    wide: Annotated[tuple[Degrees, Degrees], Ordered]
    fisheye: Annotated[tuple[FisheyeDegrees, FisheyeDegrees], Ordered]


class Cameras(Settings):
    per_scene: Count
    poses: Count
    models: Annotated[Shares, _table_of("camera model", tuple(COEFFICIENTS))]
    hfov_deg: FieldsOfView
    resolutions: Annotated[list[tuple[Pixels, Pixels]], Field(min_length=1)]
    skew_probability: Share
    max_skew: Annotated[float, Field(ge=0, le=10)]


class Condition(Settings):
    noise_sigma: Annotated[float, Field(ge=0, le=100)] = 0.0
    quantize: bool = False
    outlier_ratio: Annotated[float, Field(ge=0, lt=1)] = 0.0
    outlier_type: Annotated[Literal["uniform", "swap", "mixed"], AnyCase] = "uniform"

    @property
    def name(self) -> str:
        return f"s{self.noise_sigma:.2f}_q{self.quantize:d}_o{self.outlier_ratio:.2f}_{self.outlier_type}"


class PnPConfig(Settings):
    dataset: Dataset
    splits: Annotated[Shares, _table_of("split", SPLITS)]
    scenes: Scenes
    cameras: Cameras
    conditions: Annotated[list[Condition], Field(min_length=1, max_length=1000)]

    @model_validator(mode="after")
    def _is_buildable(self) -> Self:
        names = [condition.name for condition in self.conditions]
        if twice := [name for name in names if names.count(name) > 1]:
            raise ValueError(f"conditions: two are called {twice[0]}; they must differ within two decimals")
        if (total := sum(self.scenes.counts.values()) * self.samples_per_scene) > MAX_SAMPLES:
            raise ValueError(f"this makes {total:,} samples, and a dataset may have {MAX_SAMPLES:,}")
        return self

    @property
    def samples_per_scene(self) -> int:
        return self.cameras.per_scene * self.cameras.poses * len(self.conditions)


def load_config(source: PnPConfig | Mapping[str, Any] | str | PathLike[str]) -> PnPConfig:
    """From `smoke` or `full`, the path of a YAML file, or a mapping with the same keys."""
    if isinstance(source, PnPConfig):
        return source
    return _parse(source) if isinstance(source, Mapping) else read_config(source, _parse, SHIPPED)


def _parse(data: Any) -> PnPConfig:
    return PnPConfig.parse(_over(read_yaml(SHIPPED["full"]), data))


def _over(default: Any, given: Any, key: str = "") -> Any:
    """Sections are filled in from the defaults. A table of shares or counts is replaced whole, as a list is."""
    if given is None:
        return default
    if not (isinstance(default, dict) and isinstance(given, Mapping)) or key in ("splits", "counts", "models"):
        return given
    named = set(map(fold_case, given))
    kept = {name: value for name, value in default.items() if name not in named}
    return kept | {name: _over(default.get(fold_case(name)), value, fold_case(name)) for name, value in given.items()}
