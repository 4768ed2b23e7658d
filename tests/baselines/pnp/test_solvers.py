import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from baselines.pnp import METHODS, NoPoseError, solve_pnp
from baselines.pnp.calibration import calibrate
from vgb_core import Camera, Correspondences, InputError
from vgb_core.errors import NotApplicableError
from vgb_core.pnp import Views

K = np.array([[900.0, 0, 640], [0, 910, 360], [0, 0, 1]])
SKEWED = K + np.diag([1.5, 0], 1)
LENSES = {"pinhole": [], "brown_conrady": [-0.2, 0.05, 1e-3, -2e-3, 0.01], "kannala_brandt": [0.05, -0.01, 2e-3, 1e-4]}


def view(camera, n=100, seed=0, *, flat=False, distance=4.0, noise=0.0, wrong=0.0):
    """Pixels, points, and the true rotation and centre. The wrong pixels come first."""
    points = np.random.default_rng(99).uniform(-1, 1, (n, 3)) * [1, 1, not flat]
    rng = np.random.default_rng(seed)
    R = Rotation.from_euler("zxz", [rng.uniform(0, 6), rng.uniform(0.4, 0.9), rng.uniform(0, 6)]).as_matrix()
    pixels = camera.project(points @ R.T + [0, 0, distance]) + rng.normal(0, noise, (n, 2))
    pixels[: int(wrong * n)] = rng.uniform(pixels.min(axis=0), pixels.max(axis=0), (int(wrong * n), 2))
    return pixels, points, R, -distance * R[2]


def degrees(pose, R):
    return np.degrees(Rotation.from_matrix(pose.R @ R.T).magnitude())


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("model", LENSES)
def test_exact_matches_give_the_exact_pose_far_from_the_origin(method, model):
    camera, shift = Camera(SKEWED, model, LENSES[model]), np.array([5e5, 4e6, 100])
    pixels, points, R, center = view(camera, flat=method == "ippe")
    pose = solve_pnp(Correspondences(pixels, points + shift, camera), method)
    assert degrees(pose, R) < 1e-3 and pose.inliers.all()
    np.testing.assert_allclose(pose.center - shift, center, atol=1e-4)


@pytest.mark.parametrize("model", LENSES)
@pytest.mark.parametrize("flat", [False, True])
def test_the_default_finds_the_pose_among_95_percent_outliers(model, flat):
    camera = Camera(SKEWED, model, LENSES[model])
    pixels, points, R, _ = view(camera, 600, flat=flat, noise=0.5, wrong=0.95)
    pose = solve_pnp(Correspondences(pixels, points, camera, 2))
    assert degrees(pose, R) < 1 and pose.inliers[570:].mean() > 0.9 and pose.inliers[:570].sum() < 3


def test_the_published_budget_mostly_suffices_there():
    def succeeds(seed):
        pixels, points, R, _ = view(Camera(K), 1000, seed, noise=0.5, wrong=0.95)
        try:
            return degrees(solve_pnp(Correspondences(pixels, points, Camera(K), 2), "robust_2000"), R) < 1
        except NoPoseError:
            return False

    assert sum(map(succeeds, range(20))) >= 12


def test_a_distant_plane_is_not_mirrored():
    camera = Camera(np.diag([15000, 15000, 1]))
    for seed in range(30):
        pixels, points, R, _ = view(camera, 300, seed, flat=True, distance=80, noise=2)
        assert degrees(solve_pnp(Correspondences(pixels, points, camera, 6)), R) < 2


def test_a_few_points_near_infinity_do_not_make_the_rest_a_line():
    pixels, points, R, center = view(Camera(K))
    points[0] = center + 1e9 * (points[0] - center)
    assert degrees(solve_pnp(Correspondences(pixels, points, Camera(K))), R) < 1e-3


@pytest.mark.parametrize("n", [6, 40, 300])
def test_unrelated_points_give_no_pose(n):
    pixels, points, _, _ = view(Camera(K), n, wrong=1)
    with pytest.raises(NoPoseError, match="as chance would"):
        solve_pnp(Correspondences(pixels, points, Camera(K)))


@pytest.mark.parametrize(("method", "n", "flat"), [("ippe", 20, False), ("dlt", 20, True), ("dlt", 5, False)])
def test_a_solver_says_what_it_is_not_meant_for(method, n, flat):
    pixels, points, _, _ = view(Camera(K), n, flat=flat)
    with pytest.raises(NotApplicableError, match=method):
        solve_pnp(Correspondences(pixels, points, Camera(K)), method)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda x, X: (x[:3], X[:3]), "too few points.* there are 3"),
        (lambda x, X: ([], []), "too few points"),
        (lambda x, X: (x, (X[:, :1] * [1, 2, 3] + 5).astype(np.float32)), "collinear"),
        (lambda x, X: (x, X * 0), "collinear"),
        (lambda x, X: (np.where(np.arange(100)[:, None] == 7, np.nan, x), X), r"points_2d\[7, 0\] is not finite"),
        (lambda x, X: (x, X * np.inf), "points_3d.* is not finite"),
        (lambda x, X: (x.T, X.T), r"shape \(n, 2\)"),
        (lambda x, X: (x[1:], X), "99 points_2d, but 100"),
        (lambda x, X: ("pixels", X), "not an array of numbers"),
    ],
)
def test_bad_points_are_named(change, cause):
    pixels, points = change(*view(Camera(K))[:2])
    with pytest.raises(InputError, match=cause):
        Correspondences(pixels, points, Camera(K))
    with pytest.raises(InputError, match=cause):
        Views([pixels], [points], "pinhole", (1280, 720))


@pytest.mark.parametrize("model", LENSES)
@pytest.mark.parametrize(("flat", "n_views"), [(False, 1), (True, 5)])
def test_calibration_recovers_the_camera(model, flat, n_views):
    camera = Camera(K, model, LENSES[model])
    pixels, points, R, _ = zip(
        *(view(camera, seed=seed, flat=flat, noise=0.01) for seed in range(n_views)), strict=True
    )
    found, pose = calibrate(Views(pixels, points, model, (1280, 720)))
    np.testing.assert_allclose(found.K, K, atol=3)
    assert degrees(pose, R[0]) < 0.2 and pose.errors(found, pixels[0], points[0]).max() < 0.1


def test_all_cameras_of_the_lund_door(real_data):
    model = pytest.importorskip("pycolmap").Reconstruction(real_data / "lund-door")
    f, cx, cy, k1 = model.cameras[1].params
    camera, errors = Camera([[f, 0, cx], [0, f, cy], [0, 0, 1]], "brown_conrady", [k1]), []
    for image in model.images.values():
        matched = [point for point in image.points2D if point.has_point3D()]
        pixels, points = [point.xy for point in matched], [model.points3D[point.point3D_id].xyz for point in matched]
        errors.append(
            degrees(solve_pnp(Correspondences(pixels, points, camera)), image.cam_from_world().rotation.matrix())
        )
    assert len(errors) == 12 and max(errors) < 0.1
