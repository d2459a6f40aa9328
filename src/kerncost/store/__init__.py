"""The store, which keeps runs, sweeps and bisections in an SQLite file or a PostgreSQL database.

Other code uses `store.Store`. `schema` has the tables, and `rows` turns them into the model's objects and back.
"""
