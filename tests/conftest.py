import os
import re
from pathlib import Path

import pytest
from hypothesis import settings

os.environ.setdefault("OMP_NUM_THREADS", "1")  # the tests run side by side, and waiting threads of torch spin

settings.register_profile("quick", derandomize=True, max_examples=30, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def checkout():
    return Path(__file__).parents[1]


@pytest.fixture(scope="session")
def real_data():
    if "VGB_REAL_DATA" not in os.environ:
        pytest.skip("VGB_REAL_DATA does not name a folder of real public graphs")
    return Path(os.environ["VGB_REAL_DATA"])


@pytest.fixture(scope="session")
def code_blocks(checkout):
    """The fenced blocks of one language in a page of the manual."""

    def find(page, language="python"):
        blocks = re.findall(f"```{language}\n(.*?)```", (checkout / page).read_text(encoding="utf-8"), re.DOTALL)
        assert blocks, f"{page} has no {language} block"
        return blocks

    return find
