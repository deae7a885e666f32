"""What is kept on disk: keys, their ledgers and backups."""
