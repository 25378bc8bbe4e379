"""CSV exports of rankings, plays, matches and awards."""
