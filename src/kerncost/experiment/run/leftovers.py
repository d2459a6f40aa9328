"""Removes from a machine what killed runs have left there."""

from kerncost.targets.connection.agent import Agent
from kerncost.targets.connection.machine_connection import MachineConnection
from kerncost.targets.connection.ssh import SshTransport


def remove_abandoned_scratch(agent: Agent, folder: str) -> None:
    """The scratch folders in that one whose agent is gone. To the agent, the bare prefix stands for those."""
    agent.remove_scratch(f"{folder}/kerncost-")


def remove_leftovers(link: MachineConnection) -> None:
    """For a run that has just taken the machine."""
    remove_abandoned_scratch(link.agent, link.target.scratch)
    if isinstance(link.transport, SshTransport):
        link.transport.remove_abandoned_uploads(link.agent.shell)
