"""The one reader of files, for SQL, the command and Dask. It writes the query that reads each."""
