"""`vera --acp`: the front end that serves editors over the Agent Client Protocol."""
