"""Where the archive starts. The worker's own modules are loaded under another name than the
package's, so that a script which does not import that is spared the time."""

import sys
import types

if sys.hexversion < 0x030A0000:
    sys.exit("gbrun needs Python 3.10 or later")
sys.modules["_gbrun"] = types.ModuleType("_gbrun")
sys.modules["_gbrun"].__path__ = [f"{sys.argv[0]}/gbrun"]
__import__("_gbrun._worker.start")._worker.start.main()
