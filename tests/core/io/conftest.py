"""Files that the tests make themselves, from SciPy's rotations and pycolmap's scenes."""

from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from vgb_cli.app import main


@pytest.fixture
def vgb(capsys):
    """Runs a command that must end with the given status, and returns all that it printed."""

    def run(*words, status=0):
        ended = main(list(map(str, words)))
        printed = "".join(capsys.readouterr())
        assert ended == status, printed
        return printed

    return run


@pytest.fixture(scope="session")
def world():
    """Twelve cameras with sparse ids, camera to world, and every pair of them, some with i > j."""
    rng = np.random.default_rng(0)
    pairs = [(i, j) if (i + j) % 3 else (j, i) for i in range(12) for j in range(i + 1, 12)]
    turns, centers = Rotation.random(12, rng), rng.normal(size=(12, 3)) * 5
    return SimpleNamespace(ids=np.arange(12) * 3 + 2, turns=turns, centers=centers, pairs=pairs)


@pytest.fixture(scope="session")
def g2o_text(world):
    """The world as g2o lines. The edges numbered in `wrong` are random, and `noise` is on all."""

    def text(pairs=world.pairs, wrong=(), noise=0.0, ids=world.ids):
        rng = np.random.default_rng(1)
        poses = zip(ids, world.centers, world.turns.as_quat(), strict=True)
        rows = [("VERTEX_SE3:QUAT", key, *center, *q) for key, center, q in poses]
        for k, (i, j) in enumerate(pairs):
            back, error = world.turns[i].inv(), rng.normal(size=6) * (2.0 if k in wrong else noise)
            t = back.apply(world.centers[j] - world.centers[i]) + error[:3]
            q = (back * world.turns[j] * Rotation.from_rotvec(error[3:])).as_quat()
            rows.append(("EDGE_SE3:QUAT", ids[i], ids[j], *t, *q, *(np.eye(6) * 1e4)[np.triu_indices(6)]))
        return "".join(" ".join(map(str, row)) + "\n" for row in rows)

    return text


@pytest.fixture(scope="session")
def onedsfm_files(world):
    """The world by the formulas of 1DSfM's README, in Bundler's axes. Its edge 7 is wrong."""
    R = np.diag([1, -1, -1]) @ world.turns.inv().as_matrix()
    edges, cameras = [], ["0 0 0\n" * 5] * (world.ids[-1] + 2)
    for k, (i, j) in enumerate(world.pairs):
        t = R[i] @ (world.centers[j] - world.centers[i])
        relative = np.eye(3) if k == 7 else R[i] @ R[j].T
        edges.append(" ".join(map(str, (world.ids[i], world.ids[j], *relative.ravel(), *t / np.linalg.norm(t)))))
    for key, rotation, center in zip(world.ids[:-1], R, world.centers, strict=False):  # the last has no reference
        cameras[key] = "".join(f"{x} {y} {z}\n" for x, y, z in ((900, 0, 0), *rotation, -rotation @ center))
    return {
        "EGs.txt": "\n".join(edges) + "\n",
        "cc.txt": "".join(f"{key}\n" for key in world.ids),
        "list.txt": "".join(f"=1+{k}.jpg{' 0 900.5' * (k % 2)}\n" for k in range(len(cameras))),
        "gt_bundle.out": f"# Bundle file v0.3\n{len(cameras)} 0\n" + "".join(cameras),
    }


@pytest.fixture
def onedsfm(onedsfm_files, tmp_path):
    (tmp_path / "scene").mkdir()
    for name, text in onedsfm_files.items():
        (tmp_path / "scene" / name).write_bytes(text.encode())
    return tmp_path / "scene"


@pytest.fixture(scope="session")
def damage():
    """Draws a few edits of a file's bytes: cuts, holes and words that are wrong where they land."""
    words = [
        b"",
        b" ",
        b"\n",
        b"\r",
        b",",
        b"-",
        b"#",
        b"0",
        b"nan",
        b"1e999",
        b"9" * 30,
        b"\xff",
        b"\0",
        b"FIX ",
        b"e",
    ]

    def damaged(data, content):
        for _ in range(data.draw(st.integers(1, 3))):
            start = int(data.draw(st.integers(0, 9999)) * 7919 % (len(content) + 1))
            lost = data.draw(st.sampled_from([0, 1, 3, 20, 10**9]))
            content = content[:start] + data.draw(st.sampled_from(words)) + content[start + lost :]
        return content

    return damaged
