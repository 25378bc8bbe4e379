#!/usr/bin/env python
from leaderboard_site.cli import main

if __name__ == "__main__":
    main()
