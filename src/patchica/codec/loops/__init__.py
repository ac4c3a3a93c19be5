"""The compiled loops. They check no bounds, so all that they index by is validated first."""
