"""`python -m harness` is `profmatrix`."""

import sys

from harness.cli.main import main

sys.exit(main())
