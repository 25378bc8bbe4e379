"""Reading a file as validated plays or matches. Nothing here queries the database."""
