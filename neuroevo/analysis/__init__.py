"""What a champion relies on, and how sure a measurement is."""
