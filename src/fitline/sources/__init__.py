"""Files, frames, arrays and Dask collections, as chunks of rows."""
