"""`python -m tests.with_postgres COMMAND...` runs the command with a temporary database's URL as its last argument."""

import subprocess
import sys

from tests.servers import PostgresServer

if __name__ == "__main__":
    with PostgresServer() as postgres:
        sys.exit(subprocess.call([*sys.argv[1:], postgres.create_database()]))
