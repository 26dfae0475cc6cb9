"""The rebooking agent: its instructions, its built-in planner and its replies."""
