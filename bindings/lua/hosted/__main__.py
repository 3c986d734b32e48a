"""Where the archive starts. Its package has another name than any that may be installed."""

import sys

if sys.hexversion < 0x030A0000:
    sys.exit("gbrun needs Python 3.10 or later")
__import__("_gbrun._worker.start")._worker.start.main()
