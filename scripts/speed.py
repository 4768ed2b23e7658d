"""Time ViewGraphBench, beside its peers in the same run. It needs the `peers` extra and an idle machine."""

import argparse
import importlib
import pkgutil
from pathlib import Path

_MODULES = pkgutil.iter_modules([str(Path(__file__).parent / "timing")])
SECTIONS = [module.name for module in _MODULES if module.name not in ("harness", "cases")]

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="+", choices=[*SECTIONS, "all"])
    chosen = parser.parse_args().sections
    for name in SECTIONS if "all" in chosen else chosen:
        section = importlib.import_module(f"timing.{name}")
        print(f"\n## {name}\n\n{section.__doc__}\n", flush=True)
        section.run()
