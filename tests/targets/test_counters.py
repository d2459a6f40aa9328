"""The performance counters of a machine with many CPUs."""

import errno
import struct
import subprocess
from pathlib import Path

import pytest
from support import need, write

from kerncost.targets.connection.local import AGENT_FOLDER
from kerncost.targets.connection.pipes import Pipe

# Stands in for perf_event_open on 256 CPUs, each of which counts 1,000 events. As in kernel/events/core.c, an offline
# CPU gives ENODEV, and a counter reads as its count, the time enabled and the time running.
MANY_CPUS = r"""
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <sys/syscall.h>
#include <unistd.h>

long sysconf(int name)
{
	return name == _SC_NPROCESSORS_CONF ? 256 : ((long (*)(int))dlsym(RTLD_NEXT, "sysconf"))(name);
}

long syscall(long number, ...)
{
	va_list list;
	long word[6];

	va_start(list, number);
	for (int i = 0; i < 6; i++)
		word[i] = va_arg(list, long);
	va_end(list);
	if (number != SYS_perf_event_open) {
		long (*real)(long, ...) = dlsym(RTLD_NEXT, "syscall");

		return real(number, word[0], word[1], word[2], word[3], word[4], word[5]);
	}
	if ((int)word[2] == 200 && (errno = ERROR_OF_CPU_200))
		return -1;
	return open("reading", O_RDONLY | O_CLOEXEC);
}
"""
COUNTERS = ["cycles", "instructions", "cache_misses", "branch_misses", "system_calls"]


@pytest.mark.parametrize(
    ("hard_limit", "error", "counters", "total"),
    [
        (4096, 0, COUNTERS, 256_000),
        (4096, errno.ENODEV, COUNTERS, 255_000),
        (4096, errno.EBUSY, [], None),
        (1024, 0, COUNTERS[:3], 256_000),
    ],
)
def test_a_counter_has_every_online_cpu_or_is_left_out(hard_limit, error, counters, total):
    write("reading", struct.pack("3Q", 1000, 1, 1))
    build = [need("cc"), "-shared", "-fPIC", f"-DERROR_OF_CPU_200={error}", write("cpus.c", MANY_CPUS), "-o", "cpus.so"]
    subprocess.run(build, check=True)
    limits = f"ulimit -Sn 1024 && ulimit -Hn {hard_limit}"
    line = f'{limits} && LD_PRELOAD="{Path.cwd()}/cpus.so" exec "$0" serve'
    with Pipe(["sh", "-c", line, str(AGENT_FOLDER / "kerncost-agent-libc")]) as pipe:
        agent = pipe.await_agent()
        agent.start_counters(["1"])
        # Meanwhile a workload can start, and has the limit that it would have had.
        assert agent.shell("ulimit -Sn").text == "1024"
        assert agent.read_counters() == dict.fromkeys(counters, total)
