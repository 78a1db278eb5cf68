/*
 * Linked into CI's sanitized build, since the tests clear the program's environment. UBSan's checks
 * are traps there, and this option makes ASan print the stack of one.
 */
const char *__asan_default_options(void);

const char *__asan_default_options(void)
{
	return "handle_sigill=1";
}
