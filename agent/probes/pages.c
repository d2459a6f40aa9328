/* Maps, touches and unmaps anonymous memory for the probes. */
#include "pages.h"

#include <unistd.h>

#include "../common/util.h"

size_t page_size(void)
{
	return (size_t)sysconf(_SC_PAGESIZE);
}

char *map_pages(char *over, size_t size)
{
	int flags = MAP_LAZILY | (over ? MAP_FIXED : 0);
	char *start = mmap(over, size, PROT_READ | PROT_WRITE, flags, -1, 0);

	if (start == MAP_FAILED)
		die_errno("mmap");
#ifdef MADV_NOHUGEPAGE
	/* A huge page would turn 512 faults into one. Kernels without them refuse, which is as good. */
	madvise(start, size, MADV_NOHUGEPAGE);
#endif
	return start;
}

void unmap_pages(char *start, size_t size)
{
	if (munmap(start, size))
		die_errno("munmap");
}

void touch_pages(char *start, size_t size, size_t step)
{
	for (size_t offset = 0; offset < size; offset += step)
		((volatile char *)start)[offset] = 1;
}
