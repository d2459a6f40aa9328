"""The machines and guests on which trials run: how to reach, inspect, change, boot and restore them."""
