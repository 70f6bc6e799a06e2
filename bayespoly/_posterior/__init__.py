"""From the factor to the posterior of each degree, and to their average."""
