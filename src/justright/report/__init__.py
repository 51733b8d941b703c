"""Terminal, charts and HTML. Draws results and computes nothing."""
