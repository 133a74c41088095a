"""An experiment as it is started and stored, and which model it gives each user."""
