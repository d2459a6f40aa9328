"""Changes along a history, and the commit behind one."""
