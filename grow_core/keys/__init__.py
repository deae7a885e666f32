"""Key files, their ledgers, and backups."""
