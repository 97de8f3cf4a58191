"""`vera -p`: one turn or command without the screen."""
