"""Removes from a machine what killed runs have left there."""

from kerncost.targets.connection.agent import Agent
from kerncost.targets.connection.machine_connection import MachineConnection


def remove_abandoned_scratch(agent: Agent, folder: str) -> None:
    """Removes the scratch folders in `folder` whose agent is gone. To the agent, the bare prefix stands for those."""
    agent.remove_scratch(f"{folder}/kerncost-")


def remove_leftovers(connection: MachineConnection) -> None:
    """Removes abandoned scratch folders and uploads, for a run that has just taken the machine."""
    remove_abandoned_scratch(connection.agent, connection.target.scratch)
    connection.transport.remove_abandoned_uploads(connection.agent.shell)
