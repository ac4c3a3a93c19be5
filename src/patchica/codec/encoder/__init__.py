"""The choices that the format leaves open. They are free to change."""
