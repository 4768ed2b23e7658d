"""The same as `vgb train`."""

import sys

from vgb_cli.app import main

if __name__ == "__main__":
    sys.exit(main(["train", *sys.argv[1:]]))
