"""fitline and its peers, timed side by side. Run `python -m benchmarks` from the project's root."""

import os

# These hold some OpenBLAS builds to an older kernel, which would slow the peers and flatter us.
for _name in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):
    os.environ.pop(_name, None)
