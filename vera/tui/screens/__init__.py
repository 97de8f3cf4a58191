"""The screens that slash commands open. `base`, `picker`, `page` and `widgets` hold what they share."""
