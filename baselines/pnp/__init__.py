"""Placing one camera against known points, and calibrating it. The solvers are those of PoseLib and OpenCV."""

from pkgutil import resolve_name

from baselines.pnp.problem import NoPoseError, Problem
from vgb_core import Correspondences, InputError, Resection
from vgb_core.errors import unknown_name

__all__ = ["METHODS", "NoPoseError", "solve_pnp"]

METHODS = {
    "robust": "baselines.pnp.robust:robust",
    "robust_2000": "baselines.pnp.robust:robust_2000",
    "poselib": "baselines.pnp.poselib:lo_ransac",
    **{
        name: f"baselines.pnp.opencv:{name}"
        for name in ("magsac", "ransac", "sqpnp", "epnp", "iterative", "ippe", "p3p", "ap3p")
    },
    "dlt": "baselines.pnp.dlt:dlt",
}


def solve_pnp(correspondences: Correspondences, method: str = "robust") -> Resection:
    """The camera's pose, and which correspondences it reprojects within their threshold.

    Raises `NoPoseError` if the method finds none, and `NotApplicableError` if it is not meant for such points.
    """
    if method not in METHODS:
        raise InputError(unknown_name("PnP method", method, METHODS))
    problem = Problem(correspondences)
    return problem.in_world(resolve_name(METHODS[method])(problem))
