"""Who holds the rows: memory and threads, or Dask's partitions."""
