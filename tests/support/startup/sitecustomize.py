"""Python runs this in each process that a test starts, since conftest.py puts it on the path.

Importing TensorFlow or TFX makes millions of objects, and scanning them is a third of its time.
"""

import gc

gc.set_threshold(100_000)
