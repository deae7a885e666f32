"""What an artist can show to a stranger."""
