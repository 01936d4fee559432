"""What was done before and how it went: sessions, their trajectories, and cases."""
