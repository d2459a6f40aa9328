"""Removes from a machine what killed runs have left there."""

from kerncost.targets.agent import Agent
from kerncost.targets.link import Link
from kerncost.targets.ssh import SshAccess


def remove_abandoned_scratch(agent: Agent, folder: str) -> None:
    """The scratch folders in that one whose agent is gone. To the agent, the bare prefix stands for those."""
    agent.remove_scratch(f"{folder}/kerncost-")


def remove_leftovers(link: Link) -> None:
    """For a run that has just taken the machine."""
    remove_abandoned_scratch(link.work, link.target.scratch)
    if isinstance(link.access, SshAccess):
        link.access.remove_abandoned_uploads(link.work.shell)
