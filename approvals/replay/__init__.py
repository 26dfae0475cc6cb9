"""What a draft policy would have done to past requests. Nothing here writes a row."""
