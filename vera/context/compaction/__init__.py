"""Making the context smaller: when to do it, the pure planners, and the summary itself."""
