"""What the data must satisfy, and what is noted about them."""
