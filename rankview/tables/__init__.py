"""Users' tables to ranking lists.

A table passes through the folders in this order: `formats` reads its rows, `joins` adds side
tables, `columns` types each cell, and `lists` groups the rows by query and encodes them.
`text_models` adds the features of pretrained models.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
