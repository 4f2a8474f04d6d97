import sys

from dimwise.cli import main

sys.exit(main())
