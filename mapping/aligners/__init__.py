"""Methods that bring two spaces into one."""
