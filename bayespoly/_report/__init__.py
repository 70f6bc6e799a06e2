"""A fit for other eyes: people's, files' and ArviZ's."""
