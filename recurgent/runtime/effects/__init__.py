"""What a call has done outside the sandbox, kept so that a repair does none of it twice."""
