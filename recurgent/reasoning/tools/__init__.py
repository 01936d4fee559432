"""The reasoning tools. Each module holds one group, or a part of one."""
