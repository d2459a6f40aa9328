"""The connection to a real machine: the transport, and the client of the agent that runs there."""
