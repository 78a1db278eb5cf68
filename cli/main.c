#include <signal.h>
#include <unistd.h>

#include "base/memory.h"
#include "cli/cli.h"

/* Any thread may call this. An unfinished --output has no name yet, so nothing is left behind. */
void memory_exhausted(void)
{
	fprintf(stderr, "lockscope: %s\n", memory_last_note());
	_exit(EXIT_BAD_INPUT);
}

int main(int argc, char **argv)
{
	/* A closed pipe or a size limit becomes a write error, so a gate keeps its exit code. */
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	return cli_run(argc, argv, stdout, stderr);
}
