"""Plain typed data: what models are sent (`chat`), what tools give (`tooling`), the log (`entries`) and `events`."""
