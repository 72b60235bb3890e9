"""What is sent for a task, and the most that it can cost. Nothing here imports Django."""
