"""The candidates of a model, the search among them, and what a fit holds."""
