import sys

from rankview.cli import main

sys.exit(main())
