"""Which kernel each config ran on, and what differs between two kernels."""
