#include "server/database/clerk/tell.h"

#include <poll.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>

#include "server/database/clerk/parcel.h"

static const int crashes[] = { SIGSEGV, SIGBUS, SIGABRT, SIGFPE };
static struct sigaction usual_actions[ARRAY_SIZE(crashes)];
static int daemon_socket = -1;

void tell_open(int socket)
{
	daemon_socket = socket;
}

void tell(const struct channel_message *message)
{
	struct pollfd room = { .fd = daemon_socket, .events = POLLOUT };

	while (channel_write(daemon_socket, message) == EAGAIN) {
		poll(&room, 1, -1);
	}
}

void tell_log(enum log_level level, const char *format, ...)
{
	char line[CHANNEL_MAX_DATA];
	va_list args;

	va_start(args, format);
	vsnprintf(line, sizeof(line), format, args);
	va_end(args);
	tell(&(struct channel_message){
		.kind = CLERK_LOG, .code = level, .data = bytes_of(line, strlen(line)) });
}

void tell_working(uint64_t size)
{
	tell(&(struct channel_message){ .kind = CLERK_WORKING, .number = size });
}

static void on_crash(int number)
{
	tell(&(struct channel_message){ .kind = CLERK_CHOKED });
	raise(number);
}

void tell_begin_reading(void)
{
	const struct sigaction action = { .sa_handler = on_crash, .sa_flags = SA_RESETHAND };

	for (size_t i = 0; i < ARRAY_SIZE(crashes); i++) {
		sigaction(crashes[i], &action, &usual_actions[i]);
	}
}

void tell_end_reading(void)
{
	for (size_t i = 0; i < ARRAY_SIZE(crashes); i++) {
		sigaction(crashes[i], &usual_actions[i], NULL);
	}
}
