"""The same as `vgb benchmark`."""

import sys

from vgb_cli.app import main

if __name__ == "__main__":
    sys.exit(main(["benchmark", *sys.argv[1:]]))
