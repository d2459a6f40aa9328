"""C that makes Linux's library look like a BSD's, so that the agent's code for that BSD is compiled and run."""

# Linked into the agent. A scripted boot ends no process, so one from an earlier boot ends itself at its next lock.
ENDS_WITH_ITS_BOOT = r"""
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>
static off_t first_boot;
static off_t boot(void)
{
	struct stat boots = { 0 };
	stat("/kernel/boots", &boots);
	return boots.st_size;
}
__attribute__((constructor)) static void note_boot(void) { first_boot = boot(); }
int flock(int fd, int operation)
{
	int result = syscall(SYS_flock, fd, operation);
	if (boot() != first_boot)
		_exit(0);
	return result;
}
"""
# The declarations and constants are those of FreeBSD's sys/sys/cpuset.h, with 256 CPUs as up to release 13.
_CPUSET = """
#include <errno.h>
#include <sched.h>
typedef struct { long bits[4]; } cpuset_t;
enum { CPU_LEVEL_WHICH = 3, CPU_WHICH_PID = 2 };
#define IS_OWN_SET (level == 3 && which == 2 && id == -1 && size == sizeof(cpuset_t))
static int cpuset_setaffinity(int level, int which, long id, size_t size, const cpuset_t *set)
{
	return IS_OWN_SET ? sched_setaffinity(0, size, (const void *)set) : (errno = EINVAL, -1);
}
static int cpuset_getaffinity(int level, int which, long id, size_t size, cpuset_t *set)
{
	return IS_OWN_SET ? sched_getaffinity(0, size, (void *)set) : (errno = EINVAL, -1);
}
"""
# DragonFly's sys/sys/lwp.h. In sys/kern/kern_usched.c, process 0 is the caller, and a negative thread means all.
_LWP = """
#include <errno.h>
#include <sched.h>
typedef struct { unsigned long ary[4]; } cpumask_t;
static int lwp_setaffinity(pid_t pid, int tid, const cpumask_t *mask)
{
	return pid == 0 && tid < 0 ? sched_setaffinity(0, sizeof(*mask), (const void *)mask) : (errno = ESRCH, -1);
}
static int lwp_getaffinity(pid_t pid, int tid, cpumask_t *mask)
{
	return pid == 0 && tid < 0 ? sched_getaffinity(0, sizeof(*mask), (void *)mask) : (errno = ESRCH, -1);
}
"""
# By system. OpenBSD's are those of 6.4, the oldest release that a template names.
# GCC's own stddef.h asks for sys/_types.h on FreeBSD.
HEADERS = {
    "FreeBSD": {"sys/cpuset.h": _CPUSET, "sys/_types.h": ""},
    "DragonFly": {"sys/lwp.h": _LWP},
    "OpenBSD": {
        "sys/param.h": "#include_next <sys/param.h>\n#define OpenBSD 201811",
        "sys/wait.h": "#include_next <sys/wait.h>\n#define waitid came_with_openbsd_7_3",
    },
}
