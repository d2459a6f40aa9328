/* Anonymous memory for the probes. */
#ifndef KERNCOST_PAGES_H
#define KERNCOST_PAGES_H

#include <stddef.h>
#include <sys/mman.h>

#ifdef MAP_NORESERVE
#define MAP_LAZILY (MAP_PRIVATE | MAP_ANON | MAP_NORESERVE)
#else
#define MAP_LAZILY (MAP_PRIVATE | MAP_ANON)
#endif

size_t page_size(void);
/* Maps untouched small pages: anywhere, or in place of those at `over`. */
char *map_pages(char *over, size_t size);
void unmap_pages(char *start, size_t size);
/* Writes one byte every `step` bytes. */
void touch_pages(char *start, size_t size, size_t step);

#endif
