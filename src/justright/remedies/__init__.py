"""Changes to a model that are worth trying, and how they are tried."""
