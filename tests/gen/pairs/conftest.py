import shutil

import pytest


@pytest.fixture(scope="session")
def scene(rendered_room):
    return rendered_room


@pytest.fixture
def copy(scene, tmp_path):
    return shutil.copytree(scene, tmp_path / "kicker")
