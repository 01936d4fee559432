"""What an agent's class declares, those declarations as text, and the validation of values."""
