"""What the model can do, and what it must ask first. `toolbox` is the way in."""
