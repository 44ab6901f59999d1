"""Maps of what the network reacted to."""
