"""Marked copies of files and folders, for the artist or for recipients."""
