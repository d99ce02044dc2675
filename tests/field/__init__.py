"""What real agents and clients have been seen to do, played against the real process."""
