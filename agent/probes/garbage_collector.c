/*
 * Probes of what a garbage collector does to its heap. A large area of memory is divided into pieces of equal size,
 * called cards, which are protected, written and released one at a time.
 */
#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>

#include "pages.h"
#include "probe.h"

static char *area;
static size_t area_size, card_size, card_count;
static bool touched;
/* How many cards may differ from their neighbours at once: each splits off two more mappings. */
static size_t window;
static uint32_t *shuffled;
/* Calls made in all, or since the last reset, depending on the probe. */
static uint64_t progress;
static uint64_t random_state = RANDOM_SEED;

static size_t random_below(size_t limit)
{
	random_state = next_random(random_state);
	return (size_t)(random_state % limit);
}

static char *shuffled_card(uint64_t position)
{
	return area + shuffled[position % card_count] * card_size;
}

static void protect(char *start, size_t size, int access)
{
	if (mprotect(start, size, access))
		die_errno("mprotect");
}

static void setup_area(const struct message *parameters)
{
	card_size = (size_t)message_number(parameters, "card");
	if (card_size == 0 || card_size % page_size())
		die("a card must be a multiple of this machine's page size, %zu bytes", page_size());
	card_count = (size_t)message_number(parameters, "area") / card_size;
	window = (size_t)smaller(card_count / 8, message_number(parameters, "spare_mappings") / 2);
	if (window == 0)
		die("the area must hold at least 8 cards, and the process must be able to split it");
	area_size = card_count * card_size;
	area = map_pages(NULL, area_size);
	touched = message_number(parameters, "touched");
	if (touched)
		touch_pages(area, area_size, page_size());
}

/* Also puts the cards into a random order, which is the same in every process. */
static void setup_shuffled(const struct message *parameters)
{
	setup_area(parameters);
	shuffled = allocate_zeroed(card_count, sizeof(*shuffled));
	for (size_t i = 0; i < card_count; i++) {
		size_t other = random_below(i + 1);

		shuffled[i] = shuffled[other];
		shuffled[other] = (uint32_t)i;
	}
}

/* Starts in the steady state, with a full window of protected cards. */
static void setup_mprotect_random(const struct message *parameters)
{
	setup_shuffled(parameters);
	for (size_t i = 0; i < window; i++)
		protect(shuffled_card(i), card_size, PROT_READ);
}

/* Calls alternate: release the card protected longest, protect a new one. */
static void run_mprotect_random(uint64_t calls)
{
	for (; calls--; progress++) {
		if (progress % 2)
			protect(shuffled_card(progress / 2 + window), card_size, PROT_READ);
		else
			protect(shuffled_card(progress / 2), card_size, PROT_READ | PROT_WRITE);
	}
}

static void run_mprotect_same(uint64_t calls)
{
	char *card = area + card_count / 2 * card_size;

	for (; calls--; progress++)
		protect(card, card_size, progress % 2 ? PROT_READ | PROT_WRITE : PROT_READ);
}

static void run_mmap(uint64_t calls)
{
	while (calls--) {
		char *fresh = mmap(NULL, area_size, PROT_READ | PROT_WRITE, MAP_LAZILY, -1, 0);

		if (fresh == MAP_FAILED)
			die_errno("mmap");
		unmap_pages(fresh, area_size);
	}
}

static void run_mmap_touch(uint64_t calls)
{
	while (calls--) {
		char *fresh = map_pages(NULL, area_size);

		touch_pages(fresh, area_size, card_size);
		unmap_pages(fresh, area_size);
	}
}

/* Makes the card writable, as a collector's write barrier does. */
static void on_protected_write(int number, siginfo_t *info, void *context)
{
	size_t offset = (size_t)((uintptr_t)info->si_addr - (uintptr_t)area);

	(void)context;
	probe_events++;
	/* Any other fault is a real crash: let it happen again, unhandled. */
	if (offset >= area_size ||
	    mprotect(area + offset / card_size * card_size, card_size, PROT_READ | PROT_WRITE))
		signal(number, SIG_DFL);
}

static void setup_segv_write(const struct message *parameters)
{
	struct sigaction action = { .sa_sigaction = on_protected_write, .sa_flags = SA_SIGINFO };

	setup_area(parameters);
	sigemptyset(&action.sa_mask);
	sigaction(SIGSEGV, &action, NULL);
	sigaction(SIGBUS, &action, NULL);
	progress = window;
}

/* After a window of writes comes a "collection", which protects every card again. */
static uint64_t prepare_segv_write(uint64_t wanted)
{
	if (progress == window) {
		if (!touched)
			map_pages(area, area_size);
		protect(area, area_size, PROT_READ);
		progress = 0;
	}
	return smaller(wanted, window - progress);
}

static void run_segv_write(uint64_t calls)
{
	for (; calls--; progress++)
		((volatile char *)area)[random_below(card_count) * card_size] = 1;
}

/* Refills what the last batch released, or a touched area would soon be an untouched one. */
static uint64_t prepare_madvise(uint64_t wanted)
{
	static uint64_t refilled;

	for (; touched && refilled < progress; refilled++)
		touch_pages(shuffled_card(refilled), card_size, page_size());
	return touched ? smaller(wanted, window) : wanted;
}

static void run_madvise(uint64_t calls)
{
	for (; calls--; progress++)
		if (madvise(shuffled_card(progress), card_size, MADV_DONTNEED))
			die_errno("madvise");
}

const struct probe garbage_collector_probes[] = {
	{ .name = "mprotect_random", .setup = setup_mprotect_random, .run = run_mprotect_random },
	{ .name = "mprotect_same", .setup = setup_area, .run = run_mprotect_same },
	{ .name = "mmap", .setup = setup_area, .run = run_mmap },
	{ .name = "mmap_touch", .setup = setup_area, .run = run_mmap_touch },
	{ .name = "segv_write", .setup = setup_segv_write, .prepare = prepare_segv_write, .run = run_segv_write },
	{ .name = "madvise_random", .setup = setup_shuffled, .prepare = prepare_madvise, .run = run_madvise },
	{ 0 },
};
