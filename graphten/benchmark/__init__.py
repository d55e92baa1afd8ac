"""The papers' evaluation protocols, and the methods to compare under them."""
