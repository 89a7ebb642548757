"""The script that PyInstaller freezes."""

import sys

from savedmodel_explorer.__main__ import main

sys.exit(main())
