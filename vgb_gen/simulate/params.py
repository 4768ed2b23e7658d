"""The parameters of one graph, with their defaults and limits."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from vgb_core.errors import unknown_name
from vgb_core.settings import AnyCase, Settings, Share, fold_case
from vgb_gen.simulate.options import CAMERA_OPTIONS, SCENE_OPTIONS, CameraOptions, FovRange, TurnRange

MAX_CAMERAS = 1_000_000
MAX_POINTS = 200_000_000
MAX_VISIBLE = 65_535  # scores of camera pairs are 16-bit

SCENES_OF = {  # the first is the default
    "orbit": ("object", "plaza"),
    "dome": ("object", "plaza"),
    "corridor": ("corridor", "urban"),
    "lawnmower": ("terrain", "urban"),
    "crowd": ("plaza", "facade", "object"),
    "walk": ("room",),
    "manhattan": ("urban",),
}
FAMILIES = tuple(SCENES_OF)


def _known_family(name: str) -> str:
    if name not in FAMILIES:
        raise ValueError(unknown_name("family", name, FAMILIES))
    return name


def _gaussian_or_usable(df: float) -> float:
    if 0 < df < 0.5:
        raise ValueError(f"should be 0 (normal noise) or at least 0.5, not {df}")
    return df


def _flaw(default: Any, **limits: Any) -> Any:
    """A parameter that the metadata leaves out at its default, so a graph without flaws does not mention them."""
    return Field(default, exclude_if=lambda value: value == default, **limits)


Positive = Annotated[float, Field(gt=0, le=1e9)]
Pixels = Annotated[int, Field(ge=16, le=100_000)]
Options = Annotated[dict[str, Any], BeforeValidator(lambda value: {} if value is None else value)]


class GraphParams(Settings):
    family: Annotated[str, AnyCase, AfterValidator(_known_family)] = "orbit"
    scene: Annotated[str, AnyCase] = ""
    n_nodes: int = Field(200, ge=3, le=MAX_CAMERAS)
    n_points: int | None = Field(None, ge=100, le=MAX_POINTS)
    scene_params: Options = Field(default_factory=dict)
    camera_params: Options = Field(default_factory=dict)
    image_size: tuple[Pixels, Pixels] = (1600, 1200)
    hfov_deg: FovRange | None = None

    detection_prob: float = Field(0.8, gt=0, le=1)
    max_depth_factor: Positive = 6.0
    max_depth_abs: Positive = 400.0
    max_incidence_deg: float = Field(80.0, gt=0, le=180)
    zbuffer_tol: float = Field(0.08, ge=0, le=1e9)
    max_visible_per_camera: int = Field(3000, ge=8, le=MAX_VISIBLE)

    retrieval_k: int = Field(20, ge=1, le=10_000)
    min_matches: int = Field(20, ge=1, le=MAX_VISIBLE)
    p_match_max: float = Field(0.7, gt=0, le=1)
    theta0_deg: Positive = 40.0
    s0: Positive = 0.7
    symmetry_confusability: Share = 0.0
    hypothesis_sharpness: float = Field(4.0, ge=0, le=1000)
    cand_sym_k: int = Field(4, ge=0, le=1000)

    noise_model: Annotated[Literal["analytic", "twoview"], AnyCase] = "analytic"
    pixel_noise: float = Field(1.0, ge=0, le=1000)
    heavy_tail_df: Annotated[float, Field(ge=0, le=1e6), AfterValidator(_gaussian_or_usable)] = 0.0
    scale_noise: float = Field(0.05, ge=0, le=3)

    outlier_ratio: Share = 0.1
    outlier_mode: Annotated[Literal["mixed", "rotation", "translation", "both"], AnyCase] = "mixed"
    outlier_weighting: Annotated[Literal["inverse_matches", "uniform"], AnyCase] = "inverse_matches"
    gross_rot_deg: Positive = 10.0
    gross_dir_deg: Positive = 20.0

    focal_error: float = _flaw(0.0, ge=0, le=1)
    near_miss_ratio: Share = _flaw(0.0)
    near_miss_deg: TurnRange = _flaw((5.0, 60.0))
    partly_wrong_ratio: Share = _flaw(0.0)
    wrong_pair_ratio: float = _flaw(0.0, ge=0, le=10)
    sigma_bias: float = _flaw(1.0, ge=1e-3, le=1e3)
    sigma_spread: float = _flaw(0.0, ge=0, le=5)

    store_points: bool = True
    max_points_stored: int = Field(20_000, ge=1, le=MAX_POINTS)
    store_observations: bool = True
    store_observations_max_nodes: int = Field(2000, ge=0, le=MAX_CAMERAS)
    max_observations_per_camera: int = Field(300, ge=1, le=MAX_VISIBLE)

    @property
    def scene_options(self) -> Any:
        return SCENE_OPTIONS[self.scene].parse(self.scene_params, "scene_params")

    @property
    def camera_options(self) -> CameraOptions:
        options = CAMERA_OPTIONS[self.family].parse(self.camera_params, "camera_params")
        return options if self.hfov_deg is None else options.model_copy(update={"hfov_deg": self.hfov_deg})

    @property
    def stores_observations(self) -> bool:
        return self.store_points and self.store_observations and self.n_nodes <= self.store_observations_max_nodes

    @model_validator(mode="before")
    @classmethod
    def _default_scene(cls, data: Any) -> Any:
        if data is not None and not isinstance(data, Mapping):
            return data
        given = {fold_case(key): value for key, value in (data or {}).items()}
        if given.get("scene"):
            return data
        scene = SCENES_OF.get(str(fold_case(given.get("family", "orbit"))), [""])[0]
        return {key: value for key, value in (data or {}).items() if fold_case(key) != "scene"} | {"scene": scene}

    @model_validator(mode="after")
    def _options_fit(self) -> Self:
        if self.scene not in SCENE_OPTIONS:
            raise ValueError(unknown_name("scene", self.scene, SCENES_OF[self.family]))
        if self.scene not in SCENES_OF[self.family]:
            scenes = ", ".join(SCENES_OF[self.family])
            raise ValueError(f"family {self.family!r} does not fit scene {self.scene!r}; its scenes are {scenes}")
        # Keep the given options in their checked form, so that `Periodic: "yes"` is stored as `periodic: true`.
        for given, options in (
            (self.scene_params, self.scene_options),
            (self.camera_params, CAMERA_OPTIONS[self.family].parse(self.camera_params, "camera_params")),
        ):
            given.clear()
            given.update(options.model_dump(mode="json", exclude_unset=True))
        return self
