"""Score a saved run, or any aligned vectors. The same as `halfway evaluate`."""

import sys

from halfway.cli import main

if __name__ == "__main__":
    main(["evaluate", *sys.argv[1:]])
