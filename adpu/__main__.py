"""`python -m adpu`, which is also how torchrun starts it."""

import sys

from adpu.cli import main

if __name__ == "__main__":
    sys.exit(main())
