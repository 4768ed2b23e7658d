import shutil
from dataclasses import replace

import cv2
import numpy as np
import pycolmap
import pytest
from PIL import Image
from rendered_scene import Lens, Room, name_of

from vgb_core import InputError
from vgb_gen.pairs.landmarks import find_landmarks, make_pair
from vgb_gen.pairs.scenes import SCENES, find_scenes
from vgb_gen.pairs.views import View, choose_pair, read_views

WIDTH, HEIGHT = 144, 80  # cells of 9 x 5 pixels, so that each has a middle one
MIDDLES = np.stack(np.meshgrid(np.arange(4, WIDTH, 9), np.arange(2, HEIGHT, 5)), -1).reshape(-1, 2)


def wall(folder, name, depth=2.0, model="SIMPLE_PINHOLE", params=(100, 72, 40), turn=(0, 0, 0), shift=(0, 0, 0)):
    """A view whose depth map is given."""
    (folder / "ground_truth_depth").mkdir(exist_ok=True)
    np.broadcast_to(depth, (HEIGHT, WIDTH)).astype("<f4").tofile(folder / "ground_truth_depth" / name)
    camera = pycolmap.Camera(model=model, width=WIDTH, height=HEIGHT, params=params)
    pose = pycolmap.Rigid3d(pycolmap.Rotation3d(np.array(turn, float)), np.array(shift, float))
    return View(folder, name, camera, pose, frozenset())


@pytest.mark.parametrize("calibration", ["own", "real"])
def test_landmarks_are_exact_and_hidden_ones_are_dropped(calibration, request, tmp_path):
    lens = Lens()
    if calibration == "real":
        lens = Lens.read(request.getfixturevalue("real_data") / "eth3d/delivery_area-cameras.txt")
    room = Room(lens.shrunk(14), 2, step=1, seed=2)  # 432 x 288: cells of 27 x 18
    pair = make_pair(room.write(tmp_path, known_share=1))
    exact, _, hidden = room.observe(0, room.points(1, pair.fixed_xy))
    assert np.hypot(*(exact - pair.moving_xy).T).max() < 0.05 / 14
    assert not hidden.any()

    middles = np.stack(np.meshgrid(np.arange(13.0, 432, 27), np.arange(8.0, 288, 18)), -1).reshape(-1, 2)
    _, inside, hidden = room.observe(0, room.points(1, middles))
    assert (inside & hidden).sum() >= 5
    assert set(map(tuple, pair.fixed_xy)) <= set(map(tuple, middles[inside & ~hidden]))
    assert len(pair.fixed_xy) >= 0.98 * (inside & ~hidden).sum()


def test_the_first_pixels_centre_is_zero(tmp_path):
    """Turned by half a circle about a central principal point, a camera shows the first pixel in the last."""
    fixed_xy, moving_xy = find_landmarks(wall(tmp_path, "a"), wall(tmp_path, "b", turn=(0, 0, np.pi)))
    np.testing.assert_array_equal(fixed_xy, MIDDLES)
    np.testing.assert_allclose(moving_xy, (WIDTH - 1, HEIGHT - 1) - MIDDLES, atol=1e-9)


@pytest.mark.parametrize("model", [name for name in pycolmap.CameraModelId.__members__ if name != "INVALID"])
def test_any_camera_model_maps_a_view_onto_itself(model, tmp_path):
    params = pycolmap.Camera.create_from_model_name(1, model, 100, WIDTH, HEIGHT).params
    view = wall(tmp_path, "a", model=model, params=params)
    fixed_xy, moving_xy = find_landmarks(view, view)
    assert len(fixed_xy) == (128 if model == "EQUIRECTANGULAR" else 256)  # half of a panorama has no positive z
    np.testing.assert_allclose(moving_xy, fixed_xy, atol=1e-6)


@pytest.mark.parametrize(
    ("offset", "depth", "kept"),
    [((0, 0), 2.09, 1), ((0, 0), 2.11, 0), ((0, 0), 1.89, 0), ((2, 2), 2, 1), ((3, 0), 2, 1), ((3, 1), 2, 0)],
)
@pytest.mark.parametrize("unknown", [np.inf, np.nan, 0.0])
def test_the_moving_depth_must_be_near_and_agree(offset, depth, kept, unknown, tmp_path):
    fixed, moving = np.full((2, HEIGHT, WIDTH), unknown)
    fixed[20, 31], moving[20 + offset[1], 41 + offset[0]] = 2, depth
    _, moving_xy = find_landmarks(wall(tmp_path, "a", fixed), wall(tmp_path, "b", moving, shift=(0.201, 0, 0)))
    np.testing.assert_allclose(moving_xy, np.tile([41.05, 20], (kept, 1)))


def test_points_behind_the_camera_or_folded_in_by_its_lens_are_dropped(tmp_path):
    fixed = wall(tmp_path, "a", params=(20, 72, 40))
    assert not len(find_landmarks(fixed, wall(tmp_path, "b", turn=(0, np.pi, 0)))[0])
    fixed_xy, _ = find_landmarks(fixed, wall(tmp_path, "c", model="SIMPLE_RADIAL", params=(200, 72, 40, -0.2)))
    assert len(fixed_xy)
    assert np.abs(fixed_xy - (71.5, 39.5)).max() < 8


def test_the_pair_is_the_middle_image_and_its_best_partner(scene):
    views = read_views(scene)
    assert [view.name for view in views] == [name_of(k) for k in range(3)]
    points = [{1, 2, 3}, {1, 2, 9}, {7}, {1, 2, 3, 4}, {2, 3, 4}, set(range(4, 99))]
    views = [replace(views[0], name=str(k), point_ids=frozenset(ids)) for k, ids in enumerate(points)]
    assert [view.name for view in choose_pair(views)] == ["3", "0"]
    with pytest.raises(InputError, match="no image shares"):
        choose_pair(views[1:4])


def test_an_editors_copy_and_an_exif_rotation_change_nothing(scene, copy):
    for path in copy.rglob("*.txt"):
        path.write_text("# saved again\n" + path.read_text().replace(" ", "\t"), "utf-8-sig", newline="\r\n")
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.open(scene / "images" / name_of(1)).save(copy / "images" / name_of(1), exif=exif)
    np.testing.assert_array_equal(make_pair(copy).moving_xy, make_pair(scene).moving_xy)


def halve(path):
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])


def undistort_images(scene):
    (scene / "images/dslr_images").rename(scene / "images/dslr_images_undistorted")


def undistort(scene):
    undistort_images(scene)
    images = (scene / "dslr_calibration_jpg").rename(scene / "dslr_calibration_undistorted") / "images.txt"
    images.write_text(images.read_text().replace("dslr_images", "dslr_images_undistorted"))


IMAGE, DEPTH = f"images/{name_of(1)}", f"ground_truth_depth/{name_of(1)}"


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda s: shutil.rmtree(s / "ground_truth_depth"), "no depth folder .* kicker_dslr_depth.7z"),
        (lambda s: (s / DEPTH).unlink(), "no depth file .*DSC_0001"),
        (lambda s: halve(s / DEPTH), "DSC_0001.JPG has the wrong size: 338,688 bytes, where 504 x 336"),
        (lambda s: (np.fromfile(s / DEPTH, "f4") * 1000).tofile(s / DEPTH), "no landmark"),
        (lambda s: cv2.imwrite(s / IMAGE, np.zeros((30, 40))), "is 40 x 30 pixels, but .* 504 x 336"),
        (lambda s: halve(s / IMAGE), "DSC_0001.JPG is not an image, or is cut short"),
        (lambda s: (s / IMAGE).unlink(), "cannot read the image .*DSC_0001"),
        (undistort, "undistorted, but the depth maps belong to the distorted"),
        (undistort_images, "undistorted, but the depth maps belong to the distorted"),
        (lambda s: shutil.rmtree(s / "dslr_calibration_jpg"), "no calibration folder"),
        (lambda s: (s / "dslr_calibration_jpg/points3D.txt").unlink(), "lacks points3D.txt"),
        (lambda s: halve(s / "dslr_calibration_jpg/images.txt"), "not a valid COLMAP model"),
    ],
)
def test_damage_is_named(damage, message, copy):
    damage(copy)
    with pytest.raises(InputError, match=message):
        make_pair(copy)


def test_excluded_scenes_come_only_on_request(tmp_path):
    def names(*arguments):
        return [folder.name for folder in find_scenes(*arguments)[0]]

    with pytest.raises(InputError, match="holds no scene"):
        find_scenes(tmp_path)
    (tmp_path / "pipes/dslr_calibration_jpg").mkdir(parents=True)
    with pytest.raises(InputError, match="--include-excluded"):
        find_scenes(tmp_path)
    for name in ("relief_2", "facade", "attic/images", "notes", *SCENES["test"]):
        (tmp_path / name).mkdir(parents=True)
    assert len(SCENES["test"]) == 10
    assert names(tmp_path) == [*SCENES["test"], "facade", "attic"]
    assert names(tmp_path, (), True)[10:] == ["facade", "pipes", "relief_2", "attic"]
    assert names(tmp_path, ["Pipes"]) == names(tmp_path / "pipes") == ["pipes"]
    with pytest.raises(InputError, match="did you mean 'meadow'"):
        find_scenes(tmp_path, ["medow"])
