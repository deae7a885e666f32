"""A whole read of a picture: the search, and its result in words."""
