/* A stable sort by time, which is fastest for events that are nearly in order already. */
#pragma once

#include "formats/decoder.h"

/* One thread's scratch memory. A zeroed sorter is ready. */
struct sorter {
	VEC(uint32_t) order;
	event_list sorted;
};

void sort_events(struct sorter *sorter, event_list *events);
void sorter_free(struct sorter *sorter);
