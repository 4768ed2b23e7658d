import pytest
import torch


@pytest.fixture(autouse=True, scope="session")
def one_torch_thread():
    """On a busy machine, torch's threads spend their time waiting for each other."""
    torch.set_num_threads(1)
