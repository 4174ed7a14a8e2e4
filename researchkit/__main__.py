"""`python -m researchkit`."""

import os
import sys

# `-m` puts the current folder first on the path, where a project's own click.py or json.py would be imported.
if sys.path[0] == os.getcwd() and not sys.flags.safe_path:
    del sys.path[0]

from researchkit.cli.main import main

main()
