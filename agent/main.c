/*
 * kerncost's agent: the one program that runs on a target. Its first argument chooses a mode; modes.h lists them.
 *
 *   requests/  the mode "serve", which answers the controller, and the requests about files, folders and the machine
 *   children/  starting, timing and ending the processes that are measured
 *   probes/    the mode "probe", and the loops that it times
 *   tools/     the other modes, each a small program of its own
 *   common/    the wire format, sockets, per-process settings and small helpers
 */
#include <string.h>
#include <unistd.h>

#include "common/util.h"
#include "modes.h"
#include "requests/guest.h"

int main(int argc, char **argv)
{
	const char *mode = argc >= 2 ? argv[1] : "";

	program_path = argv[0];
	/* In a QEMU guest, the kernel starts this program as init. */
	if (getpid() == 1 && !strcmp(argv[0], "/init")) {
		program_path = "/.kerncost/kerncost-agent";
		guest_prepare();
		return serve_main();
	}
	if (!strcmp(mode, "guard") && argc > 2)
		return guard_main(argv[2], argc > 3);
	if (!strcmp(mode, "await-guard") && argc == 4)
		return await_guard_main(argv[2], (unsigned)parse_number(argv[3]));
	if (!strcmp(mode, "tether") && argc > 3)
		return tether_main((pid_t)parse_number(argv[2]), argv + 3);
	if (!strcmp(mode, "sink") && argc == 4)
		return sink_main(argv + 2);
	if (!strcmp(mode, "stream") && argc == 7)
		return stream_main(argv + 2);
	if (!strcmp(mode, "paced") && argc == 8)
		return paced_main(argv + 2);
	if (!strcmp(mode, "serve"))
		return serve_main();
	if (!strcmp(mode, "probe"))
		return probe_main();
	/* What the fork_exec probe runs. */
	if (!strcmp(mode, "exit"))
		return 0;
	die("This program is kerncost's agent; kerncost starts it.");
}
