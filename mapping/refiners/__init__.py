"""Methods that improve an alignment by appending steps to it."""
