from ._connection import check_option as check_option, using as using
from ._dask import Cluster as Cluster, Task as Task
from ._option import DASK as DASK, Dask as Dask
from ._reading import read_in_order as read_in_order
from ._shards import (
    current as current,
    map_shards as map_shards,
    merged_on_a_worker as merged_on_a_worker,
    on_a_worker as on_a_worker,
    set_aside as set_aside,
    shared_paths as shared_paths,
    staged as staged,
)
from ._team import Team as Team, TeamBroken as TeamBroken, with_team as with_team
