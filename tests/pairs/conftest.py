import shutil

import pytest
from rendered_scene import Lens, Room


@pytest.fixture(scope="package")
def room():
    return Room(Lens().shrunk(12), seed=1)


@pytest.fixture(scope="package")
def scene(room, tmp_path_factory):
    return room.write(tmp_path_factory.mktemp("rendered") / "courtyard")


@pytest.fixture
def copy(scene, tmp_path):
    return shutil.copytree(scene, tmp_path / "kicker")
