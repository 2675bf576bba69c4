"""What outlasts a run, and what the user is told, of a receiver's noise floor."""
