"""Finding the scenes in a folder, and their parts."""

from collections.abc import Sequence
from pathlib import Path

from vgb_core.errors import InputError, unknown_name

CALIBRATIONS = ("dslr_calibration_jpg", "dslr_calibration_undistorted")  # the first that exists counts
IMAGES = "images"
DEPTH = "ground_truth_depth"
DISTORTED, UNDISTORTED = "dslr_images", "dslr_images_undistorted"  # in the folders of images and of depth

TEST, TUNING, EXCLUDED, OTHER = GROUPS = ("test", "tuning", "excluded", "other")
SCENES = {
    TEST: (
        "courtyard",
        "delivery_area",
        "electro",
        "kicker",
        "meadow",
        "office",
        "playground",
        "relief",
        "terrace",
        "terrains",
    ),
    TUNING: ("facade",),
    EXCLUDED: ("pipes", "relief_2"),  # the same places as other scenes
}


def group_of(scene: str) -> str:
    return next((group for group, names in SCENES.items() if scene.lower() in names), OTHER)


def is_scene(folder: Path) -> bool:
    """Whether the folder has any part that only such a scene has."""
    return any((folder / part).is_dir() for part in (*CALIBRATIONS, DEPTH))


def find_scenes(data: Path, names: Sequence[str] = (), include_excluded: bool = False) -> tuple[list[Path], list[str]]:
    """The folders to score, by group and name, and the excluded scenes that were passed over.

    `data` holds the scenes, or is one. To name a scene, there or in `names`, is to ask for it.
    """
    if not data.is_dir():
        raise InputError(f"{data} is not a folder; unpack ETH3D's archives into one, and name that")
    data = data.resolve()
    found = [data] if is_scene(data) else [folder for folder in data.iterdir() if _looks_like_scene(folder)]
    if not found:
        raise InputError(f"{data} holds no scene: a folder with {IMAGES}/, {CALIBRATIONS[0]}/ and {DEPTH}/ in it")
    found.sort(key=lambda folder: (GROUPS.index(group_of(folder.name)), folder.name))
    for name in names:
        if not any(folder.name.lower() == name.lower() for folder in found):
            raise InputError(unknown_name("scene", name, [folder.name for folder in found]))
    if names:
        return [folder for folder in found if folder.name.lower() in map(str.lower, names)], []
    excluded = [folder.name for folder in found if group_of(folder.name) == EXCLUDED]
    if include_excluded or found == [data]:
        return found, []
    if len(excluded) == len(found):
        raise InputError(f"the benchmark excludes all scenes of {data} ({', '.join(excluded)}); add --include-excluded")
    return [folder for folder in found if folder.name not in excluded], excluded


def calibration_folder(scene: Path) -> Path:
    for name in CALIBRATIONS:
        if (scene / name).is_dir():
            return scene / name
    raise InputError(f"there is no calibration folder {CALIBRATIONS[0]}; unpack {scene.name}_dslr_jpg.7z")


def check_depth_folder(scene: Path) -> None:
    """ETH3D's archives of images and of depth come apart, and only some fit together."""
    if not (scene / DEPTH).is_dir():
        raise InputError(f"there is no depth folder {DEPTH}; unpack {scene.name}_dslr_depth.7z too")
    images, depth = (
        {kind for kind in (DISTORTED, UNDISTORTED) if (scene / part / kind).is_dir()} for part in (IMAGES, DEPTH)
    )
    if depth == {DISTORTED} and (images == {UNDISTORTED} or calibration_folder(scene).name == CALIBRATIONS[1]):
        raise InputError(
            "the images or their calibration are undistorted, but the depth maps belong to the distorted images; "
            f"unpack {scene.name}_dslr_jpg.7z too"
        )


def _looks_like_scene(folder: Path) -> bool:
    """A scene that lacks most of its parts counts, so that the table can say what is wrong with it."""
    return folder.is_dir() and (is_scene(folder) or (folder / IMAGES).is_dir() or group_of(folder.name) != OTHER)
