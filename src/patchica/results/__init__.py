"""Plain records of what a job found, and their files."""
