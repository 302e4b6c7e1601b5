"""What every verb shares: input checking, random streams, scheduling and display."""
