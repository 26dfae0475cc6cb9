"""What staff see of a storm, and how its travellers are told."""
