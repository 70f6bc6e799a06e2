"""From whitened rows to a triangular factor, and from that and a prior to a posterior."""
