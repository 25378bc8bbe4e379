"""Plain SQL for the paths where the ORM is too slow, in the dialects of PostgreSQL and SQLite."""
