"""What runs on the Pi: sources, sensing, policy, the serial link and the agent."""
