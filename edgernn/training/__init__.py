"""What every task trains with: the settings, the recurrent layers and one loop."""
