"""Set up `.venv` with the tested versions, then run the demo or the tests. It needs nothing but Python."""

import argparse
import hashlib
import os
import subprocess
import sys
import venv
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[1]
ENVIRONMENT = CHECKOUT / ".venv"
PYTHON = ENVIRONMENT / ("Scripts/python.exe" if os.name == "nt" else "bin/python")

ACTIONS = {  # what to install, and the module to run
    "demo": (".", ["vgb_cli", "demo"]),
    "test": (".[dev]", ["pytest", "--numprocesses=auto", "--maxprocesses=4", "--dist=loadfile"]),
}


def install(requirement: str) -> None:
    """Nothing is done if the same files were installed from before."""
    recipe = b"".join((CHECKOUT / name).read_bytes() for name in ("pyproject.toml", "constraints.txt"))
    receipt = ENVIRONMENT / f"installed-{hashlib.sha256(requirement.encode() + recipe).hexdigest()[:16]}"
    if receipt.exists():
        return
    venv.create(ENVIRONMENT, with_pip=True, symlinks=os.name != "nt")
    pip = [str(PYTHON), "-m", "pip", "install", "--constraint", "constraints.txt", "--editable", requirement]
    if subprocess.run(pip, cwd=CHECKOUT, stdout=sys.stderr).returncode:
        sys.exit("pip could not install the project; its messages are above")
    receipt.touch()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("action", choices=ACTIONS)
    parser.add_argument("arguments", nargs=argparse.REMAINDER, help="passed on to `vgb demo` or pytest")
    call = parser.parse_args()
    requirement, module = ACTIONS[call.action]
    install(requirement)
    folder = CHECKOUT if call.action == "test" else None
    sys.exit(subprocess.run([str(PYTHON), "-m", *module, *call.arguments], cwd=folder).returncode)
