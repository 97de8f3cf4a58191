"""The screens that slash commands open. `sheet`, `picker` and `cells` hold what they share."""
