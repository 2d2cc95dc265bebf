"""Work on the shards of a job: in a loop or, while a Dask cluster is in use, on its workers."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
