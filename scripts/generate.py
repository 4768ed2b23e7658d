"""The same command as `vgb generate`."""

import sys

from vgb_cli.app import main

if __name__ == "__main__":
    sys.exit(main(["generate", *sys.argv[1:]]))
