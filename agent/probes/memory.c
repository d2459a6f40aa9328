/* Probes of page faults, of unmapping, and of the TLB. */
#include <unistd.h>

#include "pages.h"
#include "probe.h"

#define FAULTS_PER_BATCH 1024
#define UNMAPS_PER_BATCH 256
#define CACHE_LINE 64

static char *region;
static size_t region_size, page, mapping_size;

static void setup_page_fault(const struct message *parameters)
{
	(void)parameters;
	page = page_size();
}

static uint64_t prepare_page_fault(uint64_t wanted)
{
	region = map_pages(region, FAULTS_PER_BATCH * page);
	return smaller(wanted, FAULTS_PER_BATCH);
}

static void run_page_fault(uint64_t calls)
{
	touch_pages(region, (size_t)calls * page, page);
}

static void setup_munmap(const struct message *parameters)
{
	page = page_size();
	mapping_size = ((size_t)message_number(parameters, "size") + page - 1) / page * page;
}

/* Holes keep the mappings apart, so that each call removes a whole one instead of trimming. */
static uint64_t prepare_munmap(uint64_t wanted)
{
	size_t count = (size_t)smaller(wanted, UNMAPS_PER_BATCH), stride = mapping_size + page;

	region = map_pages(NULL, count * stride);
	for (size_t i = 0; i < count; i++) {
		touch_pages(region + i * stride, mapping_size, page);
		unmap_pages(region + i * stride + mapping_size, page);
	}
	return count;
}

static void run_munmap(uint64_t calls)
{
	for (size_t i = 0; i < calls; i++)
		unmap_pages(region + i * (mapping_size + page), mapping_size);
}

static void setup_working_set(const struct message *parameters)
{
	page = page_size();
	region_size = ((size_t)message_number(parameters, "size") + page - 1) / page * page;
	region = map_pages(NULL, region_size);
	touch_pages(region, region_size, page);
}

static void run_working_set(uint64_t calls)
{
	const volatile char *bytes = region;
	const size_t size = region_size, step = page;
	uint64_t sum = 0;

	while (calls--) {
		size_t line = 0;

		getppid();
		/* Another line in each page, or all the reads would compete for one cache set. */
		for (size_t offset = 0; offset < size; offset += step, line += CACHE_LINE)
			sum += (uint64_t)bytes[offset + (line & (step - 1))];
	}
	probe_sink = sum;
}

const struct probe memory_probes[] = {
	{ .name = "page_fault", .setup = setup_page_fault, .prepare = prepare_page_fault, .run = run_page_fault },
	{ .name = "munmap", .setup = setup_munmap, .prepare = prepare_munmap, .run = run_munmap },
	{ .name = "working_set", .setup = setup_working_set, .run = run_working_set },
	{ 0 },
};
