"""Leading a model whose replies are held to the call syntax, because it cannot call tools unaided."""
