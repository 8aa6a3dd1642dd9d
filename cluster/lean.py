"""A private Ray without the processes that only a lasting cluster needs."""

from typing import Any

from ray._private.node import Node


class LeanNode(Node):
    """Each of them is an interpreter that imports Ray, and together they are half of its start."""

    def start_monitor(self) -> None:
        """One machine needs no autoscaler."""

    def start_log_monitor(self) -> None:
        """Workers' logs are not sent to the driver."""

    def start_api_server(self, **options: Any) -> None:
        """Without the dashboard it would only report usage."""

    def kill_all_processes(self, check_alive: bool = True, allow_graceful: bool = False, wait: bool = False) -> None:
        """They hold nothing to save, and asking them to end takes over a second."""
        super().kill_all_processes(check_alive, False, wait)
