"""Align two spaces and score the result. The same as `halfway train`."""

import sys

from halfway.cli import main

if __name__ == "__main__":
    main(["train", *sys.argv[1:]])
