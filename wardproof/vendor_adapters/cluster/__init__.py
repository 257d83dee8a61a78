"""Run shards on other machines, as Dask tasks.

`dispatch` is the client's side, `worker` is the task itself, and `nodes` sets Dask up. The other
modules can be imported without Dask.
"""
